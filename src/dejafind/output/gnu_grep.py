"""GNU grep's output, as settings for native/scan/grep_gnu.c."""

from dejafind._native import WRITES_COUNTS, WRITES_NOTHING, WRITES_PATHS, WRITES_TEXT
from dejafind.query.record import Record
from dejafind.scan.grep_plan import Format, Plan

_DEFAULT_COLORS = {b"ms": b"01;31", b"mc": b"01;31", b"fn": b"35", b"ln": b"32", b"bn": b"32", b"se": b"36"}
_WRITES = {"lines": WRITES_TEXT, "count": WRITES_COUNTS, "quiet": WRITES_NOTHING, "discard": WRITES_NOTHING}


class GnuOutput(Record):
    """The output of one search. A field that is named like one of GNU grep's flags means the same."""

    # Or "count", "files-with-matches", "files-without-match", "quiet", or "discard" if it goes to /dev/null.
    mode: str = "lines"
    with_filename: bool = False
    line_number: bool = False
    byte_offset: bool = False
    initial_tab: bool = False
    only_matching: bool = False
    null: bool = False
    has_groups: bool = False  # context was asked for, even if of no lines
    group_separator: bytes | None = b"--"
    colors: "dict[bytes, bytes] | None" = None  # from `parse_colors`


def parse_colors(capabilities: bytes, match_color: bytes) -> dict[bytes, bytes]:
    """The settings in GREP_COLORS, as far as it is well formed. `match_color` is that of GREP_COLOR."""
    colors = _DEFAULT_COLORS | ({b"ms": match_color, b"mc": match_color} if match_color else {})
    for capability in capabilities.split(b":"):
        name, equals, value = capability.partition(b"=")
        if (equals and not name) or not is_color(value):
            break
        if name == b"mt":
            colors[b"mc"] = colors[b"ms"] = value if equals else colors[b"ms"]
        elif equals or name in (b"rv", b"ne"):
            colors[name] = value
    return colors


def is_color(value: bytes) -> bool:
    """Whether it is only the parameters of an escape sequence, and so can do nothing else to a terminal."""
    return not value.strip(b"0123456789;")


class GnuFormat(Format):
    """Lines, counts or paths."""

    def __init__(self, spec: GnuOutput, *, has_limit: bool, checks_encoding: bool) -> None:
        self._spec = spec
        self._checks_encoding = checks_encoding
        self._colors = spec.colors or {}
        self._erase = b"" if b"ne" in self._colors else b"\x1b[K"
        self.writes = _WRITES.get(spec.mode, WRITES_PATHS)
        shows_lines = self.writes == WRITES_TEXT
        self.numbers_lines = spec.line_number and shows_lines
        self.ends_at_first_result = spec.mode == "quiet"
        # With -m, GNU grep reads on to that limit, and may yet find that the file is binary.
        self.first_hit_is_enough = spec.mode == "quiet" or not (has_limit or spec.mode in ("lines", "count"))
        self.tells_every_file = spec.mode in ("count", "files-without-match")
        self.needs_sizes = spec.initial_tab and shows_lines
        self.hits_stand_alone = False  # even -A0 puts a separator between groups
        # Context is cut short at a line that is not shown.
        self.reports_ahead = not (self.needs_sizes or (spec.has_groups and checks_encoding))
        if shows_lines and spec.has_groups and spec.group_separator is not None:
            self.separator = self._in_separator_color(spec.group_separator) + b"\n"

    def _start(self, name: bytes) -> bytes:
        value = self._colors.get(name)
        return b"\x1b[%bm%b" % (value, self._erase) if value else b""

    def _in_separator_color(self, text: bytes) -> bytes:
        start = self._start(b"se")
        return start + text + b"\x1b[m" + self._erase if start else text

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        spec = self._spec
        settings: dict[str, int | bytes] = {
            "gnu.is_on": True,
            "gnu.checks_encoding": self._checks_encoding,
            "gnu.aligns": spec.initial_tab,
            "gnu.has_limit": plan.spec.max_count is not None,
            "wants_no_match": spec.mode == "files-without-match",
            "with_path": spec.with_filename,
            "path_end": b"\0" * spec.null,
            "byte_offset": spec.byte_offset,
            "only_matching": spec.only_matching,
            "match_separator": self._in_separator_color(b":"),
            "context_separator": self._in_separator_color(b"-"),
            "context_break": self.separator,
        }
        if not self._colors:
            return settings
        hit, context = (b"cx", b"sl") if plan.spec.invert and b"rv" in self._colors else (b"sl", b"cx")
        return settings | {
            "path_color": self._start(b"fn"),
            "line_color": self._start(b"ln"),
            "column_color": self._start(b"bn"),
            "match_color": self._start(b"ms"),
            "gnu.context_match_color": self._start(b"mc"),
            "gnu.hit_color": self._start(hit),
            "gnu.context_color": self._start(context),
            "color_end": b"\x1b[m" + self._erase,
        }
