"""Where the text of an input comes from. direct.py and conversions.py have the rarer sources."""

from dejafind import _native
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, PieceSource
from dejafind.blocks.jobs import Job, OpenFile, Reading
from dejafind.query.inputs import Batch, Descriptor, ExplicitPaths, ReadPlan, Stream
from dejafind.query.stamps import SIZE, STAMP_SIZE, field_of, stamp_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Protocol

    from dejafind.query.inputs import Input

    class TextSource(Protocol):
        """Turns inputs into the jobs that read their text."""

        def jobs(self, given: Input, reading: Reading) -> Iterable[Job]:
            """The first jobs for one input, in order. They are taken lazily, on the caller's thread."""


class Disk:
    """Reads files through the page cache, and descriptors and streams as they are."""

    def jobs(self, given: "Input", reading: Reading) -> "Iterator[Job]":
        if isinstance(given, Descriptor | Stream):
            from dejafind.blocks import pieces

            yield pieces.job_for(reading, given)
        elif isinstance(given, Batch) and given.count:
            yield SmallFiles(reading, given, 0, 0, given.count)


class SmallFiles(Job):
    """Fills a block from `count` paths of a batch. The first is number `index`, and starts at byte `at`."""

    def __init__(
        self, reading: Reading, batch: Batch, index: int, at: int, count: int, most: int = 0
    ) -> None:
        self._reading = reading
        self._batch = batch
        self._index = index
        self._at = at
        self._count = count
        self._most = most
        self.for_reader = reading.io == "blocked"

    def split(self) -> Job | None:
        most = self._most or self._usual_share()
        if self._batch.stamps:  # a filtered tree may be one short batch, which threads should still share
            most = min(most, max(self._batch.count // 4, defaults.FILES_PER_JOB // 8))
        if self._count <= most:
            return None
        at = _native.skip_names(self._batch.paths, self._at, most)
        rest = SmallFiles(self._reading, self._batch, self._index + most, at, self._count - most, self._most)
        self._count = most
        return rest

    def _usual_share(self) -> int:
        share = self._count // defaults.JOBS_LEFT_TO_SHARE if self._reading.empties_most else 0
        return max(defaults.FILES_PER_JOB, min(share, defaults.MOST_FILES_PER_JOB))

    def read(self) -> "tuple[Block | None, Sequence[Job]]":
        reading, batch, paths, index = self._reading, self._batch, self._batch.paths, self._index
        buffer = reading.buffers.take(reading.buffer_size)
        is_walked = not isinstance(batch, ExplicitPaths)
        leave_out = reading.leave_out if is_walked else (0, 0)
        stamps = batch.stamps[index * STAMP_SIZE : (index + self._count) * STAMP_SIZE]
        plan = batch if isinstance(batch, ReadPlan) and batch.stamps else None
        prefilter = reading.prefilter
        filled = _native.fill_block(
            reading.cwd.descriptor,
            buffer,
            paths,
            self._at,
            self._count,
            reading.block_size,
            leave_out,
            stamps,
            plan.ranges if plan else b"",
            index,
            not (plan and plan.needs_whole_files),
            prefilter.matcher if prefilter and prefilter.empties_files else None,
            bool(batch.kinds),
            bool(prefilter and prefilter.cuts_binaries and is_walked),
            not (prefilter and prefilter.ignores_nuls and is_walked),
            reading.most_probed if is_walked else 0,
        )
        reading.bytes_to_risk += filled.emptied // defaults.EMPTIED_PER_BYTE_RISKED - filled.probed_in_vain
        reading.empties_most = filled.emptied > defaults.EMPTIED_PER_BYTE_KEPT * filled.size
        count, at = filled.files, self._at + filled.names_used
        block = Block(buffer[: filled.size], count, filled.parts, paths[self._at : at], batch, index)
        block.failures, block.stamp_mismatch = filled.failures, filled.stamp_mismatch
        block.has_planned_stamps = plan is not None
        block.borrow(reading.buffers, buffer)
        following: list[Job] = []
        if filled.large >= 0:
            name = paths[at : paths.index(0, at)]
            source = PieceSource(name, batch, index + count, filled.stamp_mismatch)
            following.append(self._first_piece(source, OpenFile(filled.large)))
            count += 1
            at += len(name) + 1
        if count < self._count:
            # If files that were emptied have ended the job, the rest is cut into like jobs for all threads.
            most = count if filled.large < 0 and filled.size < reading.block_size else self._most
            following.append(SmallFiles(reading, batch, index + count, at, self._count - count, most))
        return block if block.count else None, following

    def _first_piece(self, source: PieceSource, file: OpenFile) -> Job:
        """The job that starts on a large file. Its planned ranges hold only while it has its stamp."""
        from dejafind.blocks import pieces

        if ranges := self._batch.ranges_of(source.index) if isinstance(self._batch, ReadPlan) else []:
            stamp = stamp_number(self._batch.stamps, source.index)
            size = field_of(stamp, SIZE)
            # Ranges are read one after another, and a whole file by every thread.
            if 4 * sum([end - start for start, end, _ in ranges]) < size and _has_stamp(file, stamp):
                return pieces.PlannedRanges(source, file, [*ranges, (size, size, 0)])
        return pieces.first_job(self._reading, source, file)


def _has_stamp(file: OpenFile, stamp: bytes) -> bool:
    try:
        return _native.stamp_at(file.number, b"") == stamp
    except OSError:
        return False
