"""Reads a whole archive for a search. Of a damaged one it gives the text that the format's program writes.

ripgrep searches the output of that program, which differs from a library's in two ways. The program may fail
with text still in its buffer, so the latest text is held back here. And a library loses the text of the call
that fails, so the archive is then unpacked again, in small steps near the damage.
"""

from dejafind.blocks.archives.formats import unpack, unpacker_of
from dejafind.blocks.archives.unpacking import CorruptStream, DamagedArchive, Unpacking
from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from dejafind.blocks.archives.formats import Unpacker


class Reader:
    """The text of the archive in `source`, a buffered binary file, which `close` closes."""

    def __init__(self, name: str, format: str, source: "Any", is_local: bool) -> None:
        self._name = name
        self._source = source
        try:
            unpacker = unpacker_of(format)
        except DejaError as error:
            source.close()
            raise self._failure(error) from None
        if is_local and source.seekable():
            archive = Unpacking.of_file(source.fileno())
        else:
            archive = Unpacking(lambda size, _: source.read1(size))
        self._chunks = _written_text(unpacker, archive)
        self._chunk = memoryview(b"")

    def readinto(self, room: memoryview) -> int:
        try:
            chunk = self._chunk or next(self._chunks, self._chunk)
        except DamagedArchive as error:
            raise self._failure(error) from None
        size = min(len(room), len(chunk))
        room[:size], self._chunk = chunk[:size], chunk[size:]
        return size

    def close(self) -> None:
        self._source.close()

    def _failure(self, error: DejaError) -> DejaError:
        return DejaError(f"{self._name}: cannot decompress: {error}")


def _written_text(unpacker: "Unpacker", archive: Unpacking, given: int = 0) -> "Iterator[memoryview]":
    """The text after the first `given` bytes, in parts that are not empty."""
    held: list[bytes] = []  # the latest text, which starts at `start`
    start = 0

    def release() -> "Iterator[memoryview]":
        nonlocal start, given
        end = archive.text_size - archive.unwritten
        while held and start < end:
            if part := memoryview(held[0])[max(given - start, 0) : end - start]:
                given += len(part)
                yield part
            if start + len(held[0]) > end:
                return
            start += len(held.pop(0))

    try:
        for item in unpack(unpacker, archive):
            assert isinstance(item, bytes)
            held.append(item)
            yield from release()
    except DamagedArchive as error:
        yield from release()
        if isinstance(error, CorruptStream) and archive.file >= 0 and not archive.is_slow:
            again = Unpacking.of_file(archive.file)
            again.slow_from = archive.fed_from
            yield from _written_text(unpacker, again, given)
        raise
    yield from release()
