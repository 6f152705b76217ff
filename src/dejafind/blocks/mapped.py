"""The jobs that map a large file, and so save the copy that a read makes.

Nothing that is found in a mapping counts until the file has proved unchanged or longer; otherwise that part
is read after all. Each job has a mapping of its own, so that all threads share the cost of unmapping, and a
truncation or a page fault concerns one job. native/blocks/guarded_mapping.h tells how SIGBUS is survived.
"""

from dejafind import _native
from dejafind.blocks import defaults
from dejafind.blocks.block import Block, piece
from dejafind.blocks.jobs import Job
from dejafind.blocks.large_files import LargeFile, PieceAt, failed, large_buffer
from dejafind.system.read_hints import advice_for_mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_POPULATE_READ = 22  # for madvise, from Linux 5.14. Before that, the searching thread does the waiting
_FEW_LINES = 32  # so small a fraction of a block is copied, which costs less than a block of its own


def first_job(file: LargeFile) -> Job:
    """The first job for a file that may be mapped."""
    return _Offer(file) if file.reading.prefilter and _has_huge_lines(file) else job_at(file, 0)


def _has_huge_lines(file: LargeFile) -> bool:
    """Whether a line that fits no buffer lies at a quarter, a half or three quarters of a cached file."""
    if not file.source.mappable or (mapping := _native.map_text(file.file.number)) is None:
        return False
    cuts, length = file.reading.cuts, file.reading.buffer_size
    starts = [file.size * quarter // 4 for quarter in (1, 2, 3)]
    return any(not _native.find_cut(mapping, cuts, start, start + length, False) for start in starts)


class _Offer(Job):
    """Lets the consumer search a file of huge lines in one mapping.

    Threads cannot share a line, and as a piece it would be passed over four times and copied.
    """

    def __init__(self, file: LargeFile) -> None:
        self._file = file
        self.source = file.source

    def read(self) -> "tuple[Block, Sequence[Job]]":
        block = piece(self._file.source, memoryview(b""), 0, False, False)
        block.offers_mapping = True
        if_declined = job_at(self._file, 0)
        if_declined.in_turn = if_declined.for_consumer = True
        return block, [if_declined]


def job_at(file: LargeFile, offset: int) -> Job:
    """The job for the file from `offset` on. Its end is read, since the file may grow meanwhile."""
    stop = offset + defaults.BLOCKS_PER_MAPPING * file.reading.block_size
    if stop >= file.size or not file.may_map:
        return PieceAt(file, offset)
    return (_Fetch if file.for_reader else _searching(file))(file, offset, stop)


def _searching(file: LargeFile) -> "type[_Span]":
    return _PrefilteredSpan if file.reading.prefilter else _MappedSpan


class _Span(Job):
    """Takes the place of the pieces from `offset` to `stop`."""

    leads_on = True  # the job for the next span comes from it

    def __init__(self, file: LargeFile, offset: int, stop: int) -> None:
        self._file = file
        self._offset = offset
        self._stop = stop
        self.source = file.source

    def split(self) -> Job | None:
        return job_at(self._file, self._stop) if self.leads_on else None

    def _map(self) -> "_native.MappedText | None":
        file = self._file
        mapping = _native.map_text(file.file.number) if file.may_map else None
        if mapping is None:
            file.may_map = False
        else:
            # By default a page that is not cached brings in a huge one, which makes for few and long reads.
            mapping.advise(advice_for_mapping(file.reading.advice or "hugepage"), self._offset, self._stop)
        return mapping

    def _read_instead(self) -> "tuple[None, Sequence[Job]]":
        return None, [PieceAt(self._file, self._offset, self._stop)]


class _Fetch(_Span):
    """Has the reading thread bring a span into the page cache, with no copy, for any thread to search."""

    for_reader = True

    def read(self) -> "tuple[None, Sequence[Job]]":
        if (mapping := self._map()) is None:
            return self._read_instead()
        mapping.advise(_POPULATE_READ, self._offset, self._stop)
        search = _searching(self._file)(self._file, self._offset, self._stop)
        search.leads_on = False
        return None, [search]


class _MappedSpan(_Span):
    """Gives the mapping itself to a task that can be repeated."""

    def read(self) -> "tuple[Block | None, Sequence[Job]]":
        self._mapping = self._map()
        if self._mapping is None:
            return self._read_instead()
        data = memoryview(self._mapping)[self._offset : self._stop]
        has_shrunk = len(data) < self._stop - self._offset
        return piece(self._file.source, data, self._offset, self._offset == 0, has_shrunk), ()

    def jobs_instead(self) -> "Sequence[Job]":
        if self._mapping is None or self._mapping.is_intact():
            return ()
        self._file.may_map = False
        return self._read_instead()[1]


class _PrefilteredSpan(_Span):
    """Looks through the mapping for the lines that may match. Only those are given to the task."""

    def read(self) -> "tuple[None, Sequence[Job]]":
        file, prefilter = self._file, self._file.reading.prefilter
        if (mapping := self._map()) is None:
            return self._read_instead()
        assert prefilter
        ranges = _native.candidate_ranges(
            prefilter.matcher,
            mapping,
            self._offset,
            self._stop,
            file.reading.block_size,
            prefilter.head,
            prefilter.before,
            prefilter.after,
            prefilter.counts_lines,
        )
        jobs = [] if ranges is None else self._jobs_for(ranges, mapping)
        if ranges is None or not mapping.is_intact():
            file.may_map = False
            return self._read_instead()
        return None, jobs

    def _jobs_for(self, ranges: bytes, mapping: "_native.MappedText") -> list[Job]:
        file, text, words = self._file, memoryview(mapping), iter(memoryview(ranges).cast("q"))
        largest_gathered = file.reading.block_size // _FEW_LINES
        jobs: list[Job] = []
        runs: list[tuple[bytes, int, int]] = []
        for start, end, bytes_skipped, lines_skipped in zip(words, words, words, words, strict=True):
            if end - start > largest_gathered:
                jobs.append(_Range(file, mapping, start, end, bytes_skipped, lines_skipped))
                runs = []
                continue
            if runs:
                runs[-1] = runs[-1][0], bytes_skipped, lines_skipped
            else:
                block = piece(file.source, memoryview(b""), start, start == bytes_skipped, False)
                block.skipped, block.runs = (bytes_skipped, lines_skipped), runs
                jobs.append(_Gathered(block))
            runs.append((bytes(text[start:end]), 0, 0))
        return jobs


class _Gathered(Job):
    """Gives short runs of lines that a prefilter has kept, which have been copied already."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self.source = block.source

    def read(self) -> "tuple[Block, Sequence[Job]]":
        return self._block, ()


class _Range(Job):
    """Some whole lines that a prefilter has kept. Many are left in the mapping for a repeatable task."""

    def __init__(
        self,
        file: LargeFile,
        mapping: "_native.MappedText",
        start: int,
        end: int,
        bytes_skipped: int,
        lines_skipped: int,
    ) -> None:
        reading = file.reading
        self._file = file
        self._start = start
        self._size = end - start
        self._skipped = bytes_skipped, lines_skipped
        self._is_first = start == bytes_skipped
        gains = self._size <= reading.buffer_size and not self._is_first
        self._mapping = mapping if gains and reading.is_repeatable else None
        self.source = file.source

    def read(self) -> "tuple[Block, Sequence[Job]]":
        file, start, end = self._file, self._start, self._start + self._size
        if self._mapping is None or not file.may_map:
            self._mapping = None
            return self._copied(), ()
        block = piece(file.source, memoryview(self._mapping)[start:end], start, False, False)
        block.skipped = self._skipped
        block.read_again = lambda at: file.read(start + at, end)
        return block, ()

    def jobs_instead(self) -> "Sequence[Job]":
        if self._mapping is None or self._mapping.is_intact():
            return ()
        self._file.may_map = False
        return [self]

    def _copied(self) -> Block:
        file, reading, start, first = self._file, self._file.reading, self._start, self._is_first
        is_pooled = self._size <= reading.buffer_size
        buffer = (
            reading.buffers.take(reading.buffer_size) if is_pooled else memoryview(large_buffer(self._size))
        )
        try:
            filled = file.read_into(buffer, 0, self._size, start)
        except OSError as error:
            return failed(piece(file.source, memoryview(b""), start, first, True), error)
        block = piece(file.source, buffer[:filled], start, first, filled < self._size)
        block.skipped = self._skipped
        if is_pooled:
            block.borrow(reading.buffers, buffer)
        return block
