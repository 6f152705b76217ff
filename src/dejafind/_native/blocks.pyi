from typing import NamedTuple, type_check_only

from _typeshed import ReadableBuffer, WriteableBuffer

from .match import Matcher

# A `part` of native/blocks/read_files.h is this many 64-bit words, and these are their places.
PART_WORDS: int
PART_START: int
PART_LENGTH: int
PART_NAME: int
PART_ERROR: int
LEFT_OUT: int  # as the error of a part: the file is the `left_out` of fill_block, and was not read

@type_check_only
class FilledBlock(NamedTuple):
    parts: bytes
    files: int
    failures: int
    size: int  # the bytes filled
    names_used: int  # in bytes
    large: int  # the next file, open, if it must be read in pieces; else -1
    stamp_mismatch: bool  # a path led to another file than that of its stamp
    emptied: int  # the bytes of the files that the prefilter ruled out
    probed_in_vain: int  # the bytes that it passed over in files that it then could not rule out

def skip_names(names: bytes, at: int, count: int, /) -> int:
    """Where the `count` NUL-ended names that start at `at` end."""

def fill_block(
    cwd: int,
    into: WriteableBuffer,
    names: bytes,
    at: int,
    count: int,
    block_size: int,
    left_out: tuple[int, int],
    stamps: bytes,
    ranges: bytes = ...,
    place: int = ...,
    ranges_suffice: bool = ...,
    prefilter: Matcher | None = ...,
    were_regular: bool = ...,
    nul_ends_file: bool = ...,
    heeds_nuls: bool = ...,
    most_probed: int = ...,
    /,
) -> FilledBlock:
    """Read files until a block is full. `stamps` is checked only if it has one for each file."""

def find_cut(text: ReadableBuffer, cuts: bytes, start: int, stop: int, backwards: bool, /) -> int:
    """The position after the first (or last) byte of text[start:stop] that is one of `cuts`, or 0."""
