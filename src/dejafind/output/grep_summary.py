"""The outputs of grep that show no lines: counts, paths, or nothing."""

from dejafind.dialects.rg_options import RgFlags
from dejafind.scan.grep_plan import FileReport, Format, Plan


class SummaryFormat(Format):
    """Gives an item for each file that is a result, though with -q it is empty."""

    def __init__(self, options: RgFlags) -> None:
        self._options = options
        self._counts = options.mode in ("count", "count-matches") and not options.quiet
        self._wants_no_match = options.mode == "files-without-match"
        self.needs_spans = options.stats or (self._counts and (options.mode != "count" or options.multiline))
        self.first_hit_is_enough = not (self._counts or options.stats)
        self.tells_every_file = self._wants_no_match or (self._counts and options.include_zero)
        self.succeeded = False  # what the exit status tells

    def kernel_settings(self) -> dict[str, int | bytes]:
        # Only a count of matches needs them found, and with -U that is done in Python.
        return {"needs_spans": self._options.stats or (self._counts and self._options.mode != "count")}

    def end(self, plan: Plan, file: FileReport) -> bytes | None:
        options, tally = self._options, file.tally
        if tally.was_abandoned:
            self.succeeded |= self._wants_no_match
            return None
        if bool(tally.hits) != self._wants_no_match:
            self.succeeded = True
        elif not (self._counts and options.include_zero):
            return None
        if options.quiet:
            return b""
        if not self._counts:
            return options.label(file.name) + (b"\0" if options.null else plan.line_end)
        count = tally.matches if plan.multiline or options.mode != "count" else tally.hits
        path = options.label(file.name) + (b"\0" if options.null else b":") if options.with_filename else b""
        return b"%b%d%b" % (path, count, plan.line_end)
