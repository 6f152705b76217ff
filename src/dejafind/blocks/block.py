"""What a task is given: many small files, or one piece of a large file or a stream."""

import os

from dejafind._native import PART_ERROR, PART_LENGTH, PART_NAME, PART_START, PART_WORDS, map_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from dejafind.blocks.parking import ParkedThreads
    from dejafind.query.inputs import Input

    class _Open(Protocol):
        number: int  # a descriptor, which stays open while the object lives


class BufferPool:
    """Free memory for blocks, and idle threads. Runs that share a pool avoid page faults and thread starts.

    Any thread may use it without a lock, since each step is one operation on a list.
    """

    _threads: "ParkedThreads | None" = None

    def __init__(self) -> None:
        self._free: dict[int, list[memoryview]] = {}  # by size

    def take(self, size: int) -> memoryview:
        """The buffer that was given back last, which may still be in a CPU cache, or else a new one."""
        try:
            return self._free[size].pop()
        except LookupError:
            # A mapping is aligned to a page. Some CPUs copy three times slower to what malloc returns.
            # A block fills about half, and small pages there would cost four times as much as the read.
            return memoryview(map_memory(size, size // 2))

    def give_back(self, buffer: memoryview) -> None:
        """Keep a buffer for the next `take`."""
        self._free.setdefault(len(buffer), []).append(buffer)

    def start_thread(self, work: "Callable[[], None]") -> None:
        """Call `work` on a thread that lives as long as the pool. RuntimeError if none can be started."""
        if not (threads := self._threads):
            from dejafind.blocks.parking import ParkedThreads

            threads = self._threads = ParkedThreads()
        threads.start(work)

    def trim(self, most_bytes: int) -> None:
        """Drop free buffers, the oldest first, until the rest fit in `most_bytes`."""
        for size, free in reversed(list(self._free.items())):
            del free[: -(most_bytes // size) or None]
            most_bytes = max(most_bytes - size * len(free), 0)
            if not free:
                self._free.pop(size, None)


class PieceSource:
    """A large file or a stream, which all its pieces refer to."""

    mappable: "_Open | None" = None  # a cached regular file, which a task that needs all of it may map
    converted_start = b""  # the first bytes, if it is an archive's text or a program's output

    def __init__(self, name: bytes, origin: "Input", index: int, stamp_mismatch: bool = False) -> None:
        self.name = name
        self.origin = origin
        self.index = index
        self.stamp_mismatch = stamp_mismatch
        self.is_cancelled = False

    def cancel(self) -> None:
        """Stop reading it. The run yields no more of its pieces, not even the last."""
        self.is_cancelled = True


class Block:
    """Bytes, and which files they are from.

    data      valid only until the task returns, unless the task calls keep()
    count     how many files; 1 for a piece
    parts     for C, an array of `part` (native/blocks/read_files.h) that places each file in `data`
    names     the files' names, each ended by NUL
    origin    the input that they came from, and `index`, the place in it of the first. A file that is
              converted or read with direct I/O comes from a Stream of its own
    failures  how many of the files could not be read
    stamp_mismatch  a path led to another file than that of its stamp, as when a directory is swapped after
              the walk. What is found in the batch must then not be remembered under its stamps
    has_planned_stamps  the ranges in `origin` hold: each file that has some is known to be as its stamp says.
              Unless the plan needs whole files, the bytes outside those ranges may not have been read
    source    None if the block holds whole files. Otherwise it is a piece, and:
    first, last   whether it is its source's first and last. Every source has both; any piece may be empty
    offset    where it starts in its source, unless it is empty and no prefilter chose it
    lines_before  set if it is one of a ReadPlan's ranges, and so does not follow on from the piece before
    skipped   set if a prefilter chose it: the bytes and the lines between the piece before and this one
    runs      set in place of `data` if a prefilter has gathered lines: each run of them, with the bytes and
              the lines that were skipped between it and the next
    read_again  set if a prefilter chose it and `data` is a mapping, which no result may refer to. It reads
              the piece from the file, from a position in it on, and may raise OSError
    offers_mapping  set on an empty piece that comes before the first, if a prefilter skips lines and the file
              has huge ones. The consumer may search `source.mappable` whole, and then cancel the source
    paused    the source had no more to give just now, as with `tail -f`
    error     what ended the source early; such a piece is its last, and may hold data too
    """

    source: PieceSource | None = None
    first = last = True
    offset = 0
    lines_before: int | None = None
    skipped: tuple[int, int] | None = None
    runs: list[tuple[bytes, int, int]] | None = None
    read_again: "Callable[[int], bytes] | None" = None
    offers_mapping = paused = False
    error: Exception | None = None
    failures = 0
    stamp_mismatch = has_planned_stamps = False
    kept = False
    _loan: tuple[BufferPool, memoryview] | None = None

    def __init__(
        self, data: memoryview, count: int, parts: bytes, names: bytes, origin: "Input", index: int
    ) -> None:
        self.data = data
        self.count = count
        self.parts = parts
        self.names = names
        self.origin = origin
        self.index = index

    def size(self) -> int:
        """The bytes that it keeps in memory."""
        return len(self.data)

    def keep(self) -> None:
        """Keep `data` valid for as long as this object lives."""
        self.kept = True

    def part(self, index: int) -> tuple[bytes, memoryview]:
        """The name and the bytes of one file."""
        words, at = memoryview(self.parts).cast("q"), index * PART_WORDS
        name, start = words[at + PART_NAME], words[at + PART_START]
        data = self.data[start : start + words[at + PART_LENGTH]]
        return self.names[name : self.names.index(0, name)], data

    def error_numbers(self) -> memoryview:
        """For each file 0, an errno, or `_native.LEFT_OUT` if it is the `leave_out` of the run."""
        return memoryview(self.parts).cast("q")[PART_ERROR::PART_WORDS]

    def errors(self) -> dict[int, Exception]:
        """Why files could not be read, by their place in the block. An OSError has its `filename`."""
        if self.error:
            return {0: self.error}
        if not self.failures:
            return {}
        names = self.names.split(b"\0")
        return {
            index: OSError(number, os.strerror(number), names[index])
            for index, number in enumerate(self.error_numbers())
            if number > 0
        }

    def borrow(self, pool: BufferPool, buffer: memoryview) -> None:
        """Note that `data` may lie in a buffer that was taken from `pool`."""
        self._loan = pool, buffer

    def release(self) -> None:
        """Give the buffer back to its pool. `data` is then empty."""
        self.data = _NOTHING
        if self._loan:
            pool, buffer = self._loan
            self._loan = None
            pool.give_back(buffer)

    __del__ = release


_NOTHING = memoryview(b"")


def piece(source: PieceSource, data: memoryview, offset: int, first: bool, last: bool) -> Block:
    """The block for one piece of a source."""
    parts = memoryview(bytearray(8 * PART_WORDS)).cast("q")
    parts[PART_LENGTH] = len(data)
    block = Block(data, 1, parts.tobytes(), source.name + b"\0", source.origin, source.index)
    block.source, block.offset, block.first, block.last = source, offset, first, last
    block.stamp_mismatch = source.stamp_mismatch
    return block
