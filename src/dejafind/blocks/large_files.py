"""The jobs that read a large regular file in pieces, on many threads at once.

Each job must find its own edges. The piece for bytes [a, b) runs from after the first cut at or past a to
after the first cut at or past b. Inside a long line that leaves it empty.
"""

import mmap
import os

from dejafind._native import find_cut, read_would_wait
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, PieceSource, piece
from dejafind.blocks.jobs import Job, OpenFile, Reading
from dejafind.query.inputs import ExplicitPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_PAST_THE_EDGE = 4096  # read with a piece, so that its last line seldom needs another call
_STARTS_OF_MARKS = b"\xef\xfe\xff"  # of byte order


def failed(block: Block, error: Exception) -> Block:
    """Make the block its source's last, with this error."""
    if isinstance(error, OSError) and error.strerror:
        error = OSError(error.errno, error.strerror, block.names[:-1])
    block.error, block.last = error.with_traceback(None), True
    return block


def large_buffer(size: int) -> mmap.mmap:
    """Memory for a line that is longer than a block. It is only taken as it is filled."""
    try:
        buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None
    try:
        buffer.madvise(mmap.MADV_HUGEPAGE)  # or else the page faults cost more than the reading
    except OSError:
        pass
    return buffer


def with_room(buffer: mmap.mmap | memoryview, size: int) -> mmap.mmap | memoryview:
    """The buffer, or a copy of it, with at least `size` bytes. One from the pool is never resized."""
    if size <= len(buffer):
        return buffer
    try:
        if isinstance(buffer, mmap.mmap):
            buffer.resize(2 * size)  # moves pages instead of copying them
            return buffer
    except BufferError:  # a stream has kept a view of it
        pass
    except OSError:
        raise MemoryError from None
    larger = large_buffer(2 * size)
    larger[: len(buffer)] = buffer
    return larger


class LargeFile:
    """A regular file from `base` on, which is the position that its descriptor had."""

    def __init__(self, reading: Reading, source: PieceSource, file: OpenFile, status: os.stat_result) -> None:
        size = status.st_size
        self.reading = reading
        self.source = source
        self.file = file
        self.base = os.lseek(file.number, 0, os.SEEK_CUR)
        self.size = size - self.base
        # Move to the end, as reading would, since other programs may share the descriptor's position.
        os.lseek(file.number, max(size, self.base), os.SEEK_SET)
        if reading.advice:
            from dejafind.system.read_hints import advise_file

            advise_file(file.number, reading.advice)
        self.for_reader = reading.io == "blocked" or (reading.io == "auto" and self._is_on_disk())
        allows_mapping = reading.io in ("auto", "mmap") and not self.base
        if allows_mapping and not self.for_reader:
            source.mappable = file
        self.may_map = allows_mapping and self._gains_by_mapping()
        self.skips_holes = 512 * status.st_blocks < size and self._may_skip_holes()

    def _may_skip_holes(self) -> bool:
        prefilter = self.reading.prefilter
        # A descriptor's position may be shared, and looking for holes moves it.
        if not (prefilter and prefilter.skips_holes and isinstance(self.source.origin, ExplicitPaths)):
            return False
        if os.pread(self.file.number, 1, 0) in _STARTS_OF_MARKS:
            return False
        return not prefilter.matcher.records(b"\n")

    def end_of_hole(self, offset: int) -> int:
        """Where the first data at or past `offset` is, or else the end of the file."""
        try:
            return min(os.lseek(self.file.number, offset, os.SEEK_DATA), self.size)
        except OSError as error:
            import errno

            return self.size if error.errno == errno.ENXIO else offset

    def _gains_by_mapping(self) -> bool:
        reading, prefilter = self.reading, self.reading.prefilter
        if self.size <= defaults.BLOCKS_PER_MAPPING * reading.block_size:
            return False
        if prefilter:
            return prefilter.skips_lines and isinstance(self.source.origin, ExplicitPaths)
        return reading.is_repeatable and not reading.cuts

    def _is_on_disk(self) -> bool:
        """Whether reading will wait for a device, which serves one reader in order best."""
        is_large = self.size >= defaults.BLOCKS_READ_AHEAD * self.reading.block_size
        return is_large and read_would_wait(self.file.number, self.base + self.size // 2)

    def read(self, start: int, end: int) -> bytes:
        """Some bytes, or fewer if the file ends before them."""
        buffer = memoryview(bytearray(end - start))
        return bytes(buffer[: self.read_into(buffer, 0, len(buffer), start)])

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


class PieceAt(Job):
    """Reads the piece of a large file for the block's worth of bytes from `offset`.

    The jobs for the later pieces come from it, up to `stop` or else to the end of the file.
    """

    def __init__(self, file: LargeFile, offset: int, stop: int | None = None) -> None:
        self._file = file
        self._offset = offset
        self._stop = stop
        self._is_final = offset + file.reading.block_size >= file.size
        self.source = file.source
        self.for_reader = file.for_reader

    def split(self) -> Job | None:
        file, size = self._file, self._file.reading.block_size
        if self._is_final or self._offset + size == self._stop:
            return None
        if (
            file.skips_holes
            and (stop := (file.end_of_hole(self._offset) - 1) // size * size) > self._offset + size
        ):
            return _Hole(file, self._offset + size, stop)
        return self._next()

    def _next(self) -> Job:
        return PieceAt(self._file, self._offset + self._file.reading.block_size, self._stop)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        file, offset = self._file, self._offset
        size, cuts = file.reading.block_size, file.reading.cuts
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
                    buffer = with_room(buffer, wanted)
                    filled = file.read_into(buffer, filled, wanted, offset)
                end = end or filled
        except OSError as error:
            return failed(self._piece(memoryview(b""), 0, 0, True), error), ()
        has_grown = self._is_final and filled > size
        # A file that has shrunk ends here, as it would for one reader, even if it grows again.
        last = not has_grown if self._is_final else filled < size + bool(cuts)
        block = self._piece(memoryview(buffer), start, end, last)
        block.borrow(file.reading.buffers, taken)
        return block, [self._next()] if has_grown else ()

    def _start(self, data: mmap.mmap | memoryview, stop: int) -> int:
        """Where the piece starts in its range, or -1 if an earlier piece takes all of the range."""
        cuts = self._file.reading.cuts
        return (find_cut(data, cuts, 0, stop, False) or -1) if cuts and self._offset else 0

    def _piece(self, data: memoryview, start: int, end: int, last: bool) -> Block:
        data = data[start:end] if start >= 0 else data[:0]
        return piece(self._file.source, data, self._offset + max(start, 0), self._offset == 0, last)


class _Hole(Job):
    """Stands for the pieces from `offset` to `stop`, which lie in a hole, as do the pieces' edges."""

    def __init__(self, file: LargeFile, offset: int, stop: int) -> None:
        self._file = file
        self._size = stop - offset
        self._stop = stop
        self.source = file.source

    def split(self) -> Job:
        return PieceAt(self._file, self._stop)

    def read(self) -> "tuple[Block, Sequence[Job]]":
        block = piece(self._file.source, memoryview(b""), self._stop + 1, False, False)
        block.skipped = self._size, self._size
        return block, ()
