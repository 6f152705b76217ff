"""Counts the files of a tree, reading only those whose counts the index does not hold."""

from dejafind import _native
from dejafind.contents.background import IndexerLauncher, IndexJob
from dejafind.contents.counts import KnownCounts
from dejafind.query.stamps import cost_of
from dejafind.scan.wc import COUNT_WIDTH, ROW_SIZE, Counted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from dejafind.contents.segments import ContentIndex
    from dejafind.context import Context
    from dejafind.engine.walks import Walks
    from dejafind.query.inputs import Batch
    from dejafind.query.specs import CacheSpec
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec


class TreeCounter:
    """Counts the trees of one search. `read` counts batches of files live, with one result for each."""

    def __init__(
        self,
        walks: "Walks",
        cache: "CacheSpec",
        rules: int,
        read: "Callable[[Iterable[Batch]], Iterator[Counted]]",
        ctx: "Context",
    ) -> None:
        self._walks = walks
        self._rules = rules
        self._read = read
        self._ctx = ctx
        self._launcher = IndexerLauncher(cache, ctx)

    def counts(self, source: "FileSource", spec: "WalkSpec") -> "Iterator[Counted]":
        """The counts of the files of one walk."""
        # Widths depend on the C library's tables, so they are not remembered.
        store = None if self._rules & COUNT_WIDTH else self._walks.store_for_contents(spec.real)
        index = store and self._walks.content_index(store)
        if index and (index.files or not self._launcher.obstacle(index.store, spec.real)):
            return self._through_index(index, source, spec)
        return self._read(source.files(spec, self._ctx))

    def _through_index(
        self, index: "ContentIndex", source: "FileSource", spec: "WalkSpec"
    ) -> "Iterator[Counted]":
        known = KnownCounts(index, self._rules)
        job = IndexJob(root=spec.root, rules=spec.rules)
        unindexed_cost = files = read = 0
        for batch in source.files(spec.replace(with_stamps=True), self._ctx):
            numbers = index.numbers_of(batch)
            rows, unknown = known.look_up(numbers)
            counted = Counted(batch.paths, b"")
            if 1 in unknown:
                unindexed_cost += cost_of(batch.subset(index.lacks(numbers)).stamps)
                self._launcher.consider(index.store, spec.real, job, unindexed_cost)
                some = batch.subset(unknown)
                places = _native.positions(unknown)
                for live in self._read([some]):
                    _native.scatter(rows, places, live.rows, ROW_SIZE)
                    place_of = memoryview(places).cast("I")
                    counted.errors = {place_of[row]: error for row, error in live.errors.items()}
                    counted.unopened = {place_of[row] for row in live.unopened}
                read += some.count
            files += batch.count
            counted.rows = bytes(rows)
            yield counted
        self._ctx.stats.notes.append(
            f"files: {files} checked, {files - read} counted from the index, {read} read"
        )
