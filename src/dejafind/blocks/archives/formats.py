"""Which format a file has, and the module that unpacks it. As in ripgrep, the suffix alone decides."""

from dejafind.blocks.archives.points import STREAM, Place
from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol

    from dejafind.blocks.archives.unpacking import Unpacking

    class Unpacker(Protocol):
        """The module for one format."""

        def unpack_stream(self, archive: Unpacking) -> Iterator[bytes | Place]:
            """The text of the stream, member or frame that comes next, with the places wanted inside it."""

        def finish_stream(self, archive: Unpacking, place: Place) -> Iterator[bytes]:
            """The text from a place inside a stream to that stream's end, where it leaves `archive`."""

        def has_another_stream(self, archive: Unpacking) -> bool:
            """Asked at the end of a stream. It skips any padding."""


FORMATS = {
    b".gz": "gzip",
    b".tgz": "gzip",
    b".bz2": "bzip2",
    b".tbz2": "bzip2",
    b".xz": "xz",
    b".txz": "xz",
    b".lzma": "lzma",
    b".zst": "zstd",
    b".zstd": "zstd",
}

# A format's own program also reads some others: the command, and how those files start.
OTHER_CONTENTS = {
    "gzip": (["gzip", "-d", "-c"], (b"\x1f\x9d", b"\x1f\x9e", b"\x1f\xa0", b"\x1f\x1e", b"PK\3\4")),
    "zstd": (
        ["zstd", "-q", "-d", "-c"],
        (b"\x1f\x8b", b"\xfd7", b"]\0", b'\4"M\x18', b"%\xb5/\xfd", b"&\xb5/\xfd", b"'\xb5/\xfd"),
    ),
}


def format_of(path: bytes) -> str | None:
    """The format that a path's suffix names, if it is one that this package unpacks."""
    return FORMATS.get(path[path.rfind(b".") :])


def unpacker_of(format: str) -> "Unpacker":
    """The module for a format. Its library is loaded only now, since that takes up to 20 ms."""
    try:
        module: Unpacker = __import__(f"{__package__}.{format}", fromlist=["unpack_stream"])
    except ImportError as error:
        raise DejaError(f"this Python lacks the {error.name} module") from None
    return module


def unpack(unpacker: "Unpacker", archive: "Unpacking") -> "Iterator[bytes | Place]":
    """The text from the start of a stream to the end of the file, with the places that are wanted."""
    yield from unpacker.unpack_stream(archive)
    while unpacker.has_another_stream(archive):
        if archive.wants_place:
            yield Place(STREAM, 8 * archive.offset)
        yield from unpacker.unpack_stream(archive)
