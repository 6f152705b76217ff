"""Formats any line as text. The twin of native/scan/grep_write.c, which leaves the rare kinds to this."""

from dejafind.dialects.rg_options import RgFlags
from dejafind.output.grep_replace import Template
from dejafind.scan.grep_plan import Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from dejafind.scan.grep_plan import Span


class LinePrinter:
    """Formats the lines of one file. Ranges and spans are positions in `_text`."""

    def __init__(self, options: RgFlags, plan: Plan, name: bytes) -> None:
        self._options = options
        self._colors = options.colors
        self._plan = plan
        self._name = name
        self._path = self._colors.path + options.spelled(name) + self._colors.end
        self._template = None if options.replacement is None else Template(options.replacement, plan)
        self._blanks = b"\t\n\v\f\r ".translate(None, plan.line_end) if options.trim else b""

    def format(self, line: Line) -> bytes:
        self._line, self._text, self._spans = line, line.text, line.spans
        if self._template and line.spans:
            self._text, self._spans = self._template.apply(line.text, line.spans)
        return b"".join(self._several_lines() if self._plan.multiline and line.is_match else self._one_line())

    def _one_line(self) -> "Iterator[bytes]":
        options, spans, whole = self._options, self._spans, len(self._text)
        if not spans or not (options.only_matching or options.vimgrep):
            yield self._fields(0, spans[0][0] + 1 if spans else 0, 0)
            yield self._content(0, whole, spans)
            return
        for span in spans:
            yield self._fields(0, span[0] + 1, span[0])
            yield (
                self._content(span[0], span[1], [span])
                if options.only_matching
                else self._content(0, whole, [span])
            )

    def _several_lines(self) -> "Iterator[bytes]":
        options, spans, first = self._options, self._spans, 0
        for count, (start, end) in enumerate(self._ranges()):
            if not spans:
                yield self._fields(count, 0, start) + self._content(start, end, ())
                continue
            while first < len(spans) and spans[first][1] <= start and spans[first][0] < start:
                first += 1
            past = first
            while past < len(spans) and spans[past][0] < end:
                past += 1
            own = spans[first:past]
            if options.only_matching:
                yield from self._matched_parts(
                    count, self._trimmed(start, end), self._body_end(start, end), own
                )
            elif options.vimgrep:
                for span in own:
                    if span[0] >= start and span[1] > start:
                        yield self._fields(count, span[0] - start + 1, start)
                        yield self._painted_or_cut(
                            self._trimmed(start, end), self._body_end(start, end), [span], b""
                        )
            else:
                yield self._fields(count, spans[0][0] + 1, start)
                yield self._painted_or_cut(
                    self._trimmed(start, end), end, own or spans[:1], self._highlight()
                )

    def _matched_parts(self, count: int, start: int, end: int, spans: "Sequence[Span]") -> "Iterator[bytes]":
        for span in spans:
            if (left := max(span[0], start)) < (right := min(span[1], end)):
                yield self._fields(count, span[0] + 1, span[0])
                yield self._painted_or_cut(left, right, [span], b"")

    def _ranges(self) -> "Iterator[tuple[int, int]]":
        start = 0
        while start < len(self._text):
            end = self._text.find(self._plan.terminator, start) + 1 or len(self._text)
            yield start, end
            start = end

    def _fields(self, lines_in: int, column: int, bytes_in: int) -> bytes:
        """What leads a line. `column` is 0 if there is none."""
        options, colors, line = self._options, self._colors, self._line
        separator = options.match_field_separator if line.is_match else options.context_field_separator
        number = line.number + lines_in if options.line_number else 1
        fields: list[bytes] = []
        if options.with_filename and not options.heading:
            fields += self._path, b"\0" if options.null else separator
        if options.line_number:
            fields += b"%b%d%b" % (colors.line, number, colors.end), separator
        if options.column and column:
            fields += b"%b%d%b" % (colors.column, column, colors.end), separator
        if options.byte_offset:
            fields += b"%b%d%b" % (colors.column, line.offset + bytes_in, colors.end), separator
        links = options.links
        if links and options.with_filename and (links.name_lines or not options.heading):
            return links.around(b"".join(fields[:-1]), self._name, number, column or 1) + b"".join(
                fields[-1:]
            )
        return b"".join(fields)

    def _content(self, start: int, end: int, spans: "Sequence[Span]") -> bytes:
        left = self._trimmed(start, end)
        if spans and self._colors.marks_matches:
            if self._is_too_long(start, end):
                return self._cut(left, end, spans)
            return self._painted(left, end, spans, self._highlight()) + self._plan.line_end
        if self._is_too_long(left, end):
            return self._cut(left, end, [(span[0] + left, span[1] + left) for span in self._spans])
        text = self._text[left:end]
        return text if text.endswith(self._plan.terminator) else text + self._plan.line_end

    def _painted_or_cut(self, start: int, end: int, spans: "Sequence[Span]", highlight: bytes) -> bytes:
        if self._is_too_long(start, end):
            return self._cut(start, end, spans)
        return self._painted(start, end, spans, highlight) + self._plan.line_end

    def _painted(self, start: int, end: int, spans: "Sequence[Span]", highlight: bytes) -> bytes:
        text, colors, end = self._text, self._colors, self._body_end(start, end)
        if not (spans and colors.end):
            return text[start:end]
        parts, at = [highlight], start
        for span in spans:
            if (left := max(span[0], at)) >= (right := min(span[1], end)):
                continue
            if left == at and len(parts) > 1:  # it joins the match before
                parts.insert(-1, text[left:right])
            else:
                parts += text[at:left], colors.match, text[left:right], highlight or colors.end
            at = right
        return b"".join([*parts, text[at:end], highlight and colors.end])

    def _cut(self, start: int, end: int, spans: "Sequence[Span]") -> bytes:
        """What stands for a line that is longer than --max-columns."""
        options = self._options
        if options.max_columns_preview:
            edge = start + _length_of_characters(self._text[start:end], options.max_columns)
            more = sum([edge <= span[0] < end for span in spans])
            note = b" [... %d more %b]" % (more, b"match" if more == 1 else b"matches")
            text = self._painted(start, edge, spans, self._highlight())
            text += note if spans else b" [... omitted end of long line]"
        elif self._spans and not options.only_matching:
            text = b"[Omitted long line with %d matches]" % len(self._spans)
        else:
            text = b"[Omitted long %b line]" % (b"matching" if self._line.is_match else b"context")
        return text + self._plan.line_end

    def _highlight(self) -> bytes:
        return self._colors.highlight if self._line.is_match else b""

    def _is_too_long(self, start: int, end: int) -> bool:
        return 0 < self._options.max_columns < end - start

    def _trimmed(self, start: int, end: int) -> int:
        return end - len(self._text[start:end].lstrip(self._blanks)) if self._blanks else start

    def _body_end(self, start: int, end: int) -> int:
        tail = self._text[max(start, end - 2) : end]
        return end - len(tail) + len(self._plan.without_terminator(tail))


def _length_of_characters(text: bytes, count: int) -> int:
    """The bytes in the first `count` characters as a reader sees them: marks and joined emoji count once."""
    if (start := text[: count + 1]).isascii() and b"\r\n" not in start:
        return min(len(text), count)
    from unicodedata import category

    characters = text[: 64 * count].decode(errors="surrogateescape")
    previous, is_half_a_flag = "\n", False
    for at, character in enumerate(characters):
        is_flag_letter = "\U0001f1e6" <= character <= "\U0001f1ff"
        joins = (
            category(character)[0] == "M"
            or character == "\u200d"
            or "\U0001f3fb" <= character <= "\U0001f3ff"  # skin tones
            or (previous == "\u200d" and category(character) == "So")
            or (is_flag_letter and is_half_a_flag)
        )
        if not ((joins and category(previous) not in ("Cc", "Cs")) or previous + character == "\r\n"):
            if not count:
                characters = characters[:at]
                break
            count -= 1
        previous, is_half_a_flag = character, is_flag_letter and not is_half_a_flag
    return len(characters.encode(errors="surrogateescape"))
