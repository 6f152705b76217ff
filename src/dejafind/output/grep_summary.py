"""The outputs of grep that show no lines: counts, paths, or nothing."""

from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import FileReport, Format, Plan


class SummaryFormat(Format):
    """Gives an item for each file that is a result. With -q it is empty, and only tells that there is one."""

    def __init__(self, spec: GrepOutput, match: MatchSpec) -> None:
        self._spec = spec
        self._counts = spec.mode in ("count", "count-matches") and not spec.quiet
        self._wants_no_match = spec.mode == "files-without-match"
        self.needs_spans = spec.stats or (self._counts and (spec.mode != "count" or match.multiline))
        self.first_hit_is_enough = not (self._counts or spec.stats)
        self.tells_every_file = self._wants_no_match or (self._counts and spec.include_zero)

    def kernel_settings(self) -> dict[str, int | bytes]:
        # The kernel finds each match only to count matches. For -c with -U, Python finds them.
        return {"needs_spans": self._spec.stats or (self._counts and self._spec.mode != "count")}

    def end(self, plan: Plan, file: FileReport) -> bytes | None:
        spec, progress = self._spec, file.progress
        if progress.was_abandoned:
            self.succeeded |= self._wants_no_match
            return None
        if bool(progress.hits) != self._wants_no_match:
            self.succeeded = True
        elif not (self._counts and spec.include_zero):
            return None
        if spec.quiet:
            return b""
        if not self._counts:
            return spec.label(file.name) + (b"\0" if spec.null else plan.line_end)
        count = progress.matches if plan.multiline or spec.mode != "count" else progress.hits
        path = spec.label(file.name) + (b"\0" if spec.null else b":") if spec.with_filename else b""
        return b"%b%d%b" % (path, count, plan.line_end)
