"""The counts that the index holds of each file, as wc's rows."""

from dejafind import _native
from dejafind.contents.segments import COUNTS_SIZE, IS_COUNTED, ContentIndex, as_bytes, as_set, kind_table
from dejafind.query import stamps
from dejafind.scan import wc

_NONZERO = b"\0" + b"\1" * 255


def hold_for_any_text(rules: int) -> bool:
    """Whether stored counts do under some rules of counting. Otherwise they hold only for ASCII."""
    by_locale = rules & (wc.COUNT_WORDS | wc.COUNT_CHARS)
    return not by_locale or rules & (wc.COUNT_UTF8 | wc.COUNT_POSIX) == wc.COUNT_UTF8


class KnownCounts:
    """The stored counts that hold under some rules of counting.

    They were made by the rules of a UTF-8 locale. Under others, only those of ASCII files are used.
    """

    def __init__(self, index: ContentIndex, rules: int) -> None:
        self._index = index
        rows = memoryview(bytearray(index.files * wc.ROW_SIZE)).cast("Q")
        usable = bytearray(index.kinds.translate(kind_table(lambda kind: bool(kind & IS_COUNTED))))
        width = len(wc.COLUMNS)
        for head in index.heads:
            start, end = head.first_file, head.first_file + head.files
            counts = index.store.read(head.segment.counts)
            if counts is None or len(counts) != head.files * COUNTS_SIZE or not head.files:
                usable[start:end] = bytes(head.files)
                continue
            for at, column in enumerate((wc.LINES, wc.WORDS, wc.CHARS)):
                rows[start * width + column : end * width : width] = counts.cast("Q")[at :: COUNTS_SIZE // 8]
            rows[start * width + wc.BYTES : end * width : width] = stamps.column(head.stamps, stamps.SIZE)
        self._rows = rows.tobytes()
        self._usable = bytes(usable)
        if not hold_for_any_text(rules):
            self._usable = as_bytes(as_set(usable) & ~self._not_ascii(), index.files)

    def _not_ascii(self) -> int:
        """The files with fewer characters than bytes."""
        differing = 0
        for byte in range(8):
            chars, size = (self._rows[8 * column + byte :: wc.ROW_SIZE] for column in (wc.CHARS, wc.BYTES))
            differing |= as_set(chars) ^ as_set(size)
        return as_set(as_bytes(differing, self._index.files).translate(_NONZERO))

    def look_up(self, numbers: bytes) -> tuple[bytearray, bytes]:
        """A row for each file, and a 1 for each whose row is not known."""
        known = _native.gather(self._usable, numbers, 1)
        return bytearray(_native.gather(self._rows, numbers, wc.ROW_SIZE)), known.translate(
            b"\1" + bytes(255)
        )
