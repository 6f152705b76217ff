"""Compiles a MatchSpec and an output format into one kernel, and defines what a search yields."""

from dejafind import _native
from dejafind._native import WRITES_NOTHING, WRITES_TEXT, FileProgress
from dejafind.errors import PatternError
from dejafind.match.pattern import Pattern, compile_pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeAlias

    from dejafind._native.grep import Output, Totals
    from dejafind.query.grep import MatchSpec

    # Takes the items out of findings. It may return a descriptor to which further output can be written.
    Drain: TypeAlias = Callable[["Findings"], int | None]

UNLIMITED = 1 << 61


class BinaryMatch(Exception):
    """Stands among the errors for GNU grep's note that a file has text which it does not show."""

    def __init__(self, path: bytes) -> None:
        self.path = path


class Findings:
    """What some files gave: the output and the errors, in order, and the totals."""

    files = matched_files = matched_lines = matches = searched = printed = results = 0

    def __init__(self, drain: "Drain | None" = None) -> None:
        """`drain` takes the items out whenever a kernel has more output than it can hold."""
        self.items: list[Output | Exception] = []
        self.drain = drain

    @property
    def totals(self) -> "Totals":
        """`searched` and `printed` are in bytes, and `results` are the files that make the status 0."""
        found = self.files, self.matched_files, self.matched_lines, self.matches
        return *found, self.searched, self.printed, self.results

    def count(self, totals: "Totals") -> None:
        """Add to the totals."""
        files, matched_files, matched_lines, matches, searched, printed, results = totals
        self.files += files
        self.matched_files += matched_files
        self.matched_lines += matched_lines
        self.matches += matches
        self.searched += searched
        self.printed += printed
        self.results += results

    def add(self, item: "Output | Exception") -> None:
        """Add an error or a kernel's output, unless that is empty."""
        if item:
            self.items.append(item)

    def sink(self, output: "Output") -> int | None:
        """Add output of which more is to come. Returns what `drain` does."""
        self.add(output)
        return self.drain(self) if self.drain else None

    def lend(self, output: "Output") -> None:
        """As `sink`, for output that may be a view of a kernel's memory. Only `drain` gets to see that."""
        self.sink(output)
        if self.items and isinstance(self.items[-1], memoryview):
            self.items[-1] = bytes(self.items[-1])

    def size(self) -> int:
        """The bytes of output."""
        return sum([size_of(item) for item in self.items if not isinstance(item, Exception)])


def size_of(output: "Output") -> int:
    """The bytes in a kernel's output."""
    return sum(map(len, output)) if isinstance(output, tuple) else len(output)


def carry_on(progress: FileProgress, later: FileProgress, shift: int = 0) -> None:
    """Take in the search of the text that comes next, which was made with a progress of its own.

    That text lies `shift` bytes further on than it supposed.
    """
    progress.hits += later.hits
    progress.matched_lines += later.matched_lines
    progress.matches += later.matches
    progress.printed += later.printed
    progress.offset, progress.line, progress.searched = (
        later.offset + shift,
        later.line,
        later.searched + shift,
    )
    if later.shown_to >= 0:
        progress.shown_to, progress.after_left = later.shown_to + shift, later.after_left


class Format:
    """How the kernel writes what it finds. This one writes nothing, so a search gives only its totals."""

    writes = WRITES_NOTHING
    numbers_lines = False
    only_counts = False  # it tells nothing of the lines that match but their number
    first_hit_is_enough = False  # the search of a file may stop there
    ends_at_first_result = False  # and the whole search at its first result
    tells_every_file = False  # a file without a match has output too
    separator = b""  # starts each file's output, but is left out before the first
    needs_sizes = False  # the output depends on the size of a file, which a pipe lacks
    reports_ahead = True  # a piece of a file can be written before those ahead of it
    hits_stand_alone = True  # without context, what is written for a hit depends on no other line

    def settings_for(self, plan: "Plan") -> dict[str, int | bytes]:
        """More fields of `grep_settings` in native/scan/grep.h. An unknown name is a TypeError."""
        return {}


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
        self.is_transcoded = spec.encoding not in ("auto", "none")
        self.decodes = _native.DECODES_NONE if spec.encoding == "none" else _native.DECODES_MARKED
        self.code_page = b""
        if self.is_transcoded:
            from dejafind.scan.grep_decoding import code_page_of, keeps_ascii

            self.decodes = _native.DECODES_UNLESS_ASCII if keeps_ascii(spec.encoding) else _native.DECODES_ALL
            self.code_page = code_page_of(spec.encoding)

        shows_lines = format.writes >= WRITES_TEXT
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
            "decodes": self.decodes,
            "code_page": self.code_page,
            "limit": UNLIMITED if self.multiline and not spec.invert else self.limit,
            "match_limit": self.limit,
            "before": self.before,
            "after": self.after,
            "passthru": self.passthru,
            "stop_on_nonmatch": spec.stop_on_nonmatch,
            "writes": format.writes,
            "line_number": format.numbers_lines,
            "ends_at_first_result": format.ends_at_first_result,
            "line_end": self.line_end,
            **format.settings_for(self),
        }
        needs_lines = conditions or self.multiline or spec.stop_on_nonmatch or spec.max_count
        settings["only_counts"] = format.only_counts and not needs_lines
        self.hits_stand_alone = format.hits_stand_alone and not (self.before or self.after)
        settings["hits_stand_alone"] = self.hits_stand_alone
        needs_each_hit = (
            self.multiline or spec.stop_on_nonmatch or spec.max_count or not self.hits_stand_alone
        )
        settings["joins_hits"] = spec.invert and bool(settings.get("is_bare")) and not needs_each_hit
        self.shows_offsets = format.writes > WRITES_TEXT or bool(settings.get("byte_offset"))
        selecting = self.shown if self.per_file else self.pattern
        self.kernel = _native.Grep(
            selecting._span_matcher if self.multiline else selecting.matcher,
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
