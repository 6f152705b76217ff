"""What a grep looks for, what a format is told of it, and the kernel that both are compiled into."""

import sys

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match.pattern import Pattern, compile_pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    from _typeshed import ReadableBuffer

    # Start and end of a match, then of each group if the format asked for groups.
    Span: TypeAlias = tuple[int, ...]

UNLIMITED = 1 << 61

# Both sets are as in native/scan/grep.h.
WRITES_NOTHING, WRITES_TEXT, WRITES_JSON, WRITES_RECORDS = range(4)
NUL_QUITS = 1  # the search of the file ends
NUL_HIDES = 2  # it goes on, but the file counts as binary
NUL_SOUGHT_IN_LINES = 4  # past the first 64 KiB, only a NUL in a line that is shown counts

TALLY_WORDS = 11
_RECORD_WORDS = 5


class SearchOptions:
    """What to look for."""

    patterns: "Sequence[str]" = ()  # any of them
    required: "Sequence[str]" = ()  # and each of these
    forbidden: "Sequence[str]" = ()  # and none of these
    per_file = False  # those two speak of the file, not of the line

    engine = "default"  # or "pcre2", or "auto" for whichever takes the pattern
    fixed = False
    case = "sensitive"
    boundary = ""  # or "word" or "line"
    unicode = True
    multiline = False
    dotall = False
    crlf = False
    null_data = False

    invert = False
    max_count: int | None = None
    before = 0
    after = 0
    passthru = False
    stop_on_nonmatch = False

    binary = "skip"  # for a walked file with a NUL; or "report" that it matches; or treat all files as "text"
    encoding = "auto"  # by the byte-order mark; or "none"; or the name of a Python codec


class FileProgress:
    """How far one file has got. The twin of `tally` in native/scan/grep.h, which explains it."""

    def __init__(self, words: "Sequence[int]" = (0, 1, -1, 0, 0, 0, 0, 0, -1, 0, 0)) -> None:
        (
            self.offset,
            self.line,
            self.shown_to,
            self.after_left,
            self.hits,
            self.matched_lines,
            self.matches,
            self.searched,
            self.binary_offset,
            self.on_nul,
            self.stopped,
        ) = words

    def packed(self) -> bytes:
        return b"".join([word.to_bytes(8, sys.byteorder, signed=True) for word in vars(self).values()])

    @property
    def was_abandoned(self) -> bool:
        """Whether the file turned out to be binary and was given up."""
        return self.binary_offset >= 0 and bool(self.on_nul & NUL_QUITS)


def words_of(packed: bytes) -> list[int]:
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
    """One file, as a format sees it."""

    printed = 0  # for the format's own use

    def __init__(self, name: bytes, tally: FileProgress) -> None:
        self.name = name
        self.tally = tally


class Format:
    """Turns what was found into items for the caller. It is called on any thread, for one file in order."""

    writes = WRITES_NOTHING
    needs_spans = False
    needs_groups = False
    first_hit_is_enough = False
    tells_every_file = False  # and not only those that match
    frames_files = True  # if not, the kernel's output for many files may be taken as one item
    succeeded = False  # set by a format that decides the exit status itself

    def kernel_settings(self) -> dict[str, int | bytes]:
        """More fields of `grep_settings` in native/scan/grep.h."""
        return {}

    def body(self, plan: "Plan", file: FileReport, output: bytes, lines: "Sequence[Line]") -> object:
        """The item for some lines of a file: those the kernel formatted, and those it left."""
        return None

    def end(self, plan: "Plan", file: FileReport) -> object:
        """The item, if any, that follows all the lines of a file."""
        return None


class Plan:
    """A search, compiled. Threads share it."""

    def __init__(self, options: SearchOptions, format: Format) -> None:
        self.options = options
        self.format = format
        self.terminator = b"\0" if options.null_data else b"\n"
        self.line_end = b"\r\n" if options.crlf else self.terminator
        self.detects_binary = options.binary != "text" and not options.null_data

        self.pattern = self._compile(options.patterns)
        self.required = [self._compile([text]) for text in options.required]
        self.shown = self._compile([*options.patterns, *options.required]) if self.required else self.pattern
        conditions = [(pattern, True) for pattern in self.required]
        conditions += [(self._compile([text]), False) for text in options.forbidden]
        self.per_file = options.per_file and bool(conditions)
        if self.per_file:
            conditions.insert(0, (self.pattern, True))
        self.conditions = [wanted for _, wanted in conditions]
        self.multiline = options.multiline and any(
            pattern.can_match_terminator for pattern in [self.pattern, *(one for one, _ in conditions)]
        )
        self.groups = self.shown.group_count if format.needs_groups else 0

        shows_lines = format.writes != WRITES_NOTHING
        self.passthru = options.passthru and shows_lines
        has_context = shows_lines and not options.passthru
        self.before = min(options.before, UNLIMITED) if has_context else 0
        # Past the limit, ripgrep counts the matches that it would have shown as context.
        counts_context = options.max_count and not (
            format.first_hit_is_enough or options.invert or options.passthru
        )
        self.after = min(options.after, UNLIMITED) if has_context or counts_context else 0
        self.limit = min(options.max_count or UNLIMITED, 1 if format.first_hit_is_enough else UNLIMITED)
        settings: dict[str, int | bytes] = {
            "terminator": self.terminator[0],
            "crlf": options.crlf,
            "invert": options.invert,
            "per_file": self.per_file,
            "multiline": self.multiline,
            "sniffs_marks": options.encoding != "none",
            "limit": self.limit,
            "before": self.before,
            "after": self.after,
            "passthru": self.passthru,
            "stop_on_nonmatch": options.stop_on_nonmatch,
            "writes": format.writes,
            "needs_spans": format.needs_spans,
            "line_end": self.line_end,
            **format.kernel_settings(),
        }
        if self.multiline:  # Python finds the matches, and applies the limit
            settings["writes"] = WRITES_RECORDS if shows_lines else WRITES_NOTHING
            settings["limit"] = self.limit if options.invert else UNLIMITED
        self.kernel = _native.Grep(
            (self.shown if self.per_file else self.pattern).matcher,
            self.shown._span_matcher,
            tuple([(pattern.matcher, wanted) for pattern, wanted in conditions]),
            settings,
        )

    def _compile(self, patterns: "Sequence[str]", syntax: str = "") -> Pattern:
        options = self.options
        try:
            return compile_pattern(
                patterns,
                syntax=syntax
                or ("fixed" if options.fixed else "pcre2" if options.engine == "pcre2" else "regex"),
                case=options.case,
                word=options.boundary == "word",
                whole=options.boundary == "line",
                terminator=self.terminator,
                multiline=options.multiline,
                dotall=options.multiline and options.dotall,
                crlf=options.crlf,
                unicode=options.unicode,
                refuse_nul=self.detects_binary,
            )
        except PatternError:
            if syntax or options.fixed or options.engine != "auto":
                raise
        return self._compile(patterns, "pcre2")

    def without_terminator(self, line: bytes) -> bytes:
        if not line.endswith(self.terminator):
            return line
        return line[:-2] if self.options.crlf and line.endswith(b"\r\n") else line[:-1]

    def spans(
        self, subject: "ReadableBuffer", start: int, before: int, groups: int = 0, most: int = UNLIMITED
    ) -> "list[Span]":
        """The matches that start in [start, before)."""
        words = iter(words_of(self.kernel.spans(subject, start, before, groups, most)))
        return list(zip(*[words] * (2 + 2 * groups), strict=True))

    def lines(self, records: bytes, texts: bytes) -> list[Line]:
        """The lines that the kernel left, with the spans of those that are single."""
        lines, start = [], 0
        words = iter(words_of(records))
        for position, is_match, number, offset, end in zip(*[words] * _RECORD_WORDS, strict=True):
            line = Line(position, is_match, number, offset, texts[start:end])
            lines.append(line)
            start = end
            if (
                self.format.needs_spans
                and is_match != self.options.invert
                and not (is_match and self.multiline)
            ):
                subject = line.text if self.multiline else self.without_terminator(line.text)
                line.spans = self.spans(subject, 0, len(line.text), self.groups)
        return lines
