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


class Walks:
    """The sources and pools of one search."""

    def __init__(self, query: "Query", ctx: "Context", resources: "Resources") -> None:
        assert query.rules
        self._rules = query.rules
        self._threads = query.threads
        self._ctx = ctx
        self.filters: dict[Store, IndexFilter] = {}  # what they learn is saved with the listings
        self.models = resources.models if query.cache.enabled else None
        self.pools: PoolSet | None = None  # those whose indexes are used
        self._own_pools: PoolSet | None = None  # those that are written to; the same, but in a server
        self._pooled: PooledWalk | None = None
        self.source: FileSource = LiveWalk()
        if query.cache.enabled:
            cache = CacheDirectory(query.cache, ctx)
            self.pools = self._own_pools = PoolSet(cache)
            self.source = self._pooled = PooledWalk(self.pools, must_learn=isinstance(query, IndexQuery))
            if self.models:
                self.pools = PoolSet(cache, self.models.open_store)
                self.source = self.models.source(self.source, cache)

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
        """The pool that may index a directory's files."""
        return self.pools.serving(real) if self.pools else None

    def content_index(self, store: Store) -> "ContentIndex":
        """The index in a pool."""
        from dejafind.contents.segments import ContentIndex

        return self.models.content_index(store) if self.models else ContentIndex(store)

    def save(self) -> None:
        """Commit the new listings and the past queries that are worth it."""
        changed = self._pooled.save() if self._pooled else []
        for store, index_filter in self.filters.items():
            if self.models:  # its index stays open, and would have to be opened again after a commit
                index_filter.apply_misses()
            elif index_filter.is_worth_saving():
                changed += [store] * store.update(index_filter.take_misses())
        for store in changed:
            from dejafind.contents.upkeep import compact_if_due

            compact_if_due(store)

    def close(self, *, is_answer_wanted: bool = True) -> None:
        """Save. Raises PoolTruncated if the answer may be incomplete."""
        stores = [
            store for pools in {self.pools: 0, self._own_pools: 0} if pools for store in pools.stores.values()
        ]
        truncated = [store.path for store in stores if store.was_truncated()]
        if not truncated:
            self.save()
        self._ctx.stats.pools += {store.path: store.stats for store in stores}.values()
        # The pools would otherwise stay mapped for as long as anything refers to this object.
        self.pools = self._own_pools = self._pooled = None
        self.source, self.filters = LiveWalk(), {}
        if truncated and is_answer_wanted:
            raise PoolTruncated(f"{os.fsdecode(truncated[0])}: the pool was cut short while in use")
