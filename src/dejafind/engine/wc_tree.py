"""Counts the files of a tree, or named ones, reading only those whose counts the index does not hold."""

from dejafind import _native
from dejafind.contents.background import IndexerLauncher, IndexJob
from dejafind.contents.counts import KnownCounts
from dejafind.query.inputs import batch_of
from dejafind.query.specs import WalkRules
from dejafind.query.stamps import cost_of
from dejafind.scan.wc import COUNT_WIDTH, ROW_SIZE, Counted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from dejafind.contents.segments import ContentIndex
    from dejafind.context import Context
    from dejafind.engine.pools import SearchPools
    from dejafind.engine.wc_logs import LogCounts
    from dejafind.query.inputs import Batch
    from dejafind.query.wc import WcQuery
    from dejafind.store.store import Store
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec


class IndexedCounter:
    """Counts the files of one search. `read` counts batches of files live, with one result for each."""

    def __init__(
        self,
        pools: "SearchPools",
        query: "WcQuery",
        rules: int,
        read: "Callable[[Iterable[Batch]], Iterator[Counted]]",
        ctx: "Context",
    ) -> None:
        self._pools = pools
        self._query = query
        self._unpacks = query.read.decompress
        self._rules = rules
        self._read = read
        self._ctx = ctx
        self._launcher = IndexerLauncher(query.cache, ctx)

    def walked(self, source: "FileSource", spec: "WalkSpec") -> "Iterator[Counted]":
        """The counts of the files of one walk."""
        if store := self._useful_store(spec.real):
            return self._through_index(self._pools.content_index(store), source, spec)
        return self._read(source.files(spec, self._ctx))

    def named(self, files: "Batch") -> "Iterator[Counted]":
        """The counts of some named files, among which are archives. Only the pool's logs are asked."""
        from dejafind.engine import named_files

        cwd = self._ctx.cwd
        real = named_files.directory_for(files.split(), cwd)
        if not real:
            self._explain("the named files share only /, or mix absolute and relative paths")
        if not (real and (store := self._useful_store(real))):
            yield from self._read([files])
            return
        files.stamps = named_files.trusted_stamps(files, cwd, store.cache.settings.extra_trusted)
        logs = self._logs(store)
        rows, unknown = bytearray(files.count * ROW_SIZE), bytearray(b"\1" * files.count)
        logs.look_up(files, rows, unknown, bytearray(files.count))
        job = IndexJob(root=real, rules=WalkRules(), archives=True, files=self._query.operands)
        self._launcher.consider(store, real, job, logs.unindexed_cost)
        yield self._completed(files, rows, bytes(unknown), is_named=True)
        self._note(files.count, unknown.count(1))

    def _useful_store(self, real: bytes) -> "Store | None":
        """The pool of a directory, if it has counts or could be given some."""
        if not self._query.cache.enabled:
            return None
        if self._rules & COUNT_WIDTH:  # they depend on the C library's tables
            self._explain("the widths of lines are not remembered")
        elif not (store := self._pools.store_for_contents(real)):
            self._explain("the settings say never to remember this path")
        elif (
            store.manifest.segments
            or store.manifest.logs
            or not (why := self._launcher.obstacle(store, real))
        ):
            return store
        else:
            self._explain(f"there is none, and {why}")
        return None

    def _explain(self, why: str) -> None:
        self._ctx.stats.note_once(f"index: not used, because {why}")

    def _logs(self, store: "Store") -> "LogCounts":
        from dejafind.engine.wc_logs import LogCounts

        return LogCounts(store, self._rules, unpacks=self._unpacks)

    def _through_index(
        self, index: "ContentIndex", source: "FileSource", spec: "WalkSpec"
    ) -> "Iterator[Counted]":
        known = KnownCounts(index, self._rules)
        logs = self._logs(index.store) if self._unpacks or index.store.manifest.logs else None
        job = IndexJob(root=spec.root, rules=spec.rules, archives=self._unpacks)
        unindexed_cost = files = read = 0
        for batch in source.files(spec.replace(with_stamps=True), self._ctx):
            numbers = index.numbers_of(batch)
            rows, mask = known.look_up(numbers)
            unknown, lacking = bytearray(mask), bytearray(index.lacks(numbers))
            if logs:
                logs.look_up(batch, rows, unknown, lacking)
            if 1 in unknown:
                unindexed_cost += cost_of(batch.subset(bytes(lacking)).stamps)
                cost = unindexed_cost + (logs.unindexed_cost if logs else 0)
                self._launcher.consider(index.store, spec.real, job, cost)
            files += batch.count
            read += unknown.count(1)
            yield self._completed(batch, rows, bytes(unknown))
        self._note(files, read)

    def _completed(self, batch: "Batch", rows: bytearray, unknown: bytes, is_named: bool = False) -> Counted:
        """The counts of a batch, once the files that have a 1 in `unknown` have been read into `rows`."""
        counted = Counted(batch.paths, b"")
        if 1 in unknown:
            places = _native.positions(unknown)
            some = batch.subset(unknown)
            for live in self._read([batch_of(some.split(), walked=False) if is_named else some]):
                _native.scatter(rows, places, live.rows, ROW_SIZE)
                place_of = memoryview(places).cast("I")
                counted.errors = {place_of[row]: error for row, error in live.errors.items()}
                counted.unopened = {place_of[row] for row in live.unopened}
        counted.rows = bytes(rows)
        return counted

    def _note(self, files: int, read: int) -> None:
        self._ctx.stats.notes.append(
            f"files: {files} checked, {files - read} counted from the index, {read} read"
        )
