"""Zstandard files (RFC 8878), read as `zstd -d` reads them. Only a frame can be entered."""

import sys

from dejafind.blocks.archives.points import BadRestartPoint
from dejafind.blocks.archives.unpacking import CutShort, DamagedArchive

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdDecompressor
else:
    from backports.zstd import ZstdDecompressor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.blocks.archives.points import Place
    from dejafind.blocks.archives.unpacking import Unpacking

_BUFFER_SIZE = 1 << 17  # zstd's, for input and for text


def unpack_stream(archive: "Unpacking") -> "Iterator[bytes]":
    """zstd writes a block once it has passed the next one or the checksum, or has to read more."""
    start, last_read = archive.text_size, 0
    try:
        for text in archive.feed(ZstdDecompressor()):
            archive.unwritten = (archive.text_size - start - 1) % _BUFFER_SIZE + 1
            last_read = archive.fed_from // _BUFFER_SIZE
            yield text
    except DamagedArchive as error:
        if isinstance(error, CutShort) or archive.fed_from // _BUFFER_SIZE > last_read:
            archive.unwritten = 0
        raise


def finish_stream(archive: "Unpacking", place: "Place") -> "Iterator[bytes]":
    raise BadRestartPoint


def has_another_stream(archive: "Unpacking") -> bool:
    return bool(archive.peek())
