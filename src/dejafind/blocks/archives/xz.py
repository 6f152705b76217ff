"""xz files, read as `xz -d` reads them. A stream's index, at its end, tells where its blocks start.

`lzma.open` is not used: it takes a damaged later stream for the end of the file, and says nothing.
"""

import lzma
import os
import struct

from dejafind.blocks.archives import lzma as legacy
from dejafind.blocks.archives.points import XZ_BLOCK, BadRestartPoint, Place
from dejafind.blocks.archives.unpacking import DamagedArchive, Unpacking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAGIC = b"\xfd7zXZ\0"
_HEADER_SIZE = _FOOTER_SIZE = 12
_DETAILS = struct.Struct("<3Q")


def unpack_stream(archive: Unpacking) -> "Iterator[bytes | Place]":
    if archive.peek(len(MAGIC)) != MAGIC:
        if archive.offset:
            raise DamagedArchive("a stream is followed by bytes that are neither padding nor another stream")
        yield from legacy.unpack_stream(archive)
        return
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_XZ)
    if archive.finds_places:
        if archive.xz_streams is None:
            archive.xz_streams = _find_streams(archive.file)
        if stream := archive.xz_streams.get(archive.offset):
            details = _DETAILS.pack(archive.offset, *stream)
            block = archive.offset + _HEADER_SIZE
            # The decompressor checks this index against the blocks when it comes to it.
            for size in _block_sizes(archive.file, stream[0]):
                yield from archive.feed(decompressor, end=block)
                if archive.wants_place:
                    yield Place(XZ_BLOCK, 8 * block, details)
                block += size
    yield from archive.feed(decompressor)


def finish_stream(archive: Unpacking, place: Place) -> "Iterator[bytes]":
    """The decompressor gets the stream's header and the remaining blocks, but not the index of them all."""
    if place.kind != XZ_BLOCK or len(place.details) != _DETAILS.size:
        raise BadRestartPoint
    start, index, end = _DETAILS.unpack(place.details)
    if not start < archive.offset < index < end <= os.fstat(archive.file).st_size:
        raise BadRestartPoint
    archive.put_back(os.pread(archive.file, _HEADER_SIZE, start))
    yield from archive.feed(lzma.LZMADecompressor(lzma.FORMAT_XZ), end=index)
    archive.seek(end)


def has_another_stream(archive: Unpacking) -> bool:
    if archive.skip_zeros() % 4:
        raise DamagedArchive("the padding after a stream is not a multiple of four bytes")
    return bool(archive.peek())


def _find_streams(file: int) -> dict[int, tuple[int, int]]:
    """By the offset of each stream, those of its index and its end. They can only be found backwards."""
    streams = {}
    end = os.fstat(file).st_size
    while end > _HEADER_SIZE + _FOOTER_SIZE:
        size = min(end, 4096)
        tail = os.pread(file, size, end - size)
        if padding := size - len(tail.rstrip(b"\0")):
            end -= padding
            continue
        index = end - _FOOTER_SIZE - 4 * (int.from_bytes(tail[-8:-4], "little") + 1)
        if not tail.endswith(b"YZ") or index < _HEADER_SIZE:
            break
        start = index - sum(_block_sizes(file, index)) - _HEADER_SIZE
        streams[start] = index, end
        end = start
    return streams


def _block_sizes(file: int, index: int) -> "Iterator[int]":
    """The size in the file of each block that the index at an offset lists."""
    numbers = _numbers(Unpacking.of_file(file, index + 1))
    for _ in range(next(numbers)):
        size, _text_size = next(numbers), next(numbers)
        yield size + -size % 4


def _numbers(archive: Unpacking) -> "Iterator[int]":
    """Integers of seven bits a byte, the lowest first. A set high bit means that more follow."""
    number = shift = 0
    while True:
        for byte in archive.take(len(archive.peek_some()) or 1):
            number |= (byte & 0x7F) << shift
            shift += 7
            if shift > 63:
                raise DamagedArchive("an index is corrupt")
            if byte < 0x80:
                yield number
                number = shift = 0
