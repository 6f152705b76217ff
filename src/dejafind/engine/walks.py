"""One search's walks: which source gives their files, which pools serve them, and when those are saved."""

import os

from dejafind.errors import PoolTruncated
from dejafind.query.specs import IndexQuery
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import PoolSet, Store
from dejafind.tree.sources import LiveWalk, PooledWalk
from dejafind.tree.walk import WalkSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import _native
    from dejafind.contents.index_filter import IndexFilter
    from dejafind.contents.segments import ContentIndex
    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.query.specs import Query, Selection
    from dejafind.tree.sources import FileSource

# A warm cache remembers a query anyway, and would have to open the pool again after saving it. So it saves
# only a query that read this many times more.
_WARM_SAVING_FACTOR = 8


class Walks:
    """The sources and pools of one search."""

    def __init__(self, query: "Query", ctx: "Context", resources: "Resources") -> None:
        assert query.rules
        self._rules = query.rules
        self._threads = query.threads
        self._ctx = ctx
        self.warm = resources.warm
        self._lender = resources.warm_caches if query.cache.asks_watcher and not self.warm else None
        self._has_asked_watcher = False
        self.filters: dict[Store, IndexFilter] = {}  # what they learn is saved with the listings
        self.pools: PoolSet | None = None
        self._pooled: PooledWalk | None = None
        if query.cache.enabled:
            self.pools = PoolSet(CacheDirectory(query.cache, ctx), self._open_store)
            self._pooled = PooledWalk(self.pools, must_learn=isinstance(query, IndexQuery))
        self.source: FileSource = self._pooled or LiveWalk()

    def spec(
        self, root: bytes, where: "Selection", matchers: "tuple[_native.Matcher, ...]" = (), **more: object
    ) -> WalkSpec:
        """The walk of one root under the query's rules. `more` has any other fields."""
        real = self._ctx.cwd.resolve(root)
        spec = WalkSpec(
            root=root, real=real, rules=self._rules, where=where, matchers=matchers, threads=self._threads
        )
        return spec.replace(**more) if more else spec

    def store_for_contents(self, real: bytes) -> Store | None:
        """The pool that may index a directory's files. The first call looks for a watcher, if the query asks.

        Using an index takes the stamp of every file, and a watcher spares the search most of those stats.
        """
        if self.pools and self._lender and not self._has_asked_watcher:
            from dejafind.engine import watcher_link

            self._has_asked_watcher = True
            if watcher_link.is_running(self._ctx):
                self.warm = self._lender.borrow(self._ctx)
        return self.pools.serving(real) if self.pools else None

    def content_index(self, store: Store) -> "ContentIndex":
        """The index in a pool."""
        from dejafind.contents.segments import ContentIndex

        return self.warm.content_index(store) if self.warm else ContentIndex(store)

    def for_stamps(self, source: "FileSource") -> "FileSource":
        """The quickest source of the same files with their stamps."""
        return self.warm.source(source) if self.warm else source

    def _open_store(self, cache: CacheDirectory, tree: bytes) -> Store:
        return self.warm.open_store(cache, tree) if self.warm else Store(cache, tree)

    def save(self) -> None:
        """Commit the new listings and the past queries that are worth it."""
        changed = self._pooled.save() if self._pooled else []
        for store, index_filter in self.filters.items():
            if index_filter.is_worth_saving(_WARM_SAVING_FACTOR if self.warm else 1):
                changed += [store] * store.update(index_filter.take_misses())
            elif self.warm:
                index_filter.apply_misses()
        for store in changed:
            from dejafind.contents.upkeep import compact_if_due

            compact_if_due(store)

    def close(self, *, is_answer_wanted: bool = True) -> None:
        """Save, and give back what was borrowed. Raises PoolTruncated if the answer may be incomplete."""
        stores = list(self.pools.stores.values()) if self.pools else []
        truncated = [store.path for store in stores if store.was_truncated()]
        if not truncated:
            self.save()
        self._ctx.stats.pools += [store.stats for store in stores]
        # The pools refer back to this object, and would stay mapped until a garbage collection.
        self.pools, self._pooled, self.source, self.filters = None, None, LiveWalk(), {}
        if self.warm:
            self.warm.end_search()
            if self._lender:
                self._lender.give_back(self.warm)
            self.warm = None
        if truncated and is_answer_wanted:
            raise PoolTruncated(f"{os.fsdecode(truncated[0])}: the pool was cut short while in use")
