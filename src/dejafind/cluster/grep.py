"""grep on a cluster. Workers search and format; the client walks, and puts their findings in order.

A large file takes two rounds. The first surveys each range: it counts the lines, and makes sure that the text
is plain, since a NUL or a byte-order mark changes how the whole file is shown. The second searches each
range, knowing the number of its first line.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from dejafind import _native
from dejafind._native import FileProgress
from dejafind.blocks.block import BufferPool
from dejafind.blocks.pipeline import block_size_of
from dejafind.cluster import shares
from dejafind.cluster.job import ClusterJob
from dejafind.cluster.shares import LargeFile, LocalOperand, NameBatch, Share
from dejafind.cluster.tasks import Task, TaskRunner
from dejafind.cluster.worker_cache import FileGroup, GroupSource
from dejafind.context import Context
from dejafind.engine.grep import GrepSearch, would_be_mapped
from dejafind.engine.resources import Resources
from dejafind.errors import DejaError
from dejafind.query.grep import GrepQuery
from dejafind.query.specs import REGULAR_FILES, CacheSpec
from dejafind.scan import wc
from dejafind.scan.grep_plan import UNLIMITED, Findings, Format, carry_on

# In blocks of output. A task starts no further group once it has the first amount. If a group takes it past
# the second, that group is left to the client, which can print as it goes.
_ENOUGH_OUTPUT, _MOST_OUTPUT = 4, 16
_BYTE_ORDER_MARK_STARTS = b"\xef\xfe\xff"

# Work that is still to do, or its result. A group outside any share is for the client to search.
_Step: TypeAlias = NameBatch | Share | LargeFile | LocalOperand | FileGroup | Findings


@dataclass
class _TaskResult:
    """What a task found and the work that it left, in order."""

    steps: list[_Step]
    cost: float = 0  # in shares
    output: int = 0  # in bytes
    ruled_out: int = 0  # files


@dataclass
class _RangeSurvey:
    lines: int = 0
    first_cut: int = 0  # where in the file the range's first line ends; 0 if none does
    is_plain: bool = True


@dataclass
class _RangeFindings:
    shown: Findings  # its lines, without what starts or ends a file
    progress: FileProgress
    error: Exception | None = None


class _TooMuchToSend(Exception):
    pass


class GrepJob(ClusterJob):
    """The tasks of grep."""

    query: GrepQuery
    search: GrepSearch

    def __init__(self, query: GrepQuery, format: Format, ctx: Context) -> None:
        # Each machine numbers its devices differently, so a worker knows the output only by its inode.
        super().__init__(query.replace(output_file=(0, 0)), query.operands, ctx)
        _, self._output_inode = query.output_file
        self._format = format

    def _new_search(self) -> GrepSearch:
        return GrepSearch(
            self.query, self._format, self.ctx, Resources(buffers=BufferPool()), self._limit_output
        )

    def _limit_output(self, found: Findings) -> None:
        if found.size() > _MOST_OUTPUT * self.query.read.block_size:
            raise _TooMuchToSend

    def search_batch(self, batch: NameBatch) -> _TaskResult:
        """Divide a batch, and go on as `search_shares`."""
        work = shares.divide(batch, self.query.read.block_size, self.ctx.cwd, self._output_inode)
        return self.search_shares(work)

    def search_shares(self, work: Iterable[Share | LargeFile | FileGroup]) -> _TaskResult:
        """Search until that has cost a share or given enough output, and leave the rest as it is."""
        result, block_size = _TaskResult([]), self.query.read.block_size
        at_first, searched = self.ctx.stats.ruled_out_files, 0
        for step in work:
            if not isinstance(step, Share) or result.cost >= 1:
                result.steps.append(step)
                continue
            groups = step.groups.copy()
            while groups and result.output <= _ENOUGH_OUTPUT * block_size:
                result.cost += shares.cost_of(groups[:1], block_size)
                result.steps.append(self._search_group(groups.pop(0), result))
                searched += 1
            result.steps += [Share(groups[at : at + searched]) for at in range(0, len(groups), searched)]
        result.ruled_out = self.ctx.stats.ruled_out_files - at_first
        return result

    def _search_group(self, group: FileGroup, result: _TaskResult) -> Findings | FileGroup:
        """All that a group gives; or the group itself, if that is too much to send."""
        stats, whole = self.ctx.stats, Findings()
        files, size = stats.ruled_out_files, stats.ruled_out_bytes
        try:
            for found in self.search.findings(group.operands, self._source_of(group)):
                whole.items += found.items
                whole.count(found.totals)
                result.output += found.size()
                if result.output > _MOST_OUTPUT * self.query.read.block_size:
                    return group
                if whole.results and self._format.ends_at_first_result:
                    break
        except _TooMuchToSend:
            return group
        whole.files += stats.ruled_out_files - files
        whole.searched += stats.ruled_out_bytes - size
        return whole

    def survey(self, path: bytes, start: int, end: int | None) -> _RangeSurvey:
        """Count the lines of a range, and tell whether it can be searched apart from the rest."""
        survey = _RangeSurvey()
        for block in shares.read_range(path, start, end, self.query.read, self.search):
            data = block.data
            is_marked = not start and block.first and bool(data) and data[0] in _BYTE_ORDER_MARK_STARTS
            has_nul = self.search.plan.detects_binary and _native.find_cut(data, b"\0", 0, len(data), False)
            if block.error or is_marked or has_nul:
                return _RangeSurvey(is_plain=False)
            survey.lines += _native.count_text(wc.NOTHING, data, 0)[wc.LINES]
            if survey.lines and not survey.first_cut:
                survey.first_cut = start + block.offset + _native.find_cut(data, b"\n", 0, len(data), False)
        # Ranges are moved to line ends, so a line longer than a range would leave their size unbounded.
        survey.is_plain = bool(survey.lines) or end is None
        return survey

    def search_range(self, path: bytes, start: int, end: int | None, line: int) -> _RangeFindings:
        """Search a range of whole lines, the first of which has the number `line`."""
        kernel, found = self.search.plan.kernel, _RangeFindings(Findings(), FileProgress())
        progress, shown = found.progress, found.shown
        progress.offset, progress.line = start, line
        progress.shown_to = start  # the client starts the file
        for block in shares.read_range(path, start, end, self.query.read, self.search, b"\n"):
            try:
                shown.add(
                    kernel.report(progress, path, b"", block.data, *kernel.select(block.data), shown.add)
                )
                found.error = block.error
            except ValueError as reason:  # a matcher gave up
                found.error = DejaError(f"{os.fsdecode(path)}: {reason}")
            if found.error or found.progress.stopped:
                break
        return found


def findings(runner: TaskRunner, query: GrepQuery, local: GrepSearch) -> Generator[Findings, None, None]:
    """What `local` would find by itself."""
    ctx, block_size = local.ctx, block_size_of(query.read)
    if not query.is_in_walk_order:
        ctx.stats.notes.append("cluster: not used, because the files are sorted")
        yield from local.findings(query.operands)
        return
    query = query.replace(
        read=query.read.replace(block_size=block_size),  # a worker's default may differ
        may_map=query.may_map and would_be_mapped(query.operands, ctx.cwd),  # it depends on all the operands
    )
    runner.begin(GrepJob(query, local.plan.format, ctx), ctx)
    merge = _FindingsMerge(runner, local)
    yield from merge.findings(shares.batches(query.operands, local, REGULAR_FILES, block_size))
    ctx.stats.notes += runner.summary(), f"  {merge.ruled_out} files ruled out by the workers' pools"


class _FindingsMerge:
    """Turns work into tasks, and their results into findings. `local` searches what is left to the client."""

    def __init__(self, runner: TaskRunner, local: GrepSearch) -> None:
        self._runner = runner
        self._local = local
        self._plan = plan = local.plan
        self._block_size = block_size_of(local.query.read)
        looks_around = plan.before or plan.after or plan.passthru or plan.multiline or plan.per_file
        stops_midway = plan.limit not in (1, UNLIMITED) or plan.spec.stop_on_nonmatch
        is_converted = local.query.read.converts or plan.spec.encoding not in ("auto", "none")
        self._splits_files = not (looks_around or stops_midway or is_converted or plan.spec.null_data)
        self.ruled_out = 0

    @cached_property
    def _uncached(self) -> GrepSearch:
        """Searches the groups that workers hand back, which the client's pool must not start to index."""
        query = self._local.query.replace(cache=CacheSpec(enabled=False))
        return GrepSearch(query, self._plan.format, self._local.ctx, Resources(), self._local.drain)

    def findings(self, work: Iterable[_Step], depth: int = 0) -> Iterator[Findings]:
        surveyed = self._runner.in_order(self._surveys(work), depth)
        for step, result in self._runner.in_order(self._searches(surveyed), depth):
            if isinstance(step, Findings):
                for item in step.items:
                    if isinstance(item, Exception):
                        self._runner.raise_if_worker_only(item)
                yield step
            elif isinstance(step, LocalOperand):
                yield from self._local.findings([step.operand])
            elif isinstance(step, FileGroup):
                yield from self._uncached.findings(step.operands, GroupSource(step))
            elif isinstance(result, _TaskResult):
                self._runner.add_load(step.worker, result.cost - step.about)
                self.ruled_out += result.ruled_out
                yield from self.findings(result.steps, depth + 1)
            elif not step.about[0].has_ended:
                file, progress = step.about
                yield self._of_range(file, progress, result, is_last=step.arguments[2] is None)

    def _surveys(self, work: Iterable[_Step]) -> Iterator[_Step | Task]:
        """The work as it is, with the surveys of each large file before it."""
        for step in work:
            if isinstance(step, LargeFile) and self._splits_files:
                for start, end in step.ranges(self._block_size):
                    if not step.is_plain:
                        break
                    worker = self._runner.place(b"%d%b" % (start, step.path), shares.RANGE_COST)
                    yield Task(GrepJob.survey, (step.path, start, end), worker, step)
            yield step

    def _searches(
        self, surveyed: Iterable[tuple[_Step | Task, Any]]
    ) -> Iterator[Task | LocalOperand | FileGroup | Findings]:
        """The tasks that search the work. Each is `about` its cost, or else its file and its progress."""
        surveys: list[tuple[str, _RangeSurvey]] = []
        for step, result in surveyed:
            if isinstance(step, Task):
                surveys.append((step.worker, result))
                step.about.is_plain &= result.is_plain
                continue
            if isinstance(step, NameBatch):
                yield self._task(GrepJob.search_batch, step, step.paths[0], shares.BATCH_COST)
            elif isinstance(step, Share):
                cost = shares.cost_of(step.groups, self._block_size)
                yield self._task(GrepJob.search_shares, [step], step.groups[0].paths[0], cost)
            elif not isinstance(step, LargeFile):
                yield step
            elif surveys and step.is_plain:
                yield from self._ranges(step, surveys)
            else:
                whole = Share([FileGroup(step.root, [step.path], step.size)])
                yield self._task(GrepJob.search_shares, [whole], step.path, 1)
            surveys = []

    def _task(self, method: Callable[..., _TaskResult], work: object, key: bytes, cost: float) -> Task:
        return Task(method, (work,), self._runner.place(key, cost), cost)

    def _ranges(self, file: LargeFile, surveys: list[tuple[str, _RangeSurvey]]) -> Iterator[Task]:
        """A task for each range, moved to the end of its first line, on the worker that has just read it."""
        progress, start, line, lines_before = FileProgress(), 0, 1, 0
        ends = [survey.first_cut or None for _, survey in surveys[1:]]
        for (worker, survey), end in zip(surveys, [*ends, None], strict=True):
            yield Task(GrepJob.search_range, (file.path, start, end, line), worker, (file, progress))
            if end is None or file.has_ended:
                return
            lines_before += survey.lines
            start, line = end, lines_before + 2

    def _of_range(
        self, file: LargeFile, progress: FileProgress, result: _RangeFindings, *, is_last: bool
    ) -> Findings:
        """One range's lines, and the end of the file if that is its last or the search stopped in it."""
        kernel, found = self._plan.kernel, Findings()
        if result.shown.items and progress.shown_to < 0:
            found.add(kernel.start_of_file(progress, file.path))
        elif progress.shown_to < 0:
            result.progress.shown_to = -1
        found.items += result.shown.items
        carry_on(progress, result.progress)
        file.has_ended = bool(result.error or result.progress.stopped or is_last)
        if result.error:
            self._runner.raise_if_worker_only(result.error)
            found.add(result.error)
        elif file.has_ended:
            output, totals = kernel.end_of_file(progress, file.path)
            found.add(output)
            found.count(totals)
        return found
