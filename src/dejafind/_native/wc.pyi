from typing import NamedTuple, final

from _typeshed import ReadableBuffer

# native/scan/count.h explains the rules, and `text_counts`.
COUNT_WORDS: int
COUNT_CHARS: int
COUNT_WIDTH: int
COUNT_UTF8: int
COUNT_POSIX: int
COUNT_CONTEXT: int

# A row is a file's counts as 64-bit words. These are their places, in a TextCounts too.
LINES: int
WORDS: int
CHARS: int
BYTES: int
WIDTH: int
ROW_COLUMNS: int
ROW_SIZE: int

@final
class TextCounts(NamedTuple):
    lines: int
    words: int
    chars: int
    bytes: int
    width: int
    column: int
    tail: int

def count_text(counts: tuple[int, ...], text: ReadableBuffer, rules: int, /) -> TextCounts:
    """Add `text` to `counts`, which has the fields of a TextCounts."""

def count_parts(data: ReadableBuffer, parts: bytes, rules: int, /) -> bytes:
    """A row for each file of a block. See native/scan/count_rows.h."""

def size_files(cwd: int, names: bytes, at: int, /) -> tuple[bytes, int]:
    """Rows for the NUL-ended names from byte `at` up to one that must be read, and where that one starts."""

def format_counts(rows: bytes, names: bytes, shown: int, width: int, /) -> bytes:
    """wc's line for each row. `shown` has a bit for each column to print."""

def sum_column(rows: bytes, column: int, /) -> tuple[int, int]:
    """The high and the low 64 bits of the sum: sparse files can add up to more than fits in one."""
