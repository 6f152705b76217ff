"""Prints counts in GNU wc's layout, and its messages between them."""

import os
import stat
import sys

from dejafind import _native
from dejafind.cli import console
from dejafind.engine.inputs import is_url
from dejafind.errors import DejaError
from dejafind.scan.wc import COLUMNS, COUNT_UTF8, ROW_SIZE, add_rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.engine.wc import Counted, Counting

STANDARD_INPUT = 0 if sys.stdin else -1  # if it was closed, 0 is some other file by now
_WIDTH_FOR_UNKNOWN_SIZE = 7


def column_width(names: "Sequence[bytes]", counting: "Counting") -> int:
    """Wide enough for the files' total size, since that is all that is known before they are read."""
    if len(names) == len(counting.columns) == 1:
        return 1
    total, least = 0, 1
    for name in names:
        try:
            status = os.stat(STANDARD_INPUT if name == b"-" else name)
        except OSError:
            least = _WIDTH_FOR_UNKNOWN_SIZE if is_url(name) else least
            continue
        if stat.S_ISREG(status.st_mode):
            total += status.st_size
        else:
            least = _WIDTH_FOR_UNKNOWN_SIZE
    return max(least, len(str(total)))


class Printer:
    def __init__(self, counting: "Counting", width: int, *, only_total: bool = False) -> None:
        self.status = 0
        self._columns = counting.columns
        self._shown = sum(1 << column for column in counting.columns)
        self._utf8 = bool(counting.rules & COUNT_UTF8)
        self._width = 1 if only_total else width
        self._only_total = only_total
        self._totals = [0] * len(COLUMNS)

    def print(self, counted: "Counted") -> None:
        """Print a batch. The name b"" is standard input when no operand names it."""
        add_rows(self._totals, counted.rows, self._columns)
        if not counted.errors:
            self._print_rows(counted.rows, counted.names)
            return
        names, start = counted.names.split(b"\0"), 0
        for row, error in sorted(counted.errors.items()):
            end = row if row in counted.unopened else row + 1
            self._print_rows(counted.rows[start * ROW_SIZE : end * ROW_SIZE], b"\0".join(names[start:end]))
            reason = error.strerror if isinstance(error, OSError) else None
            self.fail(f"{self.quote(names[row] or b'standard input')}: {reason}" if reason else error)
            start = row + 1
        self._print_rows(counted.rows[start * ROW_SIZE :], b"\0".join(names[start:]))

    def print_total(self) -> None:
        cells = [b"%*d" % (self._width, self._totals[column]) for column in self._columns]
        _write(b" ".join(cells) + (b"\n" if self._only_total else b" total\n"))

    def fail(self, message: object) -> None:
        console.warn(message)
        self.status = 1

    def quote(self, name: bytes) -> str:
        return quoted(name, utf8=self._utf8)

    def _print_rows(self, rows: bytes, names: bytes) -> None:
        if self._only_total:
            return
        if b"\n" in names:
            names = b"\0".join(
                os.fsencode(self.quote(name)) if b"\n" in name else name for name in names.split(b"\0")
            )
        _write(_native.format_counts(rows, names, self._shown, self._width))


def quoted(name: bytes, *, utf8: bool, always: bool = False) -> str:
    from dejafind.output.wc_quoting import quote

    return os.fsdecode(quote(name, utf8=utf8, always=always))


def _write(text: bytes) -> None:
    try:
        console.write(text)
    except BrokenPipeError:  # GNU wc is ended by the signal, and scripts see that in its status
        import signal

        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
        raise
    except OSError as error:
        raise DejaError(f"write error: {error.strerror}") from None
