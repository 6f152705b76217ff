"""Tells the pipeline which text cannot add to what a search finds, so that the task need not see it."""

from dejafind._native import WINDOW
from dejafind.blocks.jobs import Prefilter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.query.grep import GrepQuery
    from dejafind.scan.grep_plan import Plan


def prefilter_for(query: "GrepQuery", plan: "Plan", as_if_mapped: bool) -> Prefilter | None:
    """None if the lines without a match matter, or the bytes on disk are not the lines that are searched."""
    spec = plan.spec
    if spec.invert or plan.passthru or plan.multiline or spec.encoding not in ("auto", "none"):
        return None
    prefilter = Prefilter((plan.shown if plan.per_file else plan.pattern).matcher)
    prefilter.empties_files = not query.exact_totals
    if plan.per_file or spec.stop_on_nonmatch:
        return prefilter
    # Unless ripgrep would map the file, a NUL anywhere in it changes the output, and ends a line.
    prefilter.skips_lines = as_if_mapped or not plan.detects_binary
    prefilter.skips_holes = not (prefilter.skips_lines or plan.before or plan.after)
    prefilter.counts_lines = plan.format.numbers_lines
    prefilter.head, prefilter.before, prefilter.after = WINDOW * plan.detects_binary, plan.before, plan.after
    return prefilter
