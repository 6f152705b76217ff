"""The text source for the parts of a file that a search needs, which may be those of an archive's text."""

import os

from dejafind import _native
from dejafind.blocks.block import Block, PieceSource, piece
from dejafind.blocks.jobs import Job, OpenFile, Reading
from dejafind.errors import DejaError
from dejafind.query.inputs import Excerpts, batch_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from dejafind.blocks.text_sources import TextSource
    from dejafind.query.inputs import Input, LineRange


class ExcerptSource:
    """Reads Excerpts. A file that has lost its stamp is left to `whole`."""

    def __init__(self, whole: "TextSource") -> None:
        self._whole = whole

    def jobs(self, given: "Input", reading: Reading) -> "Iterator[Job]":
        assert isinstance(given, Excerpts)
        source = PieceSource(given.name, given, 0)
        if not given.runs:
            yield _Edge(source, 0, is_first=True)
        elif file := _open_unchanged(given, reading):
            for number, (offset, point, ranges) in enumerate(given.runs):
                if source.is_cancelled:
                    return
                text = _Unpacked(file, given.format, offset, point) if given.format else _Stored(file)
                yield _Range(reading, source, text, ranges[::-1], is_first=not number)
        else:
            yield from self._whole.jobs(batch_of([given.name], walked=given.walked), reading)
            return
        yield _Edge(source, given.size, is_first=False)


def _open_unchanged(given: Excerpts, reading: Reading) -> OpenFile | None:
    try:
        file = OpenFile(reading.cwd.open(given.name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        return file if _native.stamp_at(file.number, b"") == given.stamp else None
    except OSError:  # reading it whole will report that
        return None


class _Stored:
    """The text of a plain file."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file

    def read(self, start: int, end: int, reading: Reading) -> bytes:
        return os.pread(self._file.number, end - start, start)


class _Unpacked:
    """The text of an archive from a restart point on, which can only be read forwards."""

    def __init__(self, file: OpenFile, format: str, offset: int, point: bytes) -> None:
        from dejafind.blocks.archives import read_from

        self._file = file
        self._chunks = read_from(file.number, format, point)
        self._chunk, self._offset = memoryview(b""), offset  # the latest chunk, and where it starts

    def read(self, start: int, end: int, reading: Reading) -> bytes:
        parts = [self._chunk[start - self._offset : end - self._offset]]
        while self._offset + len(self._chunk) < end and not reading.is_over:
            self._offset += len(self._chunk)
            self._chunk = memoryview(next(self._chunks, b""))
            if not self._chunk:
                break
            if part := self._chunk[max(start - self._offset, 0) : end - self._offset]:
                parts.append(part)
        return b"".join(parts)


class _Range(Job):
    """Reads the last of some ranges, which are in reverse order."""

    source: PieceSource

    def __init__(
        self,
        reading: Reading,
        source: PieceSource,
        text: _Stored | _Unpacked,
        ranges: "list[LineRange]",
        *,
        is_first: bool = False,
    ) -> None:
        self._reading = reading
        self.source = source
        self._text = text
        self._ranges = ranges
        self._is_first = is_first

    def read(self) -> "tuple[Block, Sequence[Job]]":
        start, end, lines_before = self._ranges.pop()
        data = b""
        failure: Exception | None = None
        try:
            data = self._text.read(start, end, self._reading)
        except OSError as error:
            failure = error
        except DejaError as error:
            failure = DejaError(f"{os.fsdecode(self.source.name)}: cannot decompress: {error}")
        block = piece(self.source, memoryview(data), start, self._is_first, False)
        block.lines_before = lines_before
        if failure:
            from dejafind.blocks.large_files import failed

            return failed(block, failure), ()
        return block, [_Range(self._reading, self.source, self._text, self._ranges)] if self._ranges else ()


class _Edge(Job):
    """Gives an empty piece at the start or the end of the text."""

    source: PieceSource

    def __init__(self, source: PieceSource, offset: int, *, is_first: bool) -> None:
        self.source = source
        self._block = piece(source, memoryview(b""), offset, is_first, not is_first)
        self._block.lines_before = 0

    def read(self) -> "tuple[Block, Sequence[Job]]":
        return self._block, ()
