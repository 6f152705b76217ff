"""Turns LS_COLORS into the tables of native/output/names.h, with the escapes that fd writes."""

from dejafind import _native
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.system.directory import Directory

# The colours of the keys that LS_COLORS does not set.
_BASE = b"di=1;34:ln=1;36:pi=33:so=1;35:bd=1;33:cd=1;33:ex=1;32:su=37;41:sg=30;43:st=37;44:ow=34;42:tw=30;42"
_KEYS = {"p": b"pi", "c": b"cd", "d": b"di", "b": b"bd", "f": b"fi", "l": b"ln", "s": b"so"}
_BY_KIND = {KINDS[letter]: key for letter, key in _KEYS.items()}
# The narrower keys of a kind, and the traits that each asks for. The first that has a colour counts.
_NARROWER = {
    KINDS["f"]: {
        b"su": _native.FILE_SETUID,
        b"sg": _native.FILE_SETGID,
        b"ex": _native.FILE_EXECUTABLE,
        b"mh": _native.FILE_LINKED,
    },
    KINDS["d"]: {
        b"tw": _native.DIRECTORY_OTHER_WRITABLE | _native.DIRECTORY_STICKY,
        b"ow": _native.DIRECTORY_OTHER_WRITABLE,
        b"st": _native.DIRECTORY_STICKY,
    },
    KINDS["l"]: {b"or": _native.LINK_BROKEN},
}
_STATS_A_THREAD = 512  # fewer are done about as soon as a thread has started

_latest: "dict[bytes | None, LsColors]" = {}


def _escape(codes: bytes) -> bytes:
    """The codes in fd's order, each at most once: effects, then background, then foreground."""
    words = codes.split(b";")
    numbers = iter(map(int, words) if all(word.isdigit() and len(word) < 4 for word in words) else ())
    effects: set[int] = set()
    colors = {3: b"", 4: b""}
    for number in numbers:
        ground = number // 10 % 6  # the bright colours, 90 to 107, are foreground and background again
        if number == 0:
            effects.clear()
        elif number < 10:
            effects.add(5 if number == 6 else number)
        elif number in (38, 48):
            form = next(numbers, 0)
            values = [next(numbers, 0) for _ in range(1 if form == 5 else 3)]
            colors[ground] = b";".join(b"%d" % value for value in (number, form, *values))
        elif number in (39, 49):
            colors[ground] = b""
        elif ground in colors and number % 10 < 8:
            colors[ground] = b"%d8;5;%d" % (ground, 8 + number % 10) if number >= 90 else b"%d" % number
    parts = [*(b"%d" % effect for effect in sorted(effects)), colors[4], colors[3]]
    return b"\x1b[%sm" % b";".join(filter(None, parts)) if any(parts) else b""


def colors_for(setting: bytes | None) -> "LsColors":
    """The colours of a value of LS_COLORS, or of none. The latest are kept, for a server's next search."""
    global _latest
    colors = _latest.get(setting)
    if colors is None:
        colors = LsColors(_default() if setting is None else setting)
        _latest = {setting: colors}
    return colors


def _default() -> bytes:
    from dejafind.output.default_colors import default_colors

    return default_colors()


class LsColors:
    """The colours of a value of LS_COLORS. Each is the escape that starts it, or empty."""

    def __init__(self, setting: bytes) -> None:
        items = [item.partition(b"=") for item in (_BASE + b":" + setting).split(b":") if b"=" in item]
        escapes = {codes: _escape(codes) for codes in {codes for _, _, codes in items}}
        self._by_key = {key: escapes[codes] for key, _, codes in items}
        self.of_directory = self._of_key(b"di")

        by_class: list[bytes | None] = [self._of_key(b"no")] * _native.CLASS_COUNT
        self._statted = 0  # a bit for each kind whose colour depends on its traits
        for kind, key in _BY_KIND.items():
            narrower = [item for item in _NARROWER.get(kind, {}).items() if self._by_key.get(item[0])]
            self._statted |= bool(narrower) << kind
            for traits in range(0, _native.CLASS_COUNT if narrower else 1, _native.CLASS_KIND + 1):
                own = next((other for other, wanted in narrower if traits & wanted == wanted), key)
                by_class[kind | traits] = None if own == b"fi" else self._of_key(own)

        endings: list[tuple[bytes, bytes]] = []
        unmatched = plain = self._of_key(b"fi")
        for key, _, codes in items:
            if key == b"*":  # every name has the empty ending, so no earlier one counts
                endings, unmatched = [], escapes[codes] or plain
            elif key.startswith(b"*"):
                endings.append((key[1:], escapes[codes] or plain))
        self.tables = tuple(by_class), _with_case(endings), unmatched  # the last arguments of `format_names`

    def as_directory(self, text: bytes) -> bytes:
        """The text in the colour of a directory."""
        return self.of_directory + text + b"\x1b[0m" if self.of_directory and text else text

    def classes(self, paths: bytes, kinds: bytes, cwd: "Directory", threads: int) -> bytes:
        """The class of each entry that has a kind. It is statted only if its colour depends on that."""
        useful = len(kinds) // _STATS_A_THREAD
        if useful > 1 and not threads:
            from dejafind.system import processors

            threads = processors.count()
        return _native.classify_entries(cwd.descriptor, paths, kinds, self._statted, min(useful, threads))

    def _of_key(self, key: bytes) -> bytes:
        return self._by_key.get(key) or self._by_key.get(b"no", b"")


def _with_case(endings: list[tuple[bytes, bytes]]) -> tuple[tuple[bytes, bool, bytes], ...]:
    """Adds whether each ignores case. Case counts only where entries that differ in it differ in colour."""
    last = {ending.lower(): color for ending, color in endings}
    mixed = {ending.lower() for ending, color in endings if color != last[ending.lower()]}
    return tuple(
        [
            (ending, False, color) if ending.lower() in mixed else (ending.lower(), True, color)
            for ending, color in endings
        ]
    )
