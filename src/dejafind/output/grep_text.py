"""The usual output of grep: lines, led by their fields. The kernel formats the common kinds."""

from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import UNLIMITED, WRITES_RECORDS, WRITES_TEXT, FileReport, Format, Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


def filled(output: bytes, lines: "Sequence[Line]", formatted: "Iterable[bytes]") -> bytes:
    """The kernel's output, with the text of each line that it left unformatted put in its place."""
    parts: list[bytes] = []
    at = 0
    for line, text in zip(lines, formatted, strict=True):
        parts += output[at : line.position], text
        at = line.position
    return b"".join([*parts, output[at:]])


class TextFormat(Format):
    """Lines with their paths, numbers and context, and a note for a binary file that matches."""

    def __init__(self, spec: GrepOutput, match: MatchSpec) -> None:
        self._spec = spec
        colors = spec.colors
        self._line_end = b"\r\n" if match.crlf else b"\0" if match.null_data else b"\n"
        self._context_break = b""
        if (match.before or match.after) and not match.passthru and spec.context_separator is not None:
            self._context_break = spec.context_separator + self._line_end
        # Each file's output starts with this; GrepPrinter leaves it out before the first file.
        self.separator = self._line_end if spec.heading else self._context_break

        self.needs_groups = spec.replacement is not None
        needs_python = self.needs_groups or spec.trim or spec.links or colors.highlight
        self.writes = (
            WRITES_RECORDS if needs_python or spec.path_separator not in (b"", b"/") else WRITES_TEXT
        )
        shows_spans = colors.marks_matches or spec.column or spec.only_matching or spec.vimgrep
        self.needs_spans = shows_spans or self.needs_groups or spec.stats
        self.frames_files = bool(self.separator)

    def kernel_settings(self) -> dict[str, int | bytes]:
        spec, colors = self._spec, self._spec.colors
        return {
            "hides_binary": True,
            "longest_line": spec.max_columns or UNLIMITED,
            "with_path": spec.with_filename and not spec.heading,
            "line_number": spec.line_number,
            "column": spec.column,
            "byte_offset": spec.byte_offset,
            "only_matching": spec.only_matching,
            "per_match": spec.vimgrep,
            "path_start": colors.path,
            "path_end": b"\0" * spec.null,
            "line_start": colors.line,
            "column_start": colors.column,
            "number_end": colors.end,
            "match_start": colors.match if colors.marks_matches else b"",
            "match_end": colors.end,
            "match_separator": spec.match_field_separator,
            "context_separator": spec.context_field_separator,
            "context_break": self._context_break,
        }

    def body(self, plan: Plan, file: FileReport, output: bytes, lines: "Sequence[Line]") -> bytes:
        spec = self._spec
        if lines:
            from dejafind.output.grep_lines import LinePrinter

            output = filled(output, lines, map(LinePrinter(spec, plan, file.name).format, lines))
        if file.printed:
            return output
        file.printed = True
        if spec.heading and spec.with_filename:
            return self.separator + spec.label(file.name) + (b"\0" if spec.null else self._line_end) + output
        return self.separator + output

    def end(self, plan: Plan, file: FileReport) -> bytes | None:
        progress = file.progress
        if progress.binary_offset < 0 or not progress.hits:
            return None
        path = self._spec.label(file.name) + b": " if self._spec.with_filename else b""
        event = (
            b"WARNING: stopped searching binary file after match"
            if progress.was_abandoned
            else b"binary file matches"
        )
        return b'%b%b (found "\\0" byte around offset %d)\n' % (path, event, progress.binary_offset)
