"""Makes the server ready, so that its first search is as quick as the later ones."""

import importlib
import os
import pkgutil

from dejafind.context import new_context
from dejafind.dialects.dispatch import dialect_of, guarded
from dejafind.engine.resources import Resources
from dejafind.system.directory import Directory

_SEARCH_PACKAGES = ("blocks", "contents", "dialects", "engine", "match", "output", "scan", "store", "tree")
# The server declines what needs these, or leaves it to the indexer. They would cost megabytes.
_UNSERVED = {
    *("blocks.direct", "dialects.fd_exec", "dialects.offloading"),
    *("contents.log_building", "contents.log_indexing", "contents.log_planning", "contents.pruning"),
    *("contents.building", "contents.indexing", "contents.survey", "contents.waiting", "engine.indexing"),
    *("output.grep_links", "store.settings_syntax", "tree.outside_rules"),
}
_OTHER_MODULES = ("pool.writer", "system.processors", "system.locks", "system.read_hints")
_COMMANDS = (
    ["grep", "-n", "import", "__init__.py"],
    ["grep", "--no-cache", "-i", r"warm(ing|-up)\w"],
    ["find", "--no-cache", "warm"],
    ["wc", "-l", "__init__.py"],
    ["gnu-find", "--no-cache", ".", "-type", "f", "-name", "*warm*", "-regex", r".*\.\(c\|py\)"],
    ["gnu-grep", "--no-cache", "-rniwE", "--include=*.py", r"warm(ing|-up)\w"],
    ["grep", "--no-cache", "-w", "-C1", "-tpy", "--color=always", "--heading", "warm"],
    ["grep", "--no-cache", "--json", "-S", "-g*.py", r"^\s*(warm|cold)\b[\w.-]{2,9}\S+\D\W$"],
    ["grep", "--no-cache", "-oU", "-r$1", r"warm(.*)\n[^\s\d]"],
    ["grep", "--no-cache", "-c", r"(?<=warm )(\w+)\1"],
    ["grep", "--no-cache", "-lP", r"warm\w+"],
    # PCRE2 takes 2 to 5 ms to list the members of a property, which are then remembered.
    ["grep", "--no-cache", r"\pL\p{Lu}\p{Ll}\pN\pP\p{Han}\p{Cyrillic}\p{Greek}\p{Emoji}", "__init__.py"],
    ["find", "--no-cache", "-epy", "-tf", r"^warm_\w+\.py$"],
    ["find", "--no-cache", "-g", "*warm*.{c,py}"],
)


def import_search_modules() -> None:
    """Import now what searches import only when they need it.

    Later, two threads could meet in a module that is half loaded, or load the files of a newer release.
    """
    names = set(_OTHER_MODULES)
    for package in _SEARCH_PACKAGES:
        places = importlib.import_module(f"dejafind.{package}").__path__
        names |= {
            module.name.removeprefix("dejafind.")
            for module in pkgutil.walk_packages(places, f"dejafind.{package}.")
        }
    for name in sorted(names - _UNSERVED):
        importlib.import_module(f"dejafind.{name}")


def run_sample_searches(resources: Resources) -> None:
    """Run each dialect on this package's own files, which fills the tables and touches the buffers."""
    with open(os.devnull, "r+b", 0) as null:
        here = Directory().enter(os.fsencode(os.path.dirname(__file__)))
        ctx = new_context(here, {b"HOME": b"/nonexistent"}, null.fileno(), null.fileno(), null.fileno())
        for command, *arguments in _COMMANDS:

            def search(command: str = command, arguments: list[str] = arguments) -> int:
                dialect = dialect_of(command)
                assert dialect
                return dialect.run(dialect.parse(arguments, ctx), ctx, resources)

            guarded(search, command, ctx)
