"""What a task is given: many small files, or one piece of a large file or a stream."""

import mmap
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.blocks.inputs import Input

PART_WORDS = 4
LEFT_OUT = -1  # as the error of a part: the file is the `leave_out` of the run, and was not read

_SLACK = 8192  # room to align small files, and to read a little past a piece for the end of its line


class Buffers:
    """Memory for blocks. The last one given back is lent first, since it is still in a cache."""

    # A process that runs one search after another may set this, to spare each the faults of fresh memory.
    kept: "dict[int, list[mmap.mmap]] | None" = None

    def __init__(self, block_size: int) -> None:
        self._size = 2 * block_size + _SLACK  # a file of a block's size fits behind an almost full block
        self._free: list[mmap.mmap] = [] if self.kept is None else self.kept.setdefault(self._size, [])

    def take(self) -> mmap.mmap:
        try:
            return self._free.pop()
        except IndexError:
            # Mapped, to be aligned: some CPUs copy three times slower to what malloc returns.
            return mmap.mmap(-1, self._size, mmap.MAP_PRIVATE)

    def give_back(self, buffer: mmap.mmap) -> None:
        if len(buffer) == self._size:  # one that grew for a long line is dropped
            self._free.append(buffer)


class Source:
    """What the pieces of one large file or stream share."""

    def __init__(self, name: bytes, origin: "Input", index: int) -> None:
        self.name = name
        self.origin = origin
        self.index = index
        self.ended = False

    def skip_rest(self) -> None:
        """Yield no more pieces of this source, not even its last. For the taker of results to call."""
        self.ended = True


class Block:
    """Bytes, and which files they are from.

    data      valid only until the task returns, unless the task calls keep()
    count     how many files; 1 for a piece
    parts     for C, an array of `part` (native/blocks/read_files.h) that places each file in `data`
    names     the files' names, each ended by NUL
    origin    the input that they came from, and `index`, the place in it of the first
    source    None if the block holds whole files. Otherwise it is a piece, and:
    first, last   whether it starts and ends its source. Every source has both; any piece may be empty
    offset    where it starts in its source, unless it is empty
    lines_before  set if it is an excerpt, and so does not follow on from the piece before
    paused    the source had no more to give just now, as with `tail -f`
    error     what ended the source early; such a piece is its last, and may hold data too
    """

    source: Source | None = None
    first = last = True
    offset = 0
    lines_before: int | None = None
    paused = False
    error: Exception | None = None
    failures = 0
    kept = False
    _loan: tuple[Buffers, mmap.mmap] | None = None

    def __init__(
        self, data: memoryview, count: int, parts: bytes, names: bytes, origin: "Input", index: int
    ) -> None:
        self.data = data
        self.count = count
        self.parts = parts
        self.names = names
        self.origin = origin
        self.index = index

    def keep(self) -> None:
        """Keep `data` valid for as long as this object lives."""
        self.kept = True

    def part(self, index: int) -> tuple[bytes, memoryview]:
        """The name and the bytes of one file."""
        start, length, name, _ = memoryview(self.parts).cast("q")[
            index * PART_WORDS : (index + 1) * PART_WORDS
        ]
        return self.names[name : self.names.index(0, name)], self.data[start : start + length]

    def errors(self) -> dict[int, Exception]:
        """Why files could not be read, by their place in the block. An OSError has its `filename`."""
        if self.error:
            return {0: self.error}
        if not self.failures:
            return {}
        numbers = memoryview(self.parts).cast("q")[PART_WORDS - 1 :: PART_WORDS]
        return {
            index: OSError(number, os.strerror(number), name)
            for index, (number, name) in enumerate(zip(numbers, self.names.split(b"\0"), strict=False))
            if number > 0
        }

    def borrow(self, buffers: Buffers, buffer: mmap.mmap) -> None:
        self._loan = buffers, buffer

    def release(self) -> None:
        if self._loan:
            buffers, buffer = self._loan
            self._loan = None
            self.data = _NOTHING
            buffers.give_back(buffer)

    __del__ = release


_NOTHING = memoryview(b"")


def piece(source: Source, data: memoryview, offset: int, first: bool, last: bool) -> Block:
    parts = memoryview(bytearray(8 * PART_WORDS)).cast("q")
    parts[1] = len(data)
    block = Block(data, 1, parts.tobytes(), source.name + b"\0", source.origin, source.index)
    block.source, block.offset, block.first, block.last = source, offset, first, last
    return block
