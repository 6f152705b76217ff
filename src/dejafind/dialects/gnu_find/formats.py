"""The formats of -printf. Each is compiled to a template for Python's %, and a function for each gap."""

import errno
import os
import stat
import time

from dejafind.dialects.gnu_find.quoting import for_terminal
from dejafind.errors import UsageError
from dejafind.query import stamps
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeAlias

    from dejafind._native import Entry, Locale
    from dejafind.dialects.gnu_find.running import Output, Run
    from dejafind.query.inputs import Batch

    Field: TypeAlias = Callable[[Entry], bytes]

_ESCAPES = dict(zip(b"abfnrtv\\", b"\a\b\f\n\r\t\v\\", strict=True))
_DIRECTIVES = "abcdDfFgGhHiklmMnpPsStuUyYZ"
_TIMES = {"A": "atime", "C": "ctime", "T": "mtime", "B": ""}  # each takes a second letter
_WITHOUT_STATUS = "dfhHpPyZ"
_NUMBERS = {"D": "device", "G": "group", "U": "user", "b": "blocks", "i": "inode", "n": "links", "s": "size"}
_NAMES = "fFhlpP"  # these are made safe for a terminal
_LETTERS = {kind: letter.encode() for letter, kind in KINDS.items()}
_STAMP_FIELDS = {
    "D": stamps.DEVICE,
    "i": stamps.INODE,
    "s": stamps.SIZE,
    "T": stamps.MTIME,
    "C": stamps.CTIME,
}
_IN_BATCHES = (*"pPHfhdyDis", "T@", "C@")
_DIGITS = b"0123456789"
_WIDEST = 1 << 24
_FILLED_AT_ONCE = 1 << 20  # bytes of output, roughly
_LONG_FIELD = 256  # bytes, for that estimate


class _Directive:
    """A percent sign and what follows it."""

    def __init__(self, text: bytes, start: int) -> None:
        at = _skip(text, start + 1, b"-+ #")
        self.flags = text[start + 1 : at]
        self.width = text[at : (at := _skip(text, at, _DIGITS))]
        self.precision = text[at : (at := _skip(text, at + 1, _DIGITS))] if text[at : at + 1] == b"." else b""
        self.letter = os.fsdecode(text[at : at + 1])
        self.second = text[at + 1 : at + 2] if self.letter in _TIMES else b""
        self.end = at + 1 + len(self.second)
        for digits in (self.width.lstrip(b"0"), self.precision.lstrip(b".0")):
            if len(digits) > len(str(_WIDEST)) or int(digits or 0) > _WIDEST:
                raise UsageError(f"a width or precision in a format may be at most {_WIDEST}")

    def gap(self) -> bytes:
        """What stands for it in the template. A number is padded by its own function."""
        return b"%s" if self.letter in "dmS" else b"%" + self.flags + self.width + self.precision + b"s"

    def rough_size(self) -> int:
        """About the most that it prints for one file."""
        return max(int(self.width or 0), int(self.precision[1:] or 0), _LONG_FIELD)

    def integer(self, digits: bytes) -> bytes:
        """As C's printf pads it, which is not quite as Python does."""
        flags, width = self.flags, int(self.width or 0)
        if self.precision:
            digits = digits.lstrip(b"0").zfill(int(self.precision[1:] or 0))
        if self.letter == "d":
            digits = (b"+" if b"+" in flags else b" " * (b" " in flags)) + digits
        elif b"#" in flags and not digits.startswith(b"0"):
            digits = b"0" + digits
        if b"-" in flags:
            return digits.ljust(width)
        if not self.width.startswith(b"0") or self.precision:
            return digits.rjust(width)
        return b" " + digits[1:].zfill(width - 1) if digits.startswith(b" ") else digits.zfill(width)


def _skip(text: bytes, at: int, allowed: bytes) -> int:
    while at < len(text) and text[at] in allowed:
        at += 1
    return at


class Format:
    """A format that has been read. Making it may raise UsageError."""

    def __init__(self, text: bytes, warn: "Callable[[str], None]") -> None:
        self._warn = warn
        self._template = bytearray()
        self._directives: list[_Directive] = []
        self._flushes = False
        at = 0
        while at < len(text) and not self._flushes:
            if text[at] in b"%\\":
                at = self._read_directive(text, at) if text[at] in b"%" else self._read_escape(text, at)
            else:
                self._template.append(text[at])
                at += 1
        self.needs_status = any(one.letter not in _WITHOUT_STATUS for one in self._directives)
        self.needs_type = any(one.letter == "y" for one in self._directives)
        self.suits_batches = all(
            one.letter + os.fsdecode(one.second) in _IN_BATCHES for one in self._directives
        )
        # Whether it shows local time or follows links, which a server may not.
        self.is_local = any(one.letter in "actY" or one.second not in (b"", b"@") for one in self._directives)

    def _add_text(self, text: bytes) -> None:
        self._template += text.replace(b"%", b"%%")

    def _read_escape(self, text: bytes, start: int) -> int:
        letter = text[start + 1 : start + 2]
        if (end := _skip(text[: start + 4], start + 1, b"01234567")) > start + 1:
            self._add_text(bytes([int(text[start + 1 : end], 8) & 0xFF]))
            return end
        if letter == b"c":
            self._flushes = True
        elif letter and letter[0] in _ESCAPES:
            self._template.append(_ESCAPES[letter[0]])
        else:
            shown = os.fsdecode(letter)
            self._warn(
                f"unrecognized escape `\\{shown}'" if letter else "escape `\\' followed by nothing at all"
            )
            self._add_text(b"\\" + letter)
        return start + 2

    def _read_directive(self, text: bytes, start: int) -> int:
        if start + 1 == len(text):
            raise UsageError("error: % at end of format string")
        directive = _Directive(text, start)
        letter = directive.letter or "\0"
        if letter in "{[(\0":
            raise UsageError(f"error: the format directive `%{letter}' is reserved for future use")
        if letter in _DIRECTIVES or directive.second:
            self._directives.append(directive)
            self._template += directive.gap()
            return directive.end
        if letter in _TIMES:
            self._warn(f"format directive `%{letter}' should be followed by another character")
        elif letter != "%":
            self._warn(f"unrecognized format directive `%{letter}'")
        self._add_text(text[start : directive.end - (letter == "%")])
        return directive.end

    def printer(self, run: "Run", output: "Output") -> "Callable[[Entry], bool]":
        """The action."""

        def made_safe(field: "Field") -> "Field":
            return lambda entry: for_terminal(field(entry), run.locale)

        if self.is_local:
            time.tzset()
        template, write, flushes = bytes(self._template), output.write, self._flushes
        fields = [_field(one, run) for one in self._directives]
        if output.is_terminal:
            pairs = zip(self._directives, fields, strict=True)
            fields = [made_safe(field) if one.letter in _NAMES else field for one, field in pairs]

        def print_entry(entry: "Entry") -> bool:
            write(template % tuple([field(entry) for field in fields]))
            if flushes:
                output.send(b"")
            return True

        return print_entry

    def print_all(self, batch: "Batch", run: "Run", output: "Output") -> None:
        """Print what the action would, if it `suits_batches`: in parts, since a batch may be a whole tree."""
        row_size = len(self._template) + sum([one.rough_size() for one in self._directives])
        for part in batch.runs_of(1 + _FILLED_AT_ONCE // (row_size + 1)):
            output.send(self._filled(part, run, output))

    def _filled(self, batch: "Batch", run: "Run", output: "Output") -> bytes:
        """The text for each entry, made a column at a time."""
        template, paths = bytes(self._template), batch.split()
        columns = []
        for directive in self._directives:
            column = _column(directive, batch, paths, run.start)
            is_masked = output.is_terminal and directive.letter in _NAMES
            columns.append([for_terminal(text, run.locale) for text in column] if is_masked else column)
        rows = zip(*columns, strict=True) if columns else [()] * batch.count
        return b"".join(map(template.__mod__, rows))


def _column(directive: _Directive, batch: "Batch", paths: list[bytes], start: bytes) -> "Iterable[bytes]":
    letter, below = directive.letter, len(os.path.join(start, b""))
    if letter in _STAMP_FIELDS:
        is_time, numbers = letter in _TIMES, stamps.column(batch.stamps, _STAMP_FIELDS[letter])
        return (
            [b"%d.%09d0" % divmod(one, 10**9) for one in numbers] if is_time else map(b"%d".__mod__, numbers)
        )
    columns: dict[str, Callable[[], Iterable[bytes]]] = {
        "p": lambda: paths,
        "P": lambda: [path[below:] for path in paths],
        "H": lambda: [start] * len(paths),
        "f": lambda: [path.rpartition(b"/")[2] for path in paths],
        "h": lambda: [path.rpartition(b"/")[0] for path in paths],
        "d": lambda: [directive.integer(b"%d" % (path.count(b"/", below) + 1)) for path in paths],
        "y": lambda: [_LETTERS.get(kind, b"U") for kind in batch.kinds],
    }
    return columns[letter]()


def _field(directive: _Directive, run: "Run") -> "Field":
    letter = directive.letter
    if letter in _NUMBERS:
        name = _NUMBERS[letter]
        return lambda entry: b"%d" % getattr(entry.status(), name)
    if letter == "B":  # GNU find knows no birth times on Linux, and prints this
        return lambda entry: b"-1.-000000010" if directive.second == b"@" else b""
    if letter in "actACT":
        name = _TIMES[letter.upper()]
        return lambda entry: _time(getattr(entry.status(), name), directive.second, run.locale)
    if letter in "ugFZ":
        return _looked_up(letter, run)
    fields: dict[str, Field] = {
        "p": lambda entry: entry.path,
        "P": lambda entry: entry.path[len(run.start) :].removeprefix(b"/"),
        "H": lambda entry: run.start,
        "f": lambda entry: entry.from_directory if entry.depth else _last_name(entry.path),
        "h": lambda entry: _directory_of(entry.path),
        "l": lambda entry: link_target(entry, run) or b"",
        "y": lambda entry: _LETTERS.get(entry.kind, b"U"),
        "Y": lambda entry: _target_type(entry, run),
        "k": lambda entry: b"%d" % ((entry.status().blocks + 1) // 2),
        "M": lambda entry: stat.filemode(entry.status().mode).encode(),
        "d": lambda entry: directive.integer(b"%d" % entry.depth),
        "m": lambda entry: directive.integer(b"%o" % stat.S_IMODE(entry.status().mode)),
        "S": lambda entry: _sparseness(entry, directive, run.locale),
    }
    return fields[letter]


def _looked_up(letter: str, run: "Run") -> "Field":
    from dejafind.dialects.gnu_find import lookups

    if letter == "Z":
        return lambda entry: lookups.security_context(entry, run) or b""
    if letter == "F":
        types = lookups.file_system_types()
        return lambda entry: types.get(entry.status().device, lookups.UNKNOWN_TYPE)
    names, field = lookups.Names(of_users=letter == "u"), _NUMBERS[letter.upper()]
    return lambda entry: names[number := getattr(entry.status(), field)] or b"%d" % number


def _last_name(path: bytes) -> bytes:
    return os.path.basename(path.rstrip(b"/")) + b"/" * path.endswith(b"/")


def _directory_of(path: bytes) -> bytes:
    stripped = path.rstrip(b"/")
    head, slash, _ = (stripped if len(stripped) > 1 else path).rpartition(b"/")  # GNU find gives "a" for "a/"
    return head if slash else b"."


def link_target(entry: "Entry", run: "Run") -> bytes | None:
    """What a link holds. None for any other file, and after a message if it cannot be read."""
    try:
        return os.readlink(entry.from_directory, dir_fd=entry.directory) if entry.kind == KINDS["l"] else None
    except OSError as error:
        run.report(entry, error.errno or 0)
        return None


def _target_type(entry: "Entry", run: "Run") -> bytes:
    if entry.kind != KINDS["l"]:
        return _LETTERS.get(entry.kind, b"U")
    try:
        return _LETTERS.get(os.stat(entry.from_directory, dir_fd=entry.directory).st_mode >> 12, b"U")
    except (FileNotFoundError, NotADirectoryError):
        return b"N"
    except OSError as error:
        if error.errno == errno.ELOOP:
            return b"L"
        run.warn(f"{run.quote(entry.path)}: {error.strerror}")
        return b"?"


def _sparseness(entry: "Entry", directive: _Directive, locale: "Locale") -> bytes:
    status = entry.status()
    ratio = status.blocks * 512 / status.size if status.size else float("inf") if status.blocks else 1.0
    gap = b"%" + directive.flags + directive.width + directive.precision + b"g"
    return (gap % ratio).replace(b".", locale.decimal_point())


def _time(moment: tuple[int, int], letter: bytes, locale: "Locale") -> bytes:
    """A time by a letter of strftime, or without one as ctime(3) gives it."""
    seconds, fraction = moment[0], b".%09d0" % moment[1]
    if letter == b"@" or (second := locale.format_time(b"%S", seconds)) is None:
        return b"%d%s" % (seconds, fraction if letter in b"@+STX" else b"")
    if not letter:
        clock, _, year = time.ctime(seconds).encode().rpartition(b" ")
        return b"%s%s %04d" % (clock, fraction, int(year))
    template = b"%Y-%m-%d+%T" if letter == b"+" else b"%" + letter
    text = locale.format_time(template, seconds) or b""
    if letter not in b"+STX":
        return text
    # The seconds need not come last in a locale's %X. Changing both their digits shows where they are.
    other = locale.format_time(template, seconds + (11 if int(second) < 11 else -11)) or b""
    end = next((at for at in range(len(text)) if text[at : at + 1] != other[at : at + 1]), 0) + 2
    return text[:end] + fraction + text[end:] if text[end - 2 : end] == second else text
