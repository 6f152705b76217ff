"""wc on a cluster. Workers count shares and ranges; the client joins the ranges of each large file."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from dejafind.blocks.block import Buffers
from dejafind.blocks.inputs import ReadOptions
from dejafind.cluster import shares
from dejafind.cluster.helper import Job
from dejafind.cluster.link import Cluster, Task
from dejafind.cluster.shares import LargeFile, Local, NameBatch, Share
from dejafind.cluster.worker_cache import FileGroup
from dejafind.engine.session import Session
from dejafind.engine.wc import Counted, Counting, count
from dejafind.engine.wc_tree import count_tree
from dejafind.query import Selection, WalkRules
from dejafind.scan import wc
from dejafind.tree.walk import Walk

if TYPE_CHECKING:
    from dejafind.engine.inputs import Operand

_Step: TypeAlias = NameBatch | Share | LargeFile | Local | Counted


class WcJob(Job):
    def __init__(
        self, session: Session | None, operands: "Sequence[Operand]", counting: Counting, options: ReadOptions
    ) -> None:
        super().__init__(session, operands)
        self.counting = counting
        self.options = shares.for_workers(options)

    def prepare(self) -> None:
        self.options.buffers = Buffers(self.options.block_size)

    def count_batch(self, batch: NameBatch) -> tuple[list[_Step], float]:
        return self.count_shares(shares.divide(batch, self.options.block_size))

    def count_shares(self, work: Iterable[Share | LargeFile | FileGroup]) -> tuple[list[_Step], float]:
        """Count until that has cost a share. Gives the counts with the rest in between, and the cost."""
        steps, cost = list[_Step](), 0.0
        for step in work:
            if isinstance(step, LargeFile) or (isinstance(step, Share) and cost >= 1):
                steps.append(step)
                continue
            lots = step.lots if isinstance(step, Share) else [step]
            steps += [counted for lot in lots for counted in self._count_lot(lot)]
            cost += shares.cost_of(lots, self.options.block_size)
        return steps, cost

    def _count_lot(self, lot: FileGroup) -> Iterator[Counted]:
        if lot.root is None:
            return count(lot.paths, self.counting, self.options)
        self.session.lot = lot
        walk = Walk(lot.root, WalkRules(), Selection(), (), self.session.on_error)
        return count_tree(self.session, walk, self.counting, self.options)

    def count_range(
        self, path: bytes, start: int, end: int | None
    ) -> tuple[list[wc.Piece], Exception | None]:
        pieces, error = [], None
        for block in shares.read_range(path, start, end, self.options):
            pieces.append(wc.Piece(block.data, self.counting.rules))
            error = block.error
        return pieces, error


class ClusterWc:
    """Its methods stand in for the engine's functions of the same names."""

    def __init__(self, scheduler: object) -> None:
        self._cluster = Cluster(scheduler)

    def count(
        self, operands: "Sequence[Operand]", counting: Counting, options: ReadOptions
    ) -> Generator[Counted, None, None]:
        if counting.by_size:  # nothing is read
            return count(operands, counting, options)
        self._cluster.begin(WcJob(None, operands, counting, options))
        return self._counts(shares.batches(operands, None, options.block_size), counting, options)

    def count_tree(
        self, session: Session, walk: Walk, counting: Counting, options: ReadOptions
    ) -> Iterator[Counted]:
        if counting.by_size or shares.is_local(walk.root):
            yield from count_tree(session, walk, counting, options)
            return
        self._cluster.begin(WcJob(session, [walk.root], counting, options))
        work = shares.batches([walk.root], lambda _: session.walk(walk), options.block_size)
        yield from self._counts(work, counting, options)
        session.notes.append(self._cluster.summary())

    def _counts(
        self, work: Iterable[_Step], counting: Counting, options: ReadOptions, depth: int = 0
    ) -> Generator[Counted, None, None]:
        running = wc.NOTHING
        for step, result in self._cluster.in_order(self._tasks(work, options.block_size), depth):
            if isinstance(step, Counted):
                for failure in step.errors.values():
                    self._cluster.check(failure)
                yield step
            elif isinstance(step, Local):
                yield from count([step.operand], counting, options)
            elif not isinstance(step.about, LargeFile):
                steps, cost = result
                self._cluster.charge(step.worker, cost - step.about)
                yield from self._counts(steps, counting, options, depth + 1)
            elif not step.about.has_ended:
                (path, start, end), (pieces, error) = step.arguments, result
                running = running if start else wc.NOTHING
                for piece in pieces:
                    running = piece.added_to(running, counting.rules)
                counted = Counted(path + b"\0", wc.pack(running))
                if error:
                    self._cluster.check(error)
                    counted.errors, counted.unopened = {0: error}, set() if running[wc.BYTES] else {0}
                if error or end is None:
                    step.about.has_ended = True
                    yield counted

    def _tasks(self, work: Iterable[_Step], block_size: int) -> Iterator[Task | Local | Counted]:
        place = self._cluster.place
        for step in work:
            if isinstance(step, NameBatch):
                yield Task(
                    WcJob.count_batch, (step,), place(step.paths[0], shares.BATCH_COST), shares.BATCH_COST
                )
            elif isinstance(step, Share):
                cost = shares.cost_of(step.lots, block_size)
                yield Task(WcJob.count_shares, ([step],), place(step.lots[0].paths[0], cost), cost)
            elif isinstance(step, LargeFile):
                for start, end in step.ranges(block_size):
                    worker = place(b"%d%b" % (start, step.path), shares.RANGE_COST)
                    yield Task(WcJob.count_range, (step.path, start, end), worker, step)
            else:
                yield step
