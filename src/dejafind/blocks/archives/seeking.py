"""Finds the restart points of a regular file, and reads from them."""

from dejafind.blocks.archives import points
from dejafind.blocks.archives.formats import unpack, unpacker_of
from dejafind.blocks.archives.points import RestartPoint
from dejafind.blocks.archives.unpacking import Unpacking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator


def read_with_points(file: int, format: str, spacing: int) -> "Generator[bytes | RestartPoint, None, None]":
    """All the text of an archive, and each restart point just before the text that starts there.

    The first item is the point at offset 0. The others are the first possible after `spacing` more bytes, and
    the last may be at the very end. Nothing is to be trusted until the generator ends: it raises
    DamagedArchive for whatever would make a search of the file fail, and OSError.
    """
    archive = Unpacking.of_file(file)
    archive.wanted_from = spacing
    yield RestartPoint(0, b"")
    for item in unpack(unpacker_of(format), archive):
        if isinstance(item, bytes):
            yield item
        else:
            archive.wanted_from = archive.text_size + spacing
            yield RestartPoint(archive.text_size, points.encode(item, file))


def read_from(file: int, format: str, point: bytes) -> "Generator[bytes, None, None]":
    """The text from a restart point, given by its `data`, to the end of the archive.

    The file must be known to be unchanged, since the checksum of a stream that is entered in the middle
    cannot be verified. Raises BadRestartPoint before any text, and DamagedArchive or OSError at any time.
    """
    unpacker = unpacker_of(format)
    place = points.decode(point, file) if point else points.Place(points.STREAM, 0)
    archive = Unpacking.of_file(file, place.bit // 8)
    if place.kind != points.STREAM:
        yield from unpacker.finish_stream(archive, place)
        if not unpacker.has_another_stream(archive):
            return
    yield from (item for item in unpack(unpacker, archive) if isinstance(item, bytes))
