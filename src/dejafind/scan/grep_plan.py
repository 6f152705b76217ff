"""Compiles a MatchSpec and an output format into one kernel, and defines the records of a search."""

from dejafind import _native
from dejafind._native import WRITES_JSON, WRITES_NOTHING, WRITES_RECORDS, WRITES_TEXT, FileProgress
from dejafind.errors import PatternError
from dejafind.match.pattern import Pattern, compile_pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    from _typeshed import ReadableBuffer

    from dejafind.query.grep import MatchSpec

    # Start and end of a match, then of each group if the format asked for groups.
    Span: TypeAlias = tuple[int, ...]

# A format needs these of the kernel's names too.
__all__ = ["WRITES_JSON", "WRITES_NOTHING", "WRITES_RECORDS", "WRITES_TEXT", "FileProgress"]

UNLIMITED = 1 << 61
_RECORD_FIELDS = (
    _native.RECORD_POSITION,
    _native.RECORD_IS_MATCH,
    _native.RECORD_NUMBER,
    _native.RECORD_OFFSET,
    _native.RECORD_TEXT_END,
)


def words_of(packed: bytes) -> list[int]:
    """The 64-bit words in what a kernel returned."""
    return memoryview(packed).cast("q").tolist()


class Line:
    """A line that the kernel left unformatted, or all the lines of matches that span several."""

    __slots__ = ("is_match", "number", "offset", "position", "spans", "text")

    def __init__(self, position: int, is_match: int, number: int, offset: int, text: bytes) -> None:
        self.position = position  # where it belongs in what the kernel did format
        self.is_match = is_match
        self.number = number
        self.offset = offset
        self.text = text  # with its terminator, if it has one
        self.spans: Sequence[Span] = ()


class FileReport:
    """The name of the file that a format is writing, and how far its search has got."""

    printed = 0  # for the format's own use

    def __init__(self, name: bytes, progress: FileProgress) -> None:
        self.name = name
        self.progress = progress


class Findings:
    """What some files gave: the format's items and the errors, in order, and the totals."""

    files = matched_files = matched_lines = matches = searched = 0

    def __init__(self) -> None:
        self.items: list[object] = []

    def count(self, files: int, matched_files: int, matched_lines: int, matches: int, searched: int) -> None:
        """Add to the totals. `searched` is in bytes."""
        self.files += files
        self.matched_files += matched_files
        self.matched_lines += matched_lines
        self.matches += matches
        self.searched += searched

    def add(self, item: object) -> None:
        """Add what a format returned, unless that is None."""
        if item is not None:
            self.items.append(item)


class Format:
    """Turns what was found into items for the caller. It is called on any thread, for one file in order."""

    writes = WRITES_NOTHING  # how the kernel formats lines; WRITES_RECORDS leaves them all to `body`
    needs_spans = False  # the place of each match in a line
    needs_groups = False  # and of its groups
    first_hit_is_enough = False  # the search of a file may stop there
    tells_every_file = False  # `end` is called for files without a match too
    frames_files = True  # if not, the kernel's output for many files may be taken as one item
    succeeded = False  # set by a format that decides the exit status itself

    def kernel_settings(self) -> dict[str, int | bytes]:
        """More fields of `grep_settings` in native/scan/grep.h. An unknown name is a TypeError."""
        return {}

    def body(self, plan: "Plan", file: FileReport, output: bytes, lines: "Sequence[Line]") -> object:
        """The item for some lines of a file: those the kernel formatted, and those it left."""
        return None

    def end(self, plan: "Plan", file: FileReport) -> object:
        """The item, if any, that follows all the lines of a file."""
        return None


class Plan:
    """A compiled search, which threads share. Making it may raise PatternError."""

    def __init__(self, spec: "MatchSpec", format: Format) -> None:
        self.spec = spec
        self.format = format
        self.terminator = b"\0" if spec.null_data else b"\n"
        self.line_end = b"\r\n" if spec.crlf else self.terminator
        self.detects_binary = spec.binary != "text" and not spec.null_data

        self.pattern = self._compile(spec.patterns)
        self.required = [self._compile([text]) for text in spec.required]
        self.shown = self._compile([*spec.patterns, *spec.required]) if self.required else self.pattern
        conditions = [(pattern, True) for pattern in self.required]
        conditions += [(self._compile([text]), False) for text in spec.forbidden]
        self.per_file = spec.per_file and bool(conditions)
        if self.per_file:
            conditions.insert(0, (self.pattern, True))
        self.conditions = [wanted for _, wanted in conditions]
        self.multiline = spec.multiline and any(
            pattern.can_match_terminator for pattern in [self.pattern, *(one for one, _ in conditions)]
        )
        self.groups = self.shown.group_count if format.needs_groups else 0

        shows_lines = format.writes != WRITES_NOTHING
        self.passthru = spec.passthru and shows_lines
        has_context = shows_lines and not spec.passthru
        self.before = min(spec.before, UNLIMITED) if has_context else 0
        # Past the limit, ripgrep counts the matches that it would have shown as context.
        counts_context = spec.max_count and not (format.first_hit_is_enough or spec.invert or spec.passthru)
        self.after = min(spec.after, UNLIMITED) if has_context or counts_context else 0
        self.limit = min(spec.max_count or UNLIMITED, 1 if format.first_hit_is_enough else UNLIMITED)
        settings: dict[str, int | bytes] = {
            "terminator": self.terminator[0],
            "crlf": spec.crlf,
            "invert": spec.invert,
            "per_file": self.per_file,
            "multiline": self.multiline,
            "sniffs_marks": spec.encoding != "none",
            "limit": self.limit,
            "before": self.before,
            "after": self.after,
            "passthru": self.passthru,
            "stop_on_nonmatch": spec.stop_on_nonmatch,
            "writes": format.writes,
            "needs_spans": format.needs_spans,
            "line_end": self.line_end,
            **format.kernel_settings(),
        }
        if self.multiline:  # Python finds the matches, and applies the limit
            settings["writes"] = WRITES_RECORDS if shows_lines else WRITES_NOTHING
            settings["limit"] = self.limit if spec.invert else UNLIMITED
        self.kernel = _native.Grep(
            (self.shown if self.per_file else self.pattern).matcher,
            self.shown._span_matcher,
            tuple([(pattern.matcher, wanted) for pattern, wanted in conditions]),
            settings,
        )

    def _compile(self, patterns: "Sequence[str]", syntax: str = "") -> Pattern:
        spec = self.spec
        try:
            return compile_pattern(
                patterns,
                syntax=syntax or ("fixed" if spec.fixed else "pcre2" if spec.engine == "pcre2" else "regex"),
                case=spec.case,
                word=spec.boundary == "word",
                whole=spec.boundary == "line",
                terminator=self.terminator,
                multiline=spec.multiline,
                dotall=spec.dotall,
                crlf=spec.crlf,
                unicode=spec.unicode,
                refuse_nul=self.detects_binary,
            )
        except PatternError:
            if syntax or spec.fixed or spec.engine != "auto":
                raise
        return self._compile(patterns, "pcre2")

    def without_terminator(self, line: bytes) -> bytes:
        """The line less its terminator, which with --crlf may be two bytes."""
        if not line.endswith(self.terminator):
            return line
        return line[:-2] if self.spec.crlf and line.endswith(b"\r\n") else line[:-1]

    def spans(
        self, subject: "ReadableBuffer", start: int, before: int, groups: int = 0, most: int = UNLIMITED
    ) -> "list[Span]":
        """The matches that start in [start, before)."""
        words = iter(words_of(self.kernel.spans(subject, start, before, groups, most)))
        return list(zip(*[words] * (2 + 2 * groups), strict=True))

    def lines(self, records: bytes, texts: bytes) -> list[Line]:
        """The lines that the kernel left unformatted, with spans unless a match may cover several."""
        if not records:
            return []
        lines, start = [], 0
        words = memoryview(records).cast("q")
        columns = [words[field :: _native.RECORD_WORDS] for field in _RECORD_FIELDS]
        for position, is_match, number, offset, end in zip(*columns, strict=True):
            line = Line(position, is_match, number, offset, texts[start:end])
            lines.append(line)
            start = end
            if self.format.needs_spans and is_match != self.spec.invert and not (is_match and self.multiline):
                subject = line.text if self.multiline else self.without_terminator(line.text)
                line.spans = self.spans(subject, 0, len(line.text), self.groups)
        return lines
