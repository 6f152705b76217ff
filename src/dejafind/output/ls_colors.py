"""Colours a path as LS_COLORS says, with the escapes that fd writes."""

import stat

from dejafind.query.inputs import KINDS
from dejafind.system.directory import Directory

# The colours of the keys that LS_COLORS does not set.
_BASE = b"di=1;34:ln=1;36:pi=33:so=1;35:bd=1;33:cd=1;33:ex=1;32:su=37;41:sg=30;43:st=37;44:ow=34;42:tw=30;42"
# With no LS_COLORS at all: fd's colours for the types of file.
_UNSET = (
    b"di=38;5;81:ln=38;5;203:ex=1;38;5;203:pi=38;5;16;48;5;81:so=38;5;16;48;5;203:bd=38;5;81;48;5;236:"
    b"cd=38;5;203;48;5;236:or=38;5;16;48;5;203:su=0:sg=0:st=0:ow=0:tw=0"
)
_KEYS = {"p": b"pi", "c": b"cd", "d": b"di", "b": b"bd", "f": b"fi", "l": b"ln", "s": b"so"}
_BY_KIND = {KINDS[letter]: key for letter, key in _KEYS.items()}
_OTHERWRITABLE_STICKY = stat.S_IWOTH | stat.S_ISVTX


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


def _paint(escape: bytes, text: bytes) -> bytes:
    return escape + text + b"\x1b[0m" if escape and text else text


class LsColors:
    """The colours of a value of LS_COLORS, for paths that start from `cwd`."""

    def __init__(self, setting: bytes | None, cwd: Directory) -> None:
        self._cwd = cwd
        self._by_type: dict[bytes, bytes] = {}
        self._by_ending: dict[bytes, list[tuple[int, bytes, bytes]]] = {}  # keyed in lower case
        for rank, item in enumerate((_BASE + b":" + (_UNSET if setting is None else setting)).split(b":")):
            key, equals, codes = item.partition(b"=")
            if equals and key.startswith(b"*"):
                self._by_ending.setdefault(key[1:].lower(), []).append((rank, key[1:], _escape(codes)))
            elif equals:
                self._by_type[key] = _escape(codes)
        self._lengths = {len(ending) for ending in self._by_ending}

    def directory(self, text: bytes) -> bytes:
        """The text in the colour of a directory."""
        return _paint(self._of_type(b"di"), text)

    def entry(self, path: bytes, name: bytes, kind: int) -> bytes:
        """The name in the colour that its file has by type, mode or ending."""
        key = self._key(path, _BY_KIND.get(kind, b"no"))
        escape = self._of_ending(name) if key == b"fi" else None
        return _paint(self._of_type(key) if escape is None else escape, name)

    def _of_type(self, key: bytes) -> bytes:
        return self._by_type.get(key) or self._by_type.get(b"no", b"")

    def _key(self, path: bytes, key: bytes) -> bytes:
        """A narrower key than that of the type, such as "ex" for "fi", if one applies and has a colour."""
        if key == b"ln":
            return b"or" if self._by_type.get(b"or") and not self._cwd.exists(path) else key
        try:
            status = self._cwd.stat(path)
        except OSError:
            return key
        mode = status.st_mode
        special: dict[bytes, object] = {}
        if key == b"fi":
            special = {b"su": mode & stat.S_ISUID, b"sg": mode & stat.S_ISGID, b"ex": mode & 0o111}
            special[b"mh"] = status.st_nlink > 1
        elif key == b"di":
            special = {b"tw": mode & _OTHERWRITABLE_STICKY == _OTHERWRITABLE_STICKY}
            special |= {b"ow": mode & stat.S_IWOTH, b"st": mode & stat.S_ISVTX}
        return next((other for other, holds in special.items() if holds and self._by_type.get(other)), key)

    def _of_ending(self, name: bytes) -> bytes | None:
        """The last entry that matches. Case counts only where entries that differ in it differ in colour."""
        lower, matches = name.lower(), []
        for length in self._lengths:
            entries = self._by_ending.get(lower[len(lower) - length :], []) if length <= len(lower) else []
            alike = len({escape for _, _, escape in entries}) == 1
            matches += [entry for entry in entries if alike or name.endswith(entry[1])]
        return max(matches)[2] if matches else None
