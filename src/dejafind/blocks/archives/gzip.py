"""gzip files (RFC 1952), read as `gzip -d` reads them.

ISA-L inflates twice as fast as zlib, but cannot tell where a deflate block starts. So zlib makes the one pass
that finds restart points, and ISA-L does all else.
"""

import zlib

from isal import igzip_lib

from dejafind.blocks.archives.points import DEFLATE_BLOCK, BadRestartPoint, Place
from dejafind.blocks.archives.unpacking import CutShort, DamagedArchive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.blocks.archives.unpacking import Unpacking

MAGIC = b"\x1f\x8b"
_DEFLATE = 8
_HAS_CRC, _HAS_EXTRA, _HAS_NAME, _HAS_COMMENT, _RESERVED = 2, 4, 8, 16, 0xE0
_WINDOW_SIZE = 1 << 15  # gzip writes a window at a time
_TRAILER_SIZE = 8

# Deflate blocks that hold no text, as fields of (value, bits). See RFC 1951, 3.2.6 and 3.2.7.
_EMPTY_BLOCK_OF_10_BITS = [(0, 1), (1, 2), (0, 7)]
_EMPTY_BLOCK_OF_95_BITS = [
    *[(0, 1), (2, 2), (0, 5), (1, 5), (15, 4)],  # dynamic, with 257 + 2 code lengths, themselves in 19 codes
    *[(int(place in (2, 17)), 3) for place in range(19)],  # a 0 bit is a length of 1, and a 1 is a run of 0s
    *[(0, 1), (1, 1), (138 - 11, 7), (1, 1), (117 - 11, 7), (0, 1)],  # codes for NUL and for the block's end
    *[(0, 1), (0, 1)],  # codes for two distances
    (1, 1),  # the block's end
]


def unpack_stream(archive: "Unpacking") -> "Iterator[bytes | Place]":
    _skip_header(archive)
    start = archive.text_size
    try:
        if archive.finds_places:
            from dejafind.system.libz import BlockInflater

            by_blocks = BlockInflater()
            origin = 8 * archive.offset
            for text in archive.feed(by_blocks):
                yield text
                if archive.wants_place and (bit := by_blocks.next_block_bit()) is not None:
                    yield Place(DEFLATE_BLOCK, origin + bit, zlib.compress(by_blocks.window(), 1))
            crc = by_blocks.crc
        else:
            inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)
            yield from archive.feed(inflater, _WINDOW_SIZE)
            crc = inflater.crc
    except CutShort:
        archive.unwritten = 0  # gzip writes all that it has when its input ends
        raise
    size = (archive.text_size - start) & 0xFFFFFFFF
    if archive.take(_TRAILER_SIZE) != crc.to_bytes(4, "little") + size.to_bytes(4, "little"):
        raise DamagedArchive("the text does not match its checksum or its length")


def finish_stream(archive: "Unpacking", place: Place) -> "Iterator[bytes]":
    try:
        window = zlib.decompressobj().decompress(place.details, _WINDOW_SIZE)
    except zlib.error:
        raise BadRestartPoint from None
    if place.kind != DEFLATE_BLOCK:
        raise BadRestartPoint
    archive.put_back(_with_lead_in(archive.take(1)[0], place.bit % 8))
    yield from archive.feed(igzip_lib.IgzipDecompressor(zdict=window))
    archive.take(_TRAILER_SIZE)


def has_another_stream(archive: "Unpacking") -> bool:
    """Zeros may end the file, but nothing may follow them."""
    if archive.skip_zeros() and archive.peek():
        raise DamagedArchive("there are more bytes after the padding")
    return bool(archive.peek())


def _skip_header(archive: "Unpacking") -> None:
    if not MAGIC.startswith(archive.peek(2)):
        raise DamagedArchive("a member is followed by other bytes" if archive.offset else "not a gzip file")
    header = archive.take(10)
    flags = header[3]
    if header[2] != _DEFLATE or flags & _RESERVED:
        raise DamagedArchive("a header has an unknown method or flag")
    if flags & _HAS_EXTRA:
        header += archive.take(2)
        header += archive.take(int.from_bytes(header[-2:], "little"))
    crc = zlib.crc32(header)
    for flag in (_HAS_NAME, _HAS_COMMENT):
        part = b""
        while flags & flag and not part.endswith(b"\0"):
            ahead = archive.peek_some()
            part = archive.take(ahead.find(0) + 1 or len(ahead) or 1)
            crc = zlib.crc32(part, crc)
    if flags & _HAS_CRC and int.from_bytes(archive.take(2), "little") != crc & 0xFFFF:
        raise DamagedArchive("a header does not match its checksum")


def _with_lead_in(byte: int, skipped: int) -> bytes:
    """A byte whose lowest bits are replaced by empty blocks, since an inflater can only start at a byte.

    To shift the data instead would misalign its stored blocks.
    """
    fields = _EMPTY_BLOCK_OF_95_BITS * (skipped % 2)
    while sum(bits for _, bits in fields) % 8 != skipped:
        fields += _EMPTY_BLOCK_OF_10_BITS
    number = size = 0
    for value, bits in [*fields, (byte >> skipped, 8 - skipped)]:
        number |= value << size
        size += bits
    return number.to_bytes(size // 8, "little")
