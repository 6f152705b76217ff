"""The .lzma format, which came before xz: one stream, with nothing after it."""

import lzma

from dejafind.blocks.archives.points import BadRestartPoint
from dejafind.blocks.archives.unpacking import DamagedArchive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.blocks.archives.points import Place
    from dejafind.blocks.archives.unpacking import Unpacking


def unpack_stream(archive: "Unpacking") -> "Iterator[bytes]":
    if archive.peek() == b"\xfd":
        raise DamagedArchive("not an lzma file")
    # FORMAT_AUTO tests the header as the program does, and FORMAT_ALONE would take almost any bytes.
    yield from archive.feed(lzma.LZMADecompressor(lzma.FORMAT_AUTO))
    if archive.peek():
        raise DamagedArchive("the stream is followed by other bytes")


def finish_stream(archive: "Unpacking", place: "Place") -> "Iterator[bytes]":
    raise BadRestartPoint


def has_another_stream(archive: "Unpacking") -> bool:
    return False
