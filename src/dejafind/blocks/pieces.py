"""The jobs that cut one open file or stream into pieces.

A pipe or a stream is read in order, and each job hands its unfinished line to the next. A large regular file
goes to large_files.py or mapped.py.
"""

import mmap
import os
import stat

from dejafind._native import find_cut
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, PieceSource, piece
from dejafind.blocks.jobs import Job, OpenFile, Reading
from dejafind.blocks.large_files import LargeFile, PieceAt, failed, with_room
from dejafind.errors import DejaError
from dejafind.query.inputs import Descriptor, Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from dejafind.query.inputs import LineRange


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
            large = LargeFile(reading, source, file, status)
            if large.may_map:
                from dejafind.blocks import mapped

                return mapped.first_job(large)
            return PieceAt(large, 0)
        return _NextPiece(reading, source, _DescriptorReader(reading, source, file, status.st_mode))
    except OSError as error:
        return _Failed(source, error)


class _Failed(Job):
    """Gives the one piece of a source that could not be opened."""

    def __init__(self, source: PieceSource, error: Exception) -> None:
        self._block = failed(piece(source, memoryview(b""), 0, True, True), error)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        return self._block, ()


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
            return failed(piece(self.source, memoryview(b""), start, first, True), error), ()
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
        self.is_serial = reading.converts and not self.may_wait

    def read(self) -> "tuple[Block, Sequence[Job]]":
        reading, size, cuts = self._reading, self._reading.block_size, self._reading.cuts
        taken = reading.buffers.take(reading.buffer_size)
        buffer: mmap.mmap | memoryview = taken
        filled, end, got, paused, failure = len(self._unfinished), 0, 0, False, None
        buffer[:filled] = self._unfinished
        try:
            while not end or (filled < size and not paused):
                wanted = size if filled < size else filled + size
                buffer = with_room(buffer, wanted)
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
        if self.is_serial and block.first:
            self.source.converted_start = bytes(block.data[:2])
        block.borrow(reading.buffers, taken)
        if not got:
            return failed(block, failure) if failure else block, ()
        unfinished = bytes(buffer[end:filled])
        return block, [_NextPiece(reading, self.source, self._reader, self._offset + end, unfinished)]
