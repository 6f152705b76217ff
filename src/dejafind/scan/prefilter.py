"""Tells the pipeline which text cannot add to what a search finds, so that the task need not see it."""

from dejafind._native import WINDOW
from dejafind.blocks.jobs import Prefilter
from dejafind.scan.grep_plan import UNLIMITED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.query.grep import GrepQuery
    from dejafind.scan.grep_plan import Plan


def prefilter_for(query: "GrepQuery", plan: "Plan", as_if_mapped: bool) -> Prefilter | None:
    """None if the bytes on disk are not the lines that are searched."""
    spec = plan.spec
    if plan.multiline or spec.encoding not in ("auto", "none"):
        return None
    prefilter = Prefilter((plan.shown if plan.per_file else plan.pattern).matcher)
    needs_every_line = spec.invert or plan.passthru
    prefilter.empties_files = not (query.exact_totals or needs_every_line)
    prefilter.cuts_binaries = plan.detects_binary and spec.binary == "skip"
    # That a file is binary matters if a NUL ends its lines, if it is listed, or if its miss is remembered.
    splits_lines = plan.detects_binary and not prefilter.cuts_binaries
    prefilter.ignores_nuls = not (splits_lines or plan.format.tells_every_file or query.cache.enabled)
    if plan.per_file or spec.stop_on_nonmatch:
        return prefilter
    # Unless ripgrep would map the file, a NUL anywhere in it changes the output, and ends a line.
    prefilter.skips_lines = as_if_mapped or not plan.detects_binary
    # Where every line is kept, a large file still gains by being mapped.
    prefilter.before, prefilter.after = plan.before, UNLIMITED if needs_every_line else plan.after
    prefilter.skips_holes = not (prefilter.skips_lines or prefilter.before or prefilter.after)
    prefilter.counts_lines = plan.format.numbers_lines
    prefilter.head = WINDOW * plan.detects_binary
    return prefilter
