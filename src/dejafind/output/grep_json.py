"""--json: one message a line, with ripgrep's fields in ripgrep's order."""

from _json import encode_basestring  # `json` imports `re`, which costs 7 ms

from dejafind.output.grep_replace import Replacement
from dejafind.output.grep_spec import GrepOutput
from dejafind.output.grep_text import filled
from dejafind.scan.grep_plan import WRITES_JSON, WRITES_RECORDS, FileReport, Findings, Format, Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_BEGIN = b'{"type":"begin","data":{"path":%b}}\n'
_LINE = (
    b'{"type":"%b","data":{"path":%b,"lines":%b,"line_number":%b,"absolute_offset":%d,"submatches":[%b]}}\n'
)
# A file's elapsed time is always 0, since many files are searched in one call.
_END = (
    b'{"type":"end","data":{"path":%b,"binary_offset":%b,"stats":{"elapsed":{"secs":0,"nanos":0,"human":"0.000000s"},'
    b'"searches":1,"searches_with_match":%d,"bytes_searched":%d,"bytes_printed":%d,"matched_lines":%d,'
    b'"matches":%d}}}\n'
)
_SUMMARY = (
    b'{"data":{"elapsed_total":%b,"stats":{"bytes_printed":%d,"bytes_searched":%d,"elapsed":%b,'
    b'"matched_lines":%d,"matches":%d,"searches":%d,"searches_with_match":%d}},"type":"summary"}\n'
)


class JsonFormat(Format):
    """A begin message, a message for each line, and an end message, for each file that shows a line."""

    needs_spans = True

    def __init__(self, spec: GrepOutput) -> None:
        self._spec = spec
        self.needs_groups = spec.replacement is not None
        self.writes = WRITES_RECORDS if self.needs_groups else WRITES_JSON

    def kernel_settings(self) -> dict[str, int | bytes]:
        return {"line_number": self._spec.line_number}

    def body(self, plan: Plan, file: FileReport, output: bytes, lines: "Sequence[Line]") -> bytes:
        path = _data(file.name)
        if lines:
            text = self._spec.replacement
            replacement = None if text is None else Replacement(text, plan)
            output = filled(output, lines, [self._message(path, line, replacement) for line in lines])
        if not file.printed:
            output = _BEGIN % path + output
        file.printed += len(output)
        return output

    def end(self, plan: Plan, file: FileReport) -> bytes | None:
        if not file.printed:
            return None
        progress = file.progress
        binary_offset = b"%d" % progress.binary_offset if progress.binary_offset >= 0 else b"null"
        counts = progress.hits > 0, progress.searched, file.printed, progress.matched_lines, progress.matches
        return _END % (_data(file.name), binary_offset, *counts)

    def _message(self, path: bytes, line: Line, replacement: Replacement | None) -> bytes:
        matches = [
            b'{"match":%b%b,"start":%d,"end":%d}'
            % (
                _data(line.text[span[0] : span[1]]),
                b',"replacement":' + _data(replacement.expand(line.text, span)) if replacement else b"",
                span[0],
                span[1],
            )
            for span in line.spans
        ]
        number = b"%d" % line.number if self._spec.line_number else b"null"
        kind = b"match" if line.is_match else b"context"
        return _LINE % (kind, path, _data(line.text), number, line.offset, b",".join(matches))


def summary(totals: Findings, printed: int, nanoseconds: int) -> bytes:
    """The last message, with the totals of the search."""
    seconds, rest = divmod(nanoseconds, 10**9)
    elapsed = b'{"human":"%.6fs","nanos":%d,"secs":%d}' % (nanoseconds / 1e9, rest, seconds)
    counts = totals.matched_lines, totals.matches, totals.files, totals.matched_files
    return _SUMMARY % (elapsed, printed, totals.searched, elapsed, *counts)


def _data(raw: bytes) -> bytes:
    """Text or a path as JSON: a string if it is UTF-8, and else base64."""
    try:
        return b'{"text":%b}' % encode_basestring(raw.decode()).encode()
    except UnicodeDecodeError:
        from binascii import b2a_base64

        return b'{"bytes":"%b"}' % b2a_base64(raw, newline=False)
