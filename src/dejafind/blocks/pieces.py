"""The jobs that cut one large file or stream into pieces.

Threads read the pieces of a regular file at once, so each must find its own edges. The piece for
bytes [a, b) runs from after the first cut at or past a to after the first cut at or past b. Inside a
long line that leaves it empty. A pipe or a stream is read in order, and each job hands its unfinished line
to the next.
"""

import mmap
import os
import stat

from dejafind._native import find_cut, read_would_wait
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, PieceSource, piece
from dejafind.blocks.jobs import Job, OpenFile, Reading
from dejafind.errors import DejaError
from dejafind.query.inputs import Descriptor, Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from dejafind.query.inputs import LineRange

_PAST_THE_EDGE = 4096  # read with a piece, so that its last line seldom needs another call


def job_for(reading: Reading, given: Descriptor | Stream) -> Job:
    """The first job for an input that has no path."""
    source = PieceSource(given.name, given, 0)
    if isinstance(given, Stream):
        return _NextPiece(reading, source, _StreamReader(given))
    try:
        job = first_job(reading, source, OpenFile(os.dup(given.number)))
    except OSError as error:
        return _Failed(source, error)
    job.in_turn = job.may_wait  # the same descriptor may be given twice, and reads share its position
    return job


def first_job(reading: Reading, source: PieceSource, file: OpenFile) -> Job:
    """The first job for an open file, which may be a pipe or a device."""
    try:
        status = os.fstat(file.number)
        if stat.S_ISREG(status.st_mode) and status.st_size > reading.block_size:
            return _PieceAt(_LargeFile(reading, source, file, status.st_size), 0)
        return _NextPiece(reading, source, _DescriptorReader(reading, source, file, status.st_mode))
    except OSError as error:
        return _Failed(source, error)


def _fail(block: Block, error: Exception) -> Block:
    if isinstance(error, OSError) and error.strerror:
        error = OSError(error.errno, error.strerror, block.names[:-1])
    block.error, block.last = error.with_traceback(None), True
    return block


def _with_room(buffer: mmap.mmap | memoryview, size: int) -> mmap.mmap | memoryview:
    """The buffer, or a copy of it, with at least `size` bytes. One from the pool is never resized."""
    if size <= len(buffer):
        return buffer
    try:
        try:
            if isinstance(buffer, mmap.mmap):
                buffer.resize(2 * size)  # moves pages instead of copying them
                return buffer
        except BufferError:  # a stream has kept a view of it
            pass
        larger = mmap.mmap(-1, 2 * size, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None
    larger[: len(buffer)] = buffer
    return larger


class _Failed(Job):
    """Gives the one piece of a source that could not be opened."""

    def __init__(self, source: PieceSource, error: Exception) -> None:
        self._block = _fail(piece(source, memoryview(b""), 0, True, True), error)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        return self._block, ()


class _LargeFile:
    """A regular file from `base` on, which is the position that its descriptor had."""

    def __init__(self, reading: Reading, source: PieceSource, file: OpenFile, size: int) -> None:
        self.reading = reading
        self.source = source
        self.file = file
        self.base = os.lseek(file.number, 0, os.SEEK_CUR)
        self.size = size - self.base
        # Move to the end, as reading would, since other programs may share the descriptor's position.
        os.lseek(file.number, max(size, self.base), os.SEEK_SET)
        self.mapping = self._map() if reading.io == "mmap" else None
        if reading.advice and self.mapping is None:
            from dejafind.system.read_hints import advise_file

            advise_file(file.number, reading.advice)
        self.for_reader = reading.io == "blocked" or (reading.io == "auto" and self._is_on_disk())

    def _map(self) -> memoryview | None:
        try:
            mapping = mmap.mmap(self.file.number, 0, prot=mmap.PROT_READ)
        except (OSError, ValueError):  # not every file can be mapped
            return None
        if self.reading.advice:
            from dejafind.system.read_hints import advise_mapping

            advise_mapping(mapping, self.reading.advice)
        return memoryview(mapping)[self.base :]

    def _is_on_disk(self) -> bool:
        """Whether reading will wait for a device, which serves one reader in order best."""
        is_large = self.size >= defaults.BLOCKS_READ_AHEAD * self.reading.block_size
        return is_large and read_would_wait(self.file.number, self.base + self.size // 2)

    def read_into(self, buffer: mmap.mmap | memoryview, filled: int, wanted: int, offset: int) -> int:
        """Extend buffer[:filled], which is from `offset`, to `wanted` bytes or to the end of the file."""
        with memoryview(buffer) as view:
            while filled < wanted:
                with view[filled:wanted] as room:
                    got = os.preadv(self.file.number, [room], self.base + offset + filled)
                if not got:
                    break
                filled += got
        return filled


class _PieceAt(Job):
    """Reads the piece of a large file for the block's worth of bytes from `offset`."""

    def __init__(self, file: _LargeFile, offset: int) -> None:
        self._file = file
        self._offset = offset
        self._is_final = offset + file.reading.block_size >= file.size
        self.source = file.source
        self.for_reader = file.for_reader

    def split(self) -> Job | None:
        return None if self._is_final else self._next()

    def _next(self) -> Job:
        return _PieceAt(self._file, self._offset + self._file.reading.block_size)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        file, offset = self._file, self._offset
        size, cuts = file.reading.block_size, file.reading.cuts
        if file.mapping is not None:
            data = file.mapping[offset:]
            start = self._start(data, size)
            end = (find_cut(data, cuts, size, len(data), False) or len(data)) if cuts and start >= 0 else size
            return self._piece(data, start, end, self._is_final), ()

        taken = file.reading.buffers.take(file.reading.buffer_size)
        buffer: mmap.mmap | memoryview = taken
        try:
            wanted = size + (_PAST_THE_EDGE if cuts else self._is_final)
            filled = file.read_into(buffer, 0, wanted, offset)
            start, end = self._start(buffer, min(size, filled)), min(size, filled)
            if cuts and start >= 0:
                searched = size
                while not (end := find_cut(buffer, cuts, searched, filled, False)) and filled == wanted:
                    searched, wanted = filled, filled + max(size, _PAST_THE_EDGE)
                    buffer = _with_room(buffer, wanted)
                    filled = file.read_into(buffer, filled, wanted, offset)
                end = end or filled
        except OSError as error:
            return _fail(self._piece(memoryview(b""), 0, 0, True), error), ()
        has_grown = self._is_final and filled > size
        block = self._piece(memoryview(buffer), start, end, self._is_final and not has_grown)
        block.borrow(file.reading.buffers, taken)
        return block, [self._next()] if has_grown else ()

    def _start(self, data: mmap.mmap | memoryview, stop: int) -> int:
        """Where the piece starts in its range, or -1 if an earlier piece takes all of the range."""
        cuts = self._file.reading.cuts
        return (find_cut(data, cuts, 0, stop, False) or -1) if cuts and self._offset else 0

    def _piece(self, data: memoryview, start: int, end: int, last: bool) -> Block:
        data = data[start:end] if start >= 0 else data[:0]
        return piece(self._file.source, data, self._offset + max(start, 0), self._offset == 0, last)


class PlannedRanges(Job):
    """Reads the range at `place` among those that a ReadPlan has for a file."""

    source: PieceSource

    def __init__(
        self, source: PieceSource, file: OpenFile, ranges: "Sequence[LineRange]", place: int = 0
    ) -> None:
        self.source = source
        self._file = file
        self._ranges = ranges
        self._place = place

    def read(self) -> "tuple[Block, Sequence[Job]]":
        start, end, lines_before = self._ranges[self._place]
        first, last = self._place == 0, start == end
        try:
            data = os.pread(self._file.number, end - start, start)
        except OSError as error:
            return _fail(piece(self.source, memoryview(b""), start, first, True), error), ()
        block = piece(self.source, memoryview(data), start, first, last)
        block.lines_before = lines_before
        return block, () if last else [PlannedRanges(self.source, self._file, self._ranges, self._place + 1)]


class _DescriptorReader:
    """Reads a descriptor in order, and widens it if it is a busy pipe."""

    def __init__(self, reading: Reading, source: PieceSource, file: OpenFile, mode: int) -> None:
        from dejafind.blocks.waiting import InterruptibleReader

        self._file = file
        self._reader = InterruptibleReader(reading, file.number, source)
        self._pipe_to_widen = stat.S_ISFIFO(mode)

    def read(self, into: memoryview) -> int:
        got = self._reader.read(into)
        if self._pipe_to_widen and got >= 1 << 15:
            self._widen_pipe()
        return got

    def has_more(self) -> bool:
        return self._reader.has_more()

    def _widen_pipe(self) -> None:
        from dejafind.system.read_hints import resize_pipe

        self._pipe_to_widen = False
        resize_pipe(self._file.number, defaults.PIPE_SIZE)


class _StreamReader:
    """Reads a Stream, which it opens at the first read."""

    def __init__(self, given: Stream) -> None:
        self._given = given
        self._stream: Any = None
        self._is_live = self._came_short = False

    def read(self, into: memoryview) -> int:
        if self._stream is None:
            self._stream = self._given.open()
            # Use readinto1 on a buffered pipe, since readinto holds lines back until the block is full.
            self._is_live = hasattr(self._stream, "readinto1") and not self._stream.seekable()
        got: int | None = (self._stream.readinto1 if self._is_live else self._stream.readinto)(into)
        if got is None:
            raise DejaError(f"{os.fsdecode(self._given.name)}: cannot read a non-blocking stream")
        self._came_short = got < len(into)
        return got

    def has_more(self) -> bool:
        return not (self._is_live and self._came_short)

    def __del__(self) -> None:
        if self._given.close and self._stream is not None:
            self._stream.close()


class _NextPiece(Job):
    """Reads the next piece of something that can only be read from start to end."""

    source: PieceSource

    def __init__(
        self,
        reading: Reading,
        source: PieceSource,
        reader: _DescriptorReader | _StreamReader,
        offset: int = 0,
        unfinished: bytes = b"",
    ) -> None:
        self._reading = reading
        self._reader = reader
        self._offset = offset
        self._unfinished = unfinished
        self.source = source
        self.for_reader = reading.io == "blocked"
        # A stream that we opened will end. Any other may be a pipe that stays idle.
        self.may_wait = not (isinstance(source.origin, Stream) and source.origin.close)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        reading, size, cuts = self._reading, self._reading.block_size, self._reading.cuts
        taken = reading.buffers.take(reading.buffer_size)
        buffer: mmap.mmap | memoryview = taken
        filled, end, got, paused, failure = len(self._unfinished), 0, 0, False, None
        buffer[:filled] = self._unfinished
        try:
            while not end or (filled < size and not paused):
                wanted = size if filled < size else filled + size
                buffer = _with_room(buffer, wanted)
                with memoryview(buffer) as view, view[filled:wanted] as room:
                    got = self._reader.read(room)
                if not got or reading.is_over:
                    end, got = filled, 0
                    break
                filled += got
                end = (find_cut(buffer, cuts, filled - got, filled, True) or end) if cuts else filled
                paused = not self._reader.has_more()
        except (OSError, DejaError) as error:
            got, failure = 0, error.with_traceback(None)  # a cycle would keep the file open
        block = piece(self.source, memoryview(buffer)[:end], self._offset, self._offset == 0, not got)
        block.paused = paused
        block.borrow(reading.buffers, taken)
        if not got:
            return _fail(block, failure) if failure else block, ()
        unfinished = bytes(buffer[end:filled])
        return block, [_NextPiece(reading, self.source, self._reader, self._offset + end, unfinished)]
