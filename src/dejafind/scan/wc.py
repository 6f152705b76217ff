"""The wc task: counts the files of a block, or one piece of a large file, on any thread.

A piece may start inside a word, a character or a line. It is counted as if it were a whole text, and only
its head is counted again when its turn comes, with the true text before it.
"""

from dejafind import _native
from dejafind._native import (
    BYTES,
    CHARS,
    COUNT_CHARS,
    COUNT_POSIX,
    COUNT_UTF8,
    COUNT_WIDTH,
    COUNT_WORDS,
    LINES,
    ROW_SIZE,
    WIDTH,
    WORDS,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol, TypeAlias

    from _typeshed import ReadableBuffer

    from dejafind.blocks.block import Block

    Running: TypeAlias = tuple[int, ...]  # the counts so far, with the fields of _native.TextCounts

    class Kernels(Protocol):
        """What counts: `_native`, or a device."""

        def count_text(self, counts: Running, text: ReadableBuffer, rules: int, /) -> Running: ...
        def count_parts(self, data: ReadableBuffer, parts: bytes, rules: int, /) -> bytes: ...


# Of the kernel's names, those that other packages need.
__all__ = [
    "BYTES",
    "CHARS",
    "COUNT_CHARS",
    "COUNT_POSIX",
    "COUNT_UTF8",
    "COUNT_WIDTH",
    "COUNT_WORDS",
    "LINES",
    "ROW_SIZE",
    "WIDTH",
    "WORDS",
]

COLUMNS = range(_native.ROW_COLUMNS)  # of a row, which is a file's counts as 64-bit words
NOTHING: "Running" = (0,) * len(_native.TextCounts.__match_args__)


class Counting:
    """Which columns of a row are wanted, and by which locale's rules. Other columns may hold anything."""

    kernels: "Kernels" = _native

    def __init__(self, columns: "Sequence[int]", *, utf8: bool, posix: bool = False) -> None:
        self.columns = sorted(set(columns))
        self.rules = (
            (WORDS in columns) * COUNT_WORDS
            | (CHARS in columns) * COUNT_CHARS
            | (WIDTH in columns) * COUNT_WIDTH
            | utf8 * COUNT_UTF8
            | posix * COUNT_POSIX
        )
        # Whether a file's size gives every wanted column, so that it need not be read.
        self.by_size = all(column == BYTES or (column == CHARS and not utf8) for column in columns)


class Counted:
    """The counts of some files, in order."""

    __slots__ = ("errors", "names", "rows", "unopened")

    def __init__(self, names: bytes, rows: bytes) -> None:
        self.names = names  # each ends with NUL
        self.rows = rows  # one for each name
        self.errors: dict[int, Exception] = {}  # by row, which holds what was counted before the error
        self.unopened: set[int] = set()  # those of the errors that came before any reading


class CountedPiece:
    """The counts of one piece as if it stood alone, and the head that the text before it may change."""

    __slots__ = ("alone", "head")

    def __init__(self, data: memoryview, rules: int, kernels: "Kernels" = _native) -> None:
        end = min(_native.COUNT_CONTEXT, len(data))
        if rules & COUNT_WIDTH:
            end = _native.find_cut(data, b"\n\r\f", end, len(data), False) or len(data)
        self.head = bytes(data[:end])
        self.alone = kernels.count_text(NOTHING, data, rules) if end < len(data) else None

    def added_to(self, before: "Running", rules: int) -> "Running":
        """The counts of all the text so far, given those of the text before this piece."""
        joined = _native.count_text(before, self.head, rules)
        if (alone := self.alone) is None:
            return joined
        head = _native.count_text(NOTHING, self.head, rules)
        sums = [joined[column] + alone[column] - head[column] for column in (LINES, WORDS, CHARS, BYTES)]
        return (*sums, max(joined[WIDTH], alone[WIDTH]), *alone[WIDTH + 1 :])


def scan(block: "Block", rules: int, kernels: "Kernels") -> bytes | CountedPiece:
    """The rows of a block of whole files, or else the piece."""
    if block.source:
        return CountedPiece(block.data, rules, kernels)
    return kernels.count_parts(block.data, block.parts, rules)


def weigh(result: bytes | CountedPiece) -> int:
    """How many bytes a result of `scan` holds."""
    return len(result.head if isinstance(result, CountedPiece) else result)


def pack(counts: "Sequence[int]") -> bytes:
    """The row for one file's counts."""
    row = memoryview(bytearray(ROW_SIZE)).cast("Q")
    for column in COLUMNS:
        row[column] = counts[column]
    return row.tobytes()


def add_rows(totals: list[int], rows: bytes, columns: "Sequence[int]" = COLUMNS) -> None:
    """Add rows to `totals`, in which the width is the greatest and not a sum."""
    for column in columns:
        if column == WIDTH:
            totals[WIDTH] = max([totals[WIDTH], *memoryview(rows).cast("Q")[WIDTH :: len(COLUMNS)]])
        else:
            high, low = _native.sum_column(rows, column)
            totals[column] += (high << 64) + low
