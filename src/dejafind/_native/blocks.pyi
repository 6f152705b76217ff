from _typeshed import ReadableBuffer, WriteableBuffer

def skip_names(names: bytes, at: int, count: int, /) -> int:
    """Where the `count` NUL-ended names that start at `at` end."""

def fill_block(
    into: WriteableBuffer,
    names: bytes,
    at: int,
    count: int,
    block_size: int,
    left_out: tuple[int, int],
    stamps: bytes,
    /,
) -> tuple[bytes, int, int, int, int, int, int]:
    """Read files until a block is full. See native/blocks/read_files.h.

    Returns (parts, count, failures, bytes filled, bytes of names used, descriptor of a large file or -1, and
    whether a path led to another file than that of its stamp, if `stamps` has one for each).
    """

def find_cut(text: ReadableBuffer, cuts: bytes, start: int, stop: int, backwards: bool, /) -> int:
    """The position after the first (or last) byte of text[start:stop] that is one of `cuts`, or 0."""
