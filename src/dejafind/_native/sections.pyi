from typing import Final

from _typeshed import ReadableBuffer

# See native/index/section.h. `rows` is a log's table of sections. A set of pieces has 64 bits for each.
MOST_SECTION_PIECES: Final[int]
SECTION_ROW_SIZE: Final[int]

def build_section(text: ReadableBuffer, piece_bytes: int, filter_bytes: int, shares: bytes, /) -> bytes:
    """The section for some whole lines. `shares` has a byte for each kind of gram."""

def narrow_sections(
    pool: ReadableBuffer, rows: ReadableBuffer, candidates: bytes, literals: tuple[bytes, ...], /
) -> tuple[bytes, bool]:
    """Of a set of pieces, those that may hold one of the literals; and whether damage was met."""

def pieces_of_sections(
    pool: ReadableBuffer, rows: ReadableBuffer, pieces: bytes, /
) -> tuple[bytes, bytes] | None:
    """The edges of all pieces, and a 1 for each piece that is in the set. None if a section is damaged.

    An edge is two 64-bit words: an offset in the text, and the lines before it.
    """

def has_no_writer(descriptor: int, takes_lease: bool, /) -> bool:
    """Whether no process is seen to have an open file open for writing. See native/index/build.h."""

def stamps_of_files(directory: int, paths: bytes, /) -> bytes:
    """The stamp of each path, following links; zeros for what is no regular file, or is encrypted."""

def release_pages(view: memoryview, /) -> None:
    """Take a part of a shared mapping of a file out of this process's memory. It can still be read."""
