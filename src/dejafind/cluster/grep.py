"""grep on a cluster. Workers search and format; the client walks, and puts their findings in order.

A large file takes two rounds. The first counts the lines of each range, and makes sure that the file is plain
text, which decides how all of it is shown. The second searches each range, knowing its first line's number.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from dejafind import _native
from dejafind.blocks.block import Buffers
from dejafind.cluster import shares
from dejafind.cluster.helper import Job
from dejafind.cluster.link import Cluster, Task
from dejafind.cluster.shares import LargeFile, Local, NameBatch, Share
from dejafind.cluster.worker_cache import FileGroup, Settings, WorkerSession
from dejafind.engine.grep import Grep, GrepOptions, would_be_mapped
from dejafind.engine.session import Session
from dejafind.errors import DejaError
from dejafind.scan import wc
from dejafind.scan.grep_file import Findings
from dejafind.scan.grep_plan import UNLIMITED, FileProgress, FileReport, Format, Line, words_of
from dejafind.scan.grep_task import GrepTask

if TYPE_CHECKING:
    from dejafind.engine.inputs import Operand

# In blocks of output. A task stops early once it has the first. A lot that passes the second is left to the
# client, which can print as it goes.
_ENOUGH_OUTPUT, _MOST_OUTPUT = 4, 16
_STARTS_OF_MARKS = b"\xef\xfe\xff"


# A bare lot is for the client to search.
_Step: TypeAlias = NameBatch | Share | LargeFile | Local | FileGroup | Findings


@dataclass
class _Progress:
    """What a task found, with the work that it left in between."""

    steps: list[_Step]
    cost: float = 0
    output: int = 0
    ruled_out: int = 0
    succeeded: bool = False  # the format's


@dataclass
class _Survey:
    lines: int = 0
    first_cut: int = 0  # where in the file the range's first line ends; 0 if none does
    is_plain: bool = True


@dataclass
class _RangeFindings:
    shown: list[tuple[bytes, list[Line]]]
    tally: FileProgress
    error: Exception | None = None


class GrepJob(Job):
    output_inode = 0

    def __init__(
        self, session: Session | None, operands: "Sequence[Operand]", options: GrepOptions, format: Format
    ) -> None:
        super().__init__(session, operands)
        self.options = options
        self.format = format

    def prepare(self) -> None:
        self.options.buffers = Buffers(self.options.block_size)
        self._search = Grep(self.options, self.format)
        self._weigh = GrepTask(self._search.plan, False).weigh

    def search_batch(self, batch: NameBatch) -> _Progress:
        return self.search(shares.divide(batch, self.options.block_size, self.output_inode))

    def search(self, work: Iterable[Share | LargeFile | FileGroup]) -> _Progress:
        """Search until that has cost a share or given enough output, and leave the rest as it is."""
        progress, block_size = _Progress([]), self.options.block_size
        at_first, searched = self.session.ruled_out_files, 0
        for step in work:
            if not isinstance(step, Share) or progress.cost >= 1:
                progress.steps.append(step)
                continue
            lots = step.lots.copy()
            while lots and progress.output <= _ENOUGH_OUTPUT * block_size:
                progress.cost += shares.cost_of(lots[:1], block_size)
                progress.steps.append(self._search_lot(lots.pop(0), progress))
                searched += 1
            progress.steps += [Share(lots[at : at + searched]) for at in range(0, len(lots), searched)]
        progress.ruled_out = self.session.ruled_out_files - at_first
        progress.succeeded = self.format.succeeded
        return progress

    def _search_lot(self, lot: FileGroup, progress: _Progress) -> Findings | FileGroup:
        session, whole = self.session, Findings()
        files, size = session.ruled_out_files, session.ruled_out_bytes
        for found in _findings_of(lot, self._search, session):
            whole.items += found.items
            whole.count(found.files, found.matched_files, found.matched_lines, found.matches, found.searched)
            progress.output += self._weigh((found, b""))
            if progress.output > _MOST_OUTPUT * self.options.block_size:
                return lot
        whole.count(session.ruled_out_files - files, 0, 0, 0, session.ruled_out_bytes - size)
        return whole

    def survey(self, path: bytes, start: int, end: int | None) -> _Survey:
        survey = _Survey()
        for block in shares.read_range(path, start, end, self.options):
            data = block.data
            is_marked = not start and block.first and bool(data) and data[0] in _STARTS_OF_MARKS
            has_nul = self._search.plan.detects_binary and _native.find_cut(data, b"\0", 0, len(data), False)
            if block.error or is_marked or has_nul:
                return _Survey(is_plain=False)
            survey.lines += _native.count_text(wc.NOTHING, data, 0)[wc.LINES]
            if survey.lines and not survey.first_cut:
                survey.first_cut = start + block.offset + _native.find_cut(data, b"\n", 0, len(data), False)
        survey.is_plain = bool(survey.lines) or end is None  # a longer line would make a range of any size
        return survey

    def search_range(self, path: bytes, start: int, end: int | None, line: int) -> _RangeFindings:
        plan, found = self._search.plan, _RangeFindings([], FileProgress())
        found.tally.offset, found.tally.line = start, line
        for block in shares.read_range(path, start, end, self.options, b"\n"):
            try:
                (output, records, texts), tally = plan.kernel.report(
                    found.tally.packed(), path, b"", block.data, *plan.kernel.select(block.data, True)
                )
                if output or records:
                    found.shown.append((output, plan.lines(records, texts)))
                found.tally, found.error = FileProgress(words_of(tally)), block.error
            except ValueError as reason:  # a matcher gave up
                found.error = DejaError(f"{os.fsdecode(path)}: {reason}")
            if found.error or found.tally.stopped:
                break
        return found


def _findings_of(
    lot: FileGroup, search: Grep, session: WorkerSession, leave_out: tuple[int, int] = (0, 0)
) -> Iterator[Findings]:
    session.lot = lot
    return (
        search.findings(None, lot.paths)
        if lot.root is None
        else search.findings(session, [lot.root], leave_out)
    )


class ClusterGrep(Grep):
    def __init__(self, options: GrepOptions, format: Format, scheduler: object) -> None:
        super().__init__(options, format)
        self._cluster = Cluster(scheduler)

    def findings(
        self, session: Session | None, operands: "Sequence[Operand]", leave_out: tuple[int, int] = (0, 0)
    ) -> Generator[Findings, None, None]:
        notes = session.notes if session else []
        if not self._options.is_in_walk_order:
            notes.append("cluster: not used, because the files are sorted")
            yield from super().findings(session, operands, leave_out)
            return
        options = shares.for_workers(self._options)
        options.may_map = options.may_map and would_be_mapped(operands)  # no one lot can tell
        job = GrepJob(session, operands, options, self.plan.format)
        job.output_inode = leave_out[1]
        self._cluster.begin(job)
        walk = (lambda root: session.files(root, options)) if session else None
        merge = _Merge(self._cluster, Grep(options, self.plan.format), session, leave_out)
        yield from merge.findings(shares.batches(operands, walk, options.block_size))
        notes += self._cluster.summary(), f"  {merge.ruled_out} files ruled out by the workers' pools"


class _Merge:
    def __init__(
        self, cluster: Cluster, here: Grep, session: Session | None, leave_out: tuple[int, int]
    ) -> None:
        self._cluster = cluster
        self._here = here
        self._session = session
        self._leave_out = leave_out
        self._plan = plan = here.plan
        self._options = options = cast(GrepOptions, plan.options)
        looks_around = plan.before or plan.after or plan.passthru or plan.multiline or plan.per_file
        stops_midway = plan.limit not in (1, UNLIMITED) or options.stop_on_nonmatch
        is_converted = options.search_zip or options.pre or options.encoding not in ("auto", "none")
        self._splits_files = not (looks_around or stops_midway or is_converted or options.null_data)
        self.ruled_out = 0

    def findings(self, work: Iterable[_Step], depth: int = 0) -> Iterator[Findings]:
        surveyed = self._cluster.in_order(self._surveys(work), depth)
        for step, result in self._cluster.in_order(self._searches(surveyed), depth):
            if isinstance(step, Findings):
                for item in step.items:
                    if isinstance(item, Exception):
                        self._cluster.check(item)
                yield step
            elif isinstance(step, Local):
                yield from self._here.findings(self._session, [step.operand], self._leave_out)
            elif isinstance(step, FileGroup):
                yield from _findings_of(step, self._here, WorkerSession(Settings()), self._leave_out)
            elif isinstance(result, _Progress):
                self._cluster.charge(step.worker, result.cost - step.about)
                self._plan.format.succeeded |= result.succeeded
                self.ruled_out += result.ruled_out
                yield from self.findings(result.steps, depth + 1)
            elif not step.about[0].has_ended:
                file, report = step.about
                yield self._of_range(file, report, result, is_last=step.arguments[2] is None)

    def _surveys(self, work: Iterable[_Step]) -> Iterator[_Step | Task]:
        """The work as it is, with the surveys of each large file before it."""
        for step in work:
            if isinstance(step, LargeFile) and self._splits_files:
                for start, end in step.ranges(self._options.block_size):
                    if not step.is_plain:
                        break
                    worker = self._cluster.place(b"%d%b" % (start, step.path), shares.RANGE_COST)
                    yield Task(GrepJob.survey, (step.path, start, end), worker, step)
            yield step

    def _searches(
        self, surveyed: Iterable[tuple[_Step | Task, Any]]
    ) -> Iterator[Task | Local | FileGroup | Findings]:
        surveys: list[tuple[str, _Survey]] = []
        for step, result in surveyed:
            if isinstance(step, Task):
                surveys.append((step.worker, result))
                step.about.is_plain &= result.is_plain
                continue
            if isinstance(step, NameBatch):
                yield self._task(GrepJob.search_batch, step, step.paths[0], shares.BATCH_COST)
            elif isinstance(step, Share):
                cost = shares.cost_of(step.lots, self._options.block_size)
                yield self._task(GrepJob.search, [step], step.lots[0].paths[0], cost)
            elif not isinstance(step, LargeFile):
                yield step
            elif surveys and step.is_plain:
                yield from self._ranges(step, surveys)
            else:
                whole = Share([FileGroup(step.root, [step.path], step.size)])
                yield self._task(GrepJob.search, [whole], step.path, 1)
            surveys = []

    def _task(self, method: Callable[..., _Progress], work: object, key: bytes, cost: float) -> Task:
        return Task(method, (work,), self._cluster.place(key, cost), cost)

    def _ranges(self, file: LargeFile, surveys: list[tuple[str, _Survey]]) -> Iterator[Task]:
        """Each is moved to the end of its first line, and goes to the worker that has just read it."""
        report, start, line, lines_before = FileReport(file.path, FileProgress()), 0, 1, 0
        ends = [survey.first_cut or None for _, survey in surveys[1:]]
        for (worker, survey), end in zip(surveys, [*ends, None], strict=True):
            yield Task(GrepJob.search_range, (file.path, start, end, line), worker, (file, report))
            if end is None or file.has_ended:
                return
            lines_before += survey.lines
            start, line = end, lines_before + 2

    def _of_range(
        self, file: LargeFile, report: FileReport, result: _RangeFindings, *, is_last: bool
    ) -> Findings:
        plan, tally, found = self._plan, report.tally, Findings()
        tally.hits += result.tally.hits
        tally.matched_lines += result.tally.matched_lines
        tally.matches += result.tally.matches
        tally.searched = result.tally.searched
        for output, lines in result.shown:
            found.add(plan.format.body(plan, report, output, lines))
        file.has_ended = bool(result.error or result.tally.stopped or is_last)
        if result.error:
            self._cluster.check(result.error)
            found.add(result.error)
        elif file.has_ended:
            found.count(1, tally.hits > 0, tally.matched_lines, tally.matches, tally.searched)
            found.add(plan.format.end(plan, report))
        return found
