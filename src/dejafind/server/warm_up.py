"""Makes a worker ready, so that the first search in a tree is as quick as the later ones."""

import importlib
import os

from dejafind.context import Context
from dejafind.dialects import fd, rg
from dejafind.dialects.dispatch import guarded
from dejafind.engine.find import FindSearch
from dejafind.engine.grep import GrepSearch
from dejafind.engine.resources import Resources
from dejafind.scan.grep_plan import Format

# What searches import only when they need it.
_SEARCH_MODULES = (
    *("dialects.wc", "output.find_style", "output.grep_json", "output.grep_lines", "output.ls_colors"),
    *("output.grep_colors", "engine.wc_tree", "match.assertions", "match.requirement", "match.unicode_sets"),
    *("engine.filtering", "engine.walks", "contents.upkeep", "blocks.pieces", "pool.writer"),
    *("match.file_types", "match.globs", "match.parser", "match.regex"),
    *("scan.grep_file", "system.processors"),
)
_PATTERN = r"warm(ing|-up)\d"  # any regex will do


def import_search_modules() -> None:
    """Call it before forking, so that the workers share the modules."""
    for name in _SEARCH_MODULES:
        importlib.import_module(f"dejafind.{name}")


def warm_up(root: bytes, pools: bytes, ctx: Context, resources: Resources) -> None:
    """Fill the warm cache for a plain find and grep in a tree, and run the pipeline once.

    Nobody asked for these searches, so they read no searched file and move no access time. An error is left
    for a real search to report.
    """
    words = [f"--cache-dir={os.fsdecode(pools)}", _PATTERN]

    def prepare() -> int:
        here = ctx.replace(cwd=ctx.cwd.enter(root))
        with FindSearch(fd.parse(words, here).query, here, resources) as finding:
            finding.prepare()
        query = rg.parse(["--no-config", *words], here).query
        assert query
        with GrepSearch(query, Format(), here, resources) as searching:
            searching.prepare()
        return rg.run(rg.parse(["--no-config", *words, os.devnull], here), here, resources)

    guarded(prepare, "grep", ctx)
