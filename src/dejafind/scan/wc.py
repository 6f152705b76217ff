"""The wc task: counts the files of a block, or one piece of a large file, on any thread.

A piece may start inside a word, a character or a line. It is counted as if it were a whole text, and only
its head is counted again when its turn comes, with the true text before it.
"""

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol, TypeAlias

    from _typeshed import ReadableBuffer

    from dejafind.blocks.block import Block

    Running: TypeAlias = tuple[int, ...]  # a row's columns, then what count_text carries on

    class Kernels(Protocol):
        """What counts: `_native`, or a device."""

        def count_text(self, counts: Running, text: ReadableBuffer, rules: int, /) -> Running: ...
        def count_parts(self, data: ReadableBuffer, parts: bytes, rules: int, /) -> bytes: ...


# Rules: what to count beside lines and bytes, and how. As in native/scan/count.h.
COUNT_WORDS, COUNT_CHARS, COUNT_WIDTH, COUNT_UTF8, COUNT_POSIX = 1, 2, 4, 8, 16

# A row is a file's counts, as 64-bit words in this order.
LINES, WORDS, CHARS, BYTES, WIDTH = COLUMNS = range(5)
ROW_SIZE = 8 * len(COLUMNS)

NOTHING: "Running" = (0,) * 7
_CONTEXT = 8  # nothing but a line's width depends on text further back than this


class Piece:
    __slots__ = ("alone", "head")

    def __init__(self, data: memoryview, rules: int, kernels: "Kernels" = _native) -> None:
        end = min(_CONTEXT, len(data))
        if rules & COUNT_WIDTH:
            end = _native.find_cut(data, b"\n\r\f", end, len(data), False) or len(data)
        self.head = bytes(data[:end])
        self.alone = kernels.count_text(NOTHING, data, rules) if end < len(data) else None

    def added_to(self, before: "Running", rules: int) -> "Running":
        joined = _native.count_text(before, self.head, rules)
        if (alone := self.alone) is None:
            return joined
        head = _native.count_text(NOTHING, self.head, rules)
        sums = [joined[column] + alone[column] - head[column] for column in (LINES, WORDS, CHARS, BYTES)]
        return (*sums, max(joined[WIDTH], alone[WIDTH]), *alone[WIDTH + 1 :])


def scan(block: "Block", rules: int, kernels: "Kernels") -> bytes | Piece:
    """The rows of a block of whole files, or else the piece."""
    if block.source:
        return Piece(block.data, rules, kernels)
    return kernels.count_parts(block.data, block.parts, rules)


def weigh(result: bytes | Piece) -> int:
    return len(result.head if isinstance(result, Piece) else result)


def pack(counts: "Sequence[int]") -> bytes:
    row = memoryview(bytearray(ROW_SIZE)).cast("Q")
    for column in COLUMNS:
        row[column] = counts[column]
    return row.tobytes()


def add_rows(totals: list[int], rows: bytes, columns: "Sequence[int]" = COLUMNS) -> None:
    for column in columns:
        if column == WIDTH:
            totals[WIDTH] = max([totals[WIDTH], *memoryview(rows).cast("Q")[WIDTH :: len(COLUMNS)]])
        else:
            high, low = _native.sum_column(rows, column)
            totals[column] += (high << 64) + low
