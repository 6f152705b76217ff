"""The usual output of grep: lines, led by their fields. The kernel formats the common kinds."""

from dejafind.dialects.rg_options import RgFlags
from dejafind.scan.grep_plan import UNLIMITED, WRITES_RECORDS, WRITES_TEXT, FileReport, Format, Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


class LineFormat(Format):
    """A format that fills in the lines which the kernel left."""

    def fill(self, output: bytes, lines: "Sequence[Line]", formatted: "Iterable[bytes]") -> bytes:
        parts: list[bytes] = []
        at = 0
        for line, text in zip(lines, formatted, strict=True):
            parts += output[at : line.position], text
            at = line.position
        return b"".join([*parts, output[at:]])


class TextFormat(LineFormat):
    def __init__(self, options: RgFlags) -> None:
        self._options = options
        colors = options.colors
        self._line_end = b"\r\n" if options.crlf else b"\0" if options.null_data else b"\n"
        self._context_break = b""
        if (
            (options.before or options.after)
            and not options.passthru
            and options.context_separator is not None
        ):
            self._context_break = options.context_separator + self._line_end
        # Each file's output starts with this; whoever prints leaves out the first.
        self.separator = self._line_end if options.heading else self._context_break

        self.needs_groups = options.replacement is not None
        is_rare = self.needs_groups or options.trim or options.links or colors.highlight
        self.writes = WRITES_RECORDS if is_rare or options.path_separator not in (b"", b"/") else WRITES_TEXT
        shows_spans = colors.marks_matches or options.column or options.only_matching or options.vimgrep
        self.needs_spans = shows_spans or self.needs_groups or options.stats
        self.frames_files = bool(self.separator)

    def kernel_settings(self) -> dict[str, int | bytes]:
        options, colors = self._options, self._options.colors
        return {
            "hides_binary": True,
            "longest_line": options.max_columns or UNLIMITED,
            "with_path": bool(options.with_filename and not options.heading),
            "line_number": bool(options.line_number),
            "column": bool(options.column),
            "byte_offset": options.byte_offset,
            "only_matching": options.only_matching,
            "per_match": options.vimgrep,
            "path_start": colors.path,
            "path_end": b"\0" * options.null,
            "line_start": colors.line,
            "column_start": colors.column,
            "number_end": colors.end,
            "match_start": colors.match if colors.marks_matches else b"",
            "match_end": colors.end,
            "match_separator": options.match_field_separator,
            "context_separator": options.context_field_separator,
            "context_break": self._context_break,
        }

    def body(self, plan: Plan, file: FileReport, output: bytes, lines: "Sequence[Line]") -> bytes:
        options = self._options
        if lines:
            from dejafind.output.grep_lines import LinePrinter

            output = self.fill(output, lines, map(LinePrinter(options, plan, file.name).format, lines))
        if file.printed:
            return output
        file.printed = True
        if options.heading and options.with_filename:
            return (
                self.separator
                + options.label(file.name)
                + (b"\0" if options.null else self._line_end)
                + output
            )
        return self.separator + output

    def end(self, plan: Plan, file: FileReport) -> bytes | None:
        tally = file.tally
        if tally.binary_offset < 0 or not tally.hits:
            return None
        path = self._options.label(file.name) + b": " if self._options.with_filename else b""
        event = (
            b"WARNING: stopped searching binary file after match"
            if tally.was_abandoned
            else b"binary file matches"
        )
        return b'%b%b (found "\\0" byte around offset %d)\n' % (path, event, tally.binary_offset)
