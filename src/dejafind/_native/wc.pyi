from _typeshed import ReadableBuffer

def count_text(counts: tuple[int, ...], text: ReadableBuffer, rules: int, /) -> tuple[int, ...]:
    """Add `text` to the seven words of a `text_counts`. See native/scan/count.h."""

def count_parts(data: ReadableBuffer, parts: bytes, rules: int, /) -> bytes:
    """A row for each file of a block. See native/scan/count_rows.h."""

def size_files(names: bytes, at: int, /) -> tuple[bytes, int]:
    """Rows for the NUL-ended names from byte `at` up to one that must be read, and where that one starts."""

def format_counts(rows: bytes, names: bytes, shown: int, width: int, /) -> bytes:
    """wc's line for each row. `shown` has a bit for each column to print."""

def sum_column(rows: bytes, column: int, /) -> tuple[int, int]:
    """The high and the low 64 bits of the sum: sparse files can add up to more than fits in one."""
