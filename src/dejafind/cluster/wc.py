"""wc on a cluster. Workers count shares and ranges; the client joins the ranges of each large file."""

from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from typing import TypeAlias

from dejafind.blocks.block import BufferPool
from dejafind.blocks.pipeline import block_size_of
from dejafind.cluster import shares
from dejafind.cluster.job import ClusterJob
from dejafind.cluster.shares import LargeFile, LocalOperand, NameBatch, Share
from dejafind.cluster.tasks import Task, TaskRunner
from dejafind.cluster.worker_cache import FileGroup
from dejafind.engine.resources import Resources
from dejafind.engine.wc import WcSearch
from dejafind.query.wc import WcQuery
from dejafind.scan import wc
from dejafind.scan.wc import Counted

# Work that is still to do, or its result.
_Step: TypeAlias = NameBatch | Share | LargeFile | LocalOperand | Counted


class WcJob(ClusterJob):
    """The tasks of wc."""

    query: WcQuery
    search: WcSearch

    def _new_search(self) -> WcSearch:
        return WcSearch(self.query, self.ctx, Resources(buffers=BufferPool()))

    def count_batch(self, batch: NameBatch) -> tuple[list[_Step], float]:
        """Divide a batch, and go on as `count_shares`."""
        return self.count_shares(shares.divide(batch, self.query.read.block_size, self.ctx.cwd))

    def count_shares(self, work: Iterable[Share | LargeFile | FileGroup]) -> tuple[list[_Step], float]:
        """Count about one share. Gives the counts and the remaining work, in order, and the cost."""
        steps, cost = list[_Step](), 0.0
        for step in work:
            if isinstance(step, LargeFile) or (isinstance(step, Share) and cost >= 1):
                steps.append(step)
                continue
            groups = step.groups if isinstance(step, Share) else [step]
            steps += [counted for group in groups for counted in self._count_group(group)]
            cost += shares.cost_of(groups, self.query.read.block_size)
        return steps, cost

    def _count_group(self, group: FileGroup) -> Iterator[Counted]:
        if group.root is None or not self.ctx.cwd.is_directory(group.root or b"."):
            return self.search.counts(group.paths)
        return self.search.counts([group.root], self._source_of(group))

    def count_range(
        self, path: bytes, start: int, end: int | None
    ) -> tuple[list[wc.CountedPiece], Exception | None]:
        """The counts of the pieces of part of a file, and any error that ended the reading."""
        pieces, error = [], None
        for block in shares.read_range(path, start, end, self.query.read, self.search):
            pieces.append(wc.CountedPiece(block.data, self.search.counting.rules))
            error = block.error
        return pieces, error


def counts(runner: TaskRunner, query: WcQuery, local: WcSearch) -> Generator[Counted, None, None]:
    """What `local` would count by itself."""
    block_size = block_size_of(query.read)
    query = query.replace(read=query.read.replace(block_size=block_size))  # a worker's default may differ
    runner.begin(WcJob(query, query.operands, local.ctx), local.ctx)
    merge = _CountMerge(runner, local)
    for are_trees, operands in groupby(query.operands, lambda one: shares.is_shared_tree(one, local)):
        if not are_trees:
            yield from merge.counts(shares.batches(operands, local, query.where, block_size))
            continue
        for root in operands:
            yield from merge.counts(shares.batches([root], local, query.where, block_size))
            local.ctx.stats.notes.append(runner.summary())


class _CountMerge:
    """Turns work into tasks, and their results into counts. `local` counts what is left to the client."""

    def __init__(self, runner: TaskRunner, local: WcSearch) -> None:
        self._runner = runner
        self._local = local

    def counts(self, work: Iterable[_Step], depth: int = 0) -> Iterator[Counted]:
        running = wc.NOTHING
        for step, result in self._runner.in_order(self._tasks(work), depth):
            if isinstance(step, Counted):
                for failure in step.errors.values():
                    self._runner.raise_if_worker_only(failure)
                yield step
            elif isinstance(step, LocalOperand):
                yield from self._local.counts([step.operand])
            elif not isinstance(step.about, LargeFile):
                steps, cost = result
                self._runner.add_load(step.worker, cost - step.about)
                yield from self.counts(steps, depth + 1)
            elif not step.about.has_ended:
                (path, start, end), (pieces, error) = step.arguments, result
                running = running if start else wc.NOTHING
                for piece in pieces:
                    running = piece.added_to(running, self._local.counting.rules)
                counted = Counted(path + b"\0", wc.pack(running))
                if error:
                    self._runner.raise_if_worker_only(error)
                    counted.errors, counted.unopened = {0: error}, set() if running[wc.BYTES] else {0}
                if error or end is None:
                    step.about.has_ended = True
                    yield counted

    def _tasks(self, work: Iterable[_Step]) -> Iterator[Task | LocalOperand | Counted]:
        """A task is `about` its large file, or else about the cost that it was placed with."""
        place, block_size = self._runner.place, block_size_of(self._local.query.read)
        for step in work:
            if isinstance(step, NameBatch):
                cost = shares.BATCH_COST
                yield Task(WcJob.count_batch, (step,), place(step.paths[0], cost), cost)
            elif isinstance(step, Share):
                cost = shares.cost_of(step.groups, block_size)
                yield Task(WcJob.count_shares, ([step],), place(step.groups[0].paths[0], cost), cost)
            elif isinstance(step, LargeFile):
                for start, end in step.ranges(block_size):
                    worker = place(b"%d%b" % (start, step.path), shares.RANGE_COST)
                    yield Task(WcJob.count_range, (step.path, start, end), worker, step)
            else:
                yield step
