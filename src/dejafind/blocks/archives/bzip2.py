"""bzip2 files, read as `bzip2 -d` reads them.

Each block, and the end of a stream, starts with a marker of 48 bits that may lie at any bit. The same bits
can occur inside a block. But a decompressor gives no text of a block until it has all of it, so a marker is
real if the bytes up to it bring text.

`bz2.open` is not used: it takes a damaged later stream for the end of the file, and says nothing.
"""

import bz2
import os

from dejafind.blocks.archives.points import BZIP2_BLOCK, BadRestartPoint, Place
from dejafind.blocks.archives.unpacking import CutShort, Unpacking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_HEADERS = [b"BZh%d" % level for level in range(1, 10)]  # the last allows blocks of any size
_BLOCK_MARKER, _END_MARKER = 0x314159265359, 0x177245385090
_MARKER_BITS, _CRC_BITS = 48, 32
_WRITE_SIZE = 5000  # bzip2's
_SCAN_SIZE = 1 << 17


def unpack_stream(archive: Unpacking) -> "Iterator[bytes | Place]":
    decompressor = bz2.BZ2Decompressor()
    for bit, marker in _markers(archive.file, 8 * archive.offset) if archive.finds_places else ():
        size_before = archive.text_size
        yield from archive.feed(decompressor, end=(bit + 7) // 8)
        is_real = archive.text_size > size_before
        if decompressor.eof:
            return
        if is_real and marker == _BLOCK_MARKER and archive.wants_place:
            yield Place(BZIP2_BLOCK, bit)
    yield from archive.feed(decompressor, _WRITE_SIZE)


def finish_stream(archive: Unpacking, place: Place) -> "Iterator[bytes]":
    """The decompressor gets a header and the remaining blocks, but not the checksum of them all."""
    if place.kind != BZIP2_BLOCK:
        raise BadRestartPoint
    file, shift = archive.file, place.bit % 8

    def read_shifted(size: int, offset: int) -> bytes:
        data = os.pread(file, size + 1, offset)
        return (int.from_bytes(data) << shift).to_bytes(len(data) + 1)[1:-1]

    shifted = Unpacking(read_shifted, archive.offset)
    shifted.put_back(_HEADERS[-1])
    decompressor = bz2.BZ2Decompressor()
    for bit, marker in _markers(file, place.bit):
        size_before = shifted.text_size
        yield from shifted.feed(decompressor, end=(bit - shift + 7) // 8)
        if shifted.text_size > size_before and marker == _END_MARKER:
            archive.seek((bit + _MARKER_BITS + _CRC_BITS + 7) // 8)
            return
    raise CutShort


def has_another_stream(archive: Unpacking) -> bool:
    """bzip2 ignores whatever follows a stream, unless it starts like another."""
    start = archive.peek(4)
    return bool(start) and any(header.startswith(start) for header in _HEADERS)


def _markers(file: int, first_bit: int) -> "Iterator[tuple[int, int]]":
    """Each bit from `first_bit` on where the file has what may be a marker, with that marker."""
    offset = first_bit // 8
    while data := os.pread(file, _SCAN_SIZE + 6, offset):
        found = []
        for marker in (_BLOCK_MARKER, _END_MARKER):
            for shift in range(8):
                # Of the seven bytes that a marker may touch, it always fills the middle five.
                middle = (marker << 8 - shift).to_bytes(7)[1:6]
                at = 0
                while 0 < (at := data.find(middle, at + 1)) <= _SCAN_SIZE:
                    if int.from_bytes(data[at - 1 : at + 6]) >> 8 - shift & (1 << _MARKER_BITS) - 1 == marker:
                        found.append((8 * (offset + at - 1) + shift, marker))
        yield from sorted(item for item in found if item[0] >= first_bit)
        offset += _SCAN_SIZE
