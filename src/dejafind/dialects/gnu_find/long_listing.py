"""The lines of -ls."""

import os
import stat
import time

from dejafind.dialects.gnu_find.formats import link_target
from dejafind.dialects.gnu_find.lookups import Names
from dejafind.dialects.gnu_find.options import SECOND

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind._native import Entry
    from dejafind.dialects.gnu_find.running import Output, Run

_PLAIN = bytes([byte for byte in range(0x21, 0x7F) if byte not in b'"\\'])
_ESCAPES = dict(zip(b'\\\n\b\r\t\f "', b'\\nbrtf "', strict=True))
# In seconds. A time between these two, around the present, is shown with its hour and without its year.
_RECENT_SINCE, _RECENT_UNTIL = -180 * 86400, 3600
_FIRST_WIDTHS = {
    "inode": 9,
    "blocks": 6,
    "links": 3,
    "user": 8,
    "group": 8,
    "major": 3,
    "minor": 3,
    "size": 8,
}


class LongListing:
    """Each column grows to fit what it has held so far."""

    def __init__(self, run: "Run", output: "Output") -> None:
        time.tzset()
        self._run = run
        self._output = output
        self._now = run.options.began // SECOND
        self._users, self._groups = Names(of_users=True), Names(of_users=False)
        self._widths = run.column_widths  # all the listings of a run share them
        self._widths.update(_FIRST_WIDTHS)

    def print(self, entry: "Entry") -> bool:
        """The action."""
        status, number = entry.status(), self._number
        blocks = status.blocks if self._run.options.is_posix else (status.blocks + 1) // 2
        if stat.S_ISCHR(status.mode) or stat.S_ISBLK(status.mode):
            size = (
                number("major", os.major(status.special)) + b", " + number("minor", os.minor(status.special))
            )
        else:
            size = number("size", status.size)
        columns = [
            number("inode", status.inode),
            number("blocks", blocks),
            stat.filemode(status.mode).encode(),
            number("links", status.links),
            self._user(status.user),
            self._padded("group", self._groups[status.group] or b"%d" % status.group),
            size,
            self._date(status.mtime[0]),
            _escaped(entry.path),
        ]
        if (target := link_target(entry, self._run)) is not None:
            columns += b"->", _escaped(target)
        return self._output.write(b" ".join(columns) + b"\n")

    def _number(self, column: str, value: int) -> bytes:
        text = b"%*d" % (self._widths[column], value)
        self._widths[column] = len(text)
        return text

    def _padded(self, column: str, name: bytes) -> bytes:
        self._widths[column] = max(self._widths[column], len(name.decode("utf-8", "replace")))
        return name.ljust(self._widths[column])

    def _user(self, number: int) -> bytes:
        if name := self._users[number]:
            return self._padded("user", name)
        text = b"%-8d" % number  # GNU find pads an id no further, and counts the space after it
        self._widths["user"] = max(self._widths["user"], len(text) + 1)
        return text

    def _date(self, seconds: int) -> bytes:
        is_recent = _RECENT_SINCE <= seconds - self._now <= _RECENT_UNTIL
        text = self._run.locale.format_time(b"%b %e %H:%M" if is_recent else b"%b %e  %Y", seconds)
        return text or b"%12d" % seconds


def _escaped(name: bytes) -> bytes:
    if not name.translate(None, _PLAIN):
        return name
    return b"".join(
        [
            b"%c" % byte
            if byte in _PLAIN
            else b"\\%c" % _ESCAPES[byte]
            if byte in _ESCAPES
            else b"\\%03o" % byte
            for byte in name
        ]
    )
