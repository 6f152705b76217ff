"""Turns inputs into blocks. A job reads one block, and names the jobs that follow it.

Nothing is known of a file until it is opened, so the list of jobs grows as it is worked: a batch of
paths that meets a large file is followed by that file's pieces, and then by the rest of the batch.
"""

import os

from dejafind import _native
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, Buffers, Source
from dejafind.blocks.inputs import ExplicitPaths, ReadOptions
from dejafind.query import STAMP_SIZE, Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Reading:
    """What the jobs of one run share."""

    def __init__(self, options: ReadOptions, cuts: bytes, leave_out: tuple[int, int]) -> None:
        self.io = options.io
        self.block_size = options.block_size
        self.advice = options.madvise
        self.cuts = cuts
        self.leave_out = leave_out
        self.buffers = options.buffers or Buffers(options.block_size)
        self.cancelled = False


class Job:
    source: Source | None = None
    for_reader = False  # to be read by the reading thread
    may_wait = False  # its read may take for ever
    in_turn = False  # not to be read until all before it are done

    def split(self) -> "Job | None":
        """Give up the work past one block, if that is known without reading, for another thread to start."""
        return None

    def read(self) -> "tuple[Block | None, Sequence[Job]]":
        raise NotImplementedError


class Files(Job):
    """`count` paths of a batch, from number `index`, which starts at byte `at`."""

    def __init__(self, reading: Reading, entries: Batch, index: int, at: int, count: int) -> None:
        self.reading = reading
        self.entries = entries
        self.index = index
        self.at = at
        self.count = count
        self.for_reader = reading.io == "blocked"

    def split(self) -> Job | None:
        most = defaults.FILES_PER_JOB
        if self.entries.stamps:  # what the index leaves of a whole tree may be one short batch
            most = min(most, max(self.entries.count // 4, most // 8))
        if self.count <= most:
            return None
        at = _native.skip_names(self.entries.paths, self.at, most)
        rest = Files(self.reading, self.entries, self.index + most, at, self.count - most)
        self.count = most
        return rest

    def read(self) -> "tuple[Block | None, Sequence[Job]]":
        reading, entries, paths = self.reading, self.entries, self.entries.paths
        buffer = reading.buffers.take()
        leave_out = (0, 0) if isinstance(entries, ExplicitPaths) else reading.leave_out
        stamps = entries.stamps[self.index * STAMP_SIZE : (self.index + self.count) * STAMP_SIZE]
        parts, count, failures, filled, used, large, stamp_mismatch = _native.fill_block(
            buffer, paths, self.at, self.count, reading.block_size, leave_out, stamps
        )
        if (
            stamp_mismatch
        ):  # a directory was swapped since the walk: what is found is not true of those stamps
            entries.learn = None
        at = self.at + used
        block = Block(memoryview(buffer)[:filled], count, parts, paths[self.at : at], entries, self.index)
        block.failures = failures
        block.borrow(reading.buffers, buffer)
        following: list[Job] = []
        if large >= 0:
            from dejafind.blocks import pieces

            name = paths[at : paths.index(0, at)]
            source = Source(name, entries, self.index + count)
            file, excerpts = OpenFile(large), entries.excerpts and entries.excerpts.get(name)
            if excerpts and _has_stamp(large, stamps[count * STAMP_SIZE : (count + 1) * STAMP_SIZE]):
                following.append(pieces.Excerpts(source, file, excerpts))
            else:
                following.append(pieces.first_job(reading, source, file))
            count += 1
            at += len(name) + 1
        if count < self.count:
            following.append(Files(reading, entries, self.index + count, at, self.count - count))
        return block if block.count else None, following


def _has_stamp(descriptor: int, stamp: bytes) -> bool:
    try:
        return _native.stamp_at(descriptor, b"") == stamp
    except OSError:
        return False


class OpenFile:
    """A descriptor that is closed when the last job lets go of it, so never under another thread's read."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self) -> None:
        os.close(self.number)
