"""Prints counts in GNU wc's layout, and its messages between them."""

import os
import stat

from dejafind import _native
from dejafind.errors import DejaError
from dejafind.scan.wc import BYTES, COLUMNS, ROW_SIZE, add_rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.context import Context
    from dejafind.query.wc import WcQuery
    from dejafind.scan.wc import Counted

WIDTH_FOR_UNKNOWN_SIZE = 7


def width_for_names(names: "Sequence[bytes]", columns: "Sequence[int]", ctx: "Context") -> int:
    """A column's width before any file is read: enough for the total of their sizes."""
    if len(names) == len(columns) == 1:
        return 1
    if b"-" not in names and (survey := ctx.cwd.survey(tuple(names))).are_all_files:
        return len(str(survey.size))
    total, least = 0, 1
    for name in names:
        try:
            status = os.fstat(ctx.stdin) if name == b"-" else ctx.cwd.stat(name)
        except OSError:
            from dejafind.blocks.urls import is_url

            least = WIDTH_FOR_UNKNOWN_SIZE if is_url(name, ctx.cwd) else least
            continue
        if stat.S_ISREG(status.st_mode):
            total += status.st_size
        else:
            least = WIDTH_FOR_UNKNOWN_SIZE
    return max(least, len(str(total)))


def width_for_counts(results: "Sequence[Counted]", files: int, columns: "Sequence[int]") -> int:
    """A column's width once all files are counted: enough for the total of their bytes."""
    totals = [0] * len(COLUMNS)
    for counted in results:
        add_rows(totals, counted.rows, [BYTES])
    return 1 if files == len(columns) == 1 else len(str(totals[BYTES]))


class WcPrinter:
    """Prints the rows of one command. `total` is a choice of --total, and `status` is 1 after any error."""

    def __init__(self, query: "WcQuery", total: str, width: int, ctx: "Context") -> None:
        self.status = 0
        self._ctx = ctx
        self._columns = query.columns
        self._shown = sum(1 << column for column in query.columns)
        self._utf8 = query.utf8
        self._total = total
        self._only_total = total == "only"
        self._width = 1 if self._only_total else width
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

    def print_total(self, files: int) -> None:
        """Print the total, if it is wanted after this many files."""
        if self._total == "never" or (self._total == "auto" and files < 2):
            return
        cells = [b"%*d" % (self._width, self._totals[column]) for column in self._columns]
        self._write(b" ".join(cells) + (b"\n" if self._only_total else b" total\n"))

    def fail(self, message: object) -> None:
        """Report an error, and go on."""
        self._ctx.warn(message)
        self.status = 1

    def quote(self, name: bytes) -> str:
        """A name as it is shown in a message."""
        return quoted(name, utf8=self._utf8)

    def _print_rows(self, rows: bytes, names: bytes) -> None:
        if self._only_total:
            return
        if b"\n" in names:
            names = b"\0".join(
                os.fsencode(self.quote(name)) if b"\n" in name else name for name in names.split(b"\0")
            )
        self._write(_native.format_counts(rows, names, self._shown, self._width))

    def _write(self, text: bytes) -> None:
        try:
            self._ctx.out.write(text)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise DejaError(f"write error: {error.strerror}") from None


def quoted(name: bytes, *, utf8: bool, always: bool = False) -> str:
    """As wc_quoting.quote, which is imported only now since it loads the Unicode tables."""
    from dejafind.output.wc_quoting import quote

    return os.fsdecode(quote(name, utf8=utf8, always=always))
