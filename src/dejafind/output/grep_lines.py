"""Formats any line as text. native/scan/grep_write.c does the common kinds, and the two must agree."""

from dejafind.output.grep_replace import Replacement
from dejafind.output.grep_spec import GrepOutput
from dejafind.scan.grep_plan import Line, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from dejafind.scan.grep_plan import Span

_LONGEST_GRAPHEME = 64  # bytes, on average, so that a preview decodes only the start of a huge line


class LinePrinter:
    """Formats the lines of one file. Each start, end and span is a position in the line being formatted."""

    def __init__(self, spec: GrepOutput, plan: Plan, name: bytes) -> None:
        self._spec = spec
        self._colors = spec.colors
        self._plan = plan
        self._name = name
        self._path = spec.colored_path(name)
        self._replacement = None if spec.replacement is None else Replacement(spec.replacement, plan)
        self._blanks = b"\t\n\v\f\r ".translate(None, plan.line_end) if spec.trim else b""

    def format(self, line: Line) -> bytes:
        """All that is printed for a line, or for the lines of a multiline match."""
        self._line, self._text, self._spans = line, line.text, line.spans
        if self._replacement and line.spans:
            self._text, self._spans = self._replacement.apply(line.text, line.spans)
        return b"".join(self._several_lines() if self._plan.multiline and line.is_match else self._one_line())

    def _one_line(self) -> "Iterator[bytes]":
        spec, spans, whole = self._spec, self._spans, len(self._text)
        if not spans or not (spec.only_matching or spec.vimgrep):
            yield self._fields(0, spans[0][0] + 1 if spans else 0, 0)
            yield self._content(0, whole, spans)
            return
        for span in spans:
            yield self._fields(0, span[0] + 1, span[0])
            yield (
                self._content(span[0], span[1], [span])
                if spec.only_matching
                else self._content(0, whole, [span])
            )

    def _several_lines(self) -> "Iterator[bytes]":
        spec, spans, first = self._spec, self._spans, 0
        for count, (start, end) in enumerate(self._line_ranges()):
            if not spans:
                yield self._fields(count, 0, start) + self._content(start, end, ())
                continue
            while first < len(spans) and spans[first][1] <= start and spans[first][0] < start:
                first += 1
            past = first
            while past < len(spans) and spans[past][0] < end:
                past += 1
            own = spans[first:past]
            if spec.only_matching:
                yield from self._matched_parts(
                    count, self._trimmed(start, end), self._body_end(start, end), own
                )
            elif spec.vimgrep:
                for span in own:
                    if span[0] >= start and span[1] > start:
                        yield self._fields(count, span[0] - start + 1, start)
                        yield self._colored_or_shortened(
                            self._trimmed(start, end), self._body_end(start, end), [span], b""
                        )
            else:
                yield self._fields(count, spans[0][0] + 1, start)
                yield self._colored_or_shortened(
                    self._trimmed(start, end), end, own or spans[:1], self._highlight()
                )

    def _matched_parts(self, count: int, start: int, end: int, spans: "Sequence[Span]") -> "Iterator[bytes]":
        for span in spans:
            if (left := max(span[0], start)) < (right := min(span[1], end)):
                yield self._fields(count, span[0] + 1, span[0])
                yield self._colored_or_shortened(left, right, [span], b"")

    def _line_ranges(self) -> "Iterator[tuple[int, int]]":
        start = 0
        while start < len(self._text):
            end = self._text.find(self._plan.terminator, start) + 1 or len(self._text)
            yield start, end
            start = end

    def _fields(self, lines_in: int, column: int, bytes_in: int) -> bytes:
        """The path and numbers before a line that is `lines_in` lines into a match. `column` may be 0."""
        spec, colors, line = self._spec, self._colors, self._line
        separator = spec.match_field_separator if line.is_match else spec.context_field_separator
        number = line.number + lines_in if spec.line_number else 1
        fields: list[bytes] = []
        if spec.with_filename and not spec.heading:
            fields += self._path, b"\0" if spec.null else separator
        if spec.line_number:
            fields += b"%b%d%b" % (colors.line, number, colors.end), separator
        if spec.column and column:
            fields += b"%b%d%b" % (colors.column, column, colors.end), separator
        if spec.byte_offset:
            fields += b"%b%d%b" % (colors.column, line.offset + bytes_in, colors.end), separator
        links = spec.links
        if links and spec.with_filename and (links.has_line or not spec.heading):
            return links.around(b"".join(fields[:-1]), self._name, number, column or 1) + b"".join(
                fields[-1:]
            )
        return b"".join(fields)

    def _content(self, start: int, end: int, spans: "Sequence[Span]") -> bytes:
        left = self._trimmed(start, end)
        if spans and self._colors.marks_matches:
            if self._is_too_long(start, end):
                return self._shortened(left, end, spans)
            return self._colored(left, end, spans, self._highlight()) + self._plan.line_end
        if self._is_too_long(left, end):
            return self._shortened(left, end, [(span[0] + left, span[1] + left) for span in self._spans])
        text = self._text[left:end]
        return text if text.endswith(self._plan.terminator) else text + self._plan.line_end

    def _colored_or_shortened(self, start: int, end: int, spans: "Sequence[Span]", highlight: bytes) -> bytes:
        if self._is_too_long(start, end):
            return self._shortened(start, end, spans)
        return self._colored(start, end, spans, highlight) + self._plan.line_end

    def _colored(self, start: int, end: int, spans: "Sequence[Span]", highlight: bytes) -> bytes:
        text, colors, end = self._text, self._colors, self._body_end(start, end)
        if not (spans and colors.end):
            return text[start:end]
        parts, at = [highlight], start
        for span in spans:
            if (left := max(span[0], at)) >= (right := min(span[1], end)):
                continue
            if left == at and len(parts) > 1:  # matches that touch share one escape sequence
                parts.insert(-1, text[left:right])
            else:
                parts += text[at:left], colors.match, text[left:right], highlight or colors.end
            at = right
        return b"".join([*parts, text[at:end], highlight and colors.end])

    def _shortened(self, start: int, end: int, spans: "Sequence[Span]") -> bytes:
        """The note or the preview that replaces a line longer than --max-columns."""
        spec = self._spec
        if spec.max_columns_preview:
            edge = start + _length_of_graphemes(self._text[start:end], spec.max_columns)
            more = sum([edge <= span[0] < end for span in spans])
            note = b" [... %d more %b]" % (more, b"match" if more == 1 else b"matches")
            text = self._colored(start, edge, spans, self._highlight())
            text += note if spans else b" [... omitted end of long line]"
        elif self._spans and not spec.only_matching:
            text = b"[Omitted long line with %d matches]" % len(self._spans)
        else:
            text = b"[Omitted long %b line]" % (b"matching" if self._line.is_match else b"context")
        return text + self._plan.line_end

    def _highlight(self) -> bytes:
        return self._colors.highlight if self._line.is_match else b""

    def _is_too_long(self, start: int, end: int) -> bool:
        return 0 < self._spec.max_columns < end - start

    def _trimmed(self, start: int, end: int) -> int:
        return end - len(self._text[start:end].lstrip(self._blanks)) if self._blanks else start

    def _body_end(self, start: int, end: int) -> int:
        tail = self._text[max(start, end - 2) : end]
        return end - len(tail) + len(self._plan.without_terminator(tail))


def _length_of_graphemes(text: bytes, count: int) -> int:
    """The bytes in the first `count` grapheme clusters. A byte that is not UTF-8 is one by itself."""
    if (start := text[: count + 1]).isascii() and b"\r\n" not in start:
        return min(len(text), count)
    from itertools import islice

    import regex  # not PCRE2, whose \X in Debian 12 takes a row of emoji for one

    characters = text[: _LONGEST_GRAPHEME * count].decode(errors="surrogateescape")
    # Two kinds of character are swapped for others, to be grouped as ripgrep does. An invalid byte joins
    # nothing, like NUL. A virama is a plain mark, as it was before Unicode 15.1 let it join two consonants.
    swapped = regex.sub(r"\p{Cs}", "\0", characters)
    swapped = regex.sub(r"(?=\p{InCB=Linker})\p{GCB=Extend}", "\u0300", swapped)
    end = sum([len(found[0]) for found in islice(regex.finditer(r"\X", swapped), count)])
    return len(characters[:end].encode(errors="surrogateescape"))
