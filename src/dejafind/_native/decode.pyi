# native/scan/decode.h describes a pair table.
PAIR_ENTRY: int
PAIR_TAKES: int
PAIR_ROW: int

def decode_pairs(text: bytes | memoryview, table: bytes, /) -> tuple[bytes, int]:
    """The UTF-8 of the text up to the first pair that the table lacks, and how much of the text that was."""

def decode_utf16_lines(
    text: bytes | memoryview, is_big_endian: bool, terminator: int, /
) -> tuple[bytes, int, int]:
    """The UTF-8 of the whole lines after the first terminator, and where they start and end in the text."""
