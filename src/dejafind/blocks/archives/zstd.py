"""Zstandard files (RFC 8878), read as `zstd -d` reads them. Only a frame can be entered."""

import sys

from dejafind.blocks.archives.points import BadRestartPoint

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdDecompressor
else:
    from backports.zstd import ZstdDecompressor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.blocks.archives.points import Place
    from dejafind.blocks.archives.unpacking import Unpacking


def unpack_stream(archive: "Unpacking") -> "Iterator[bytes]":
    return archive.feed(ZstdDecompressor())


def finish_stream(archive: "Unpacking", place: "Place") -> "Iterator[bytes]":
    raise BadRestartPoint


def has_another_stream(archive: "Unpacking") -> bool:
    return bool(archive.peek())
