"""The pools whose indexes one search uses, and what it saves in them."""

import os

from dejafind.errors import PoolTruncated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.contents.index_filter import IndexFilter
    from dejafind.contents.segments import ContentIndex
    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.query.specs import Query
    from dejafind.store.store import PoolSet, Store


class SearchPools:
    """All that a search of named files needs. Walks adds what a search of directories does."""

    def __init__(self, query: "Query", ctx: "Context", resources: "Resources") -> None:
        """Raises UsageError for a bad setting."""
        self._ctx = ctx
        self.filters: dict[Store, IndexFilter] = {}  # what they learn is saved
        self.models = resources.models if query.cache.enabled else None
        self.pools: PoolSet | None = None  # those whose indexes are used
        self._own_pools: PoolSet | None = None  # those that are written to; the same, but in a server
        if query.cache.enabled:
            from dejafind.store import cache_directory, store

            cache = cache_directory.CacheDirectory(query.cache, ctx)
            self.pools = self._own_pools = store.PoolSet(cache)
            if self.models:
                self.pools = store.PoolSet(cache, self.models.open_store)

    def store_for_contents(self, real: bytes) -> "Store | None":
        """The pool that may index a directory's files."""
        return self.pools.serving(real) if self.pools else None

    def content_index(self, store: "Store") -> "ContentIndex":
        """The index in a pool."""
        from dejafind.contents.segments import ContentIndex

        return self.models.content_index(store) if self.models else ContentIndex(store)

    def _save_listings(self) -> "list[Store]":
        return []

    def save(self) -> None:
        """Commit the new listings and the past queries that are worth it."""
        changed = self._save_listings()
        for store, index_filter in self.filters.items():
            if self.models:  # its index stays open, and would have to be opened again after a commit
                index_filter.apply_misses()
            elif index_filter.is_worth_saving():
                changed += [store] * store.update(index_filter.take_misses())
        for store in changed:
            from dejafind.contents.upkeep import compact_if_due

            compact_if_due(store)

    def _let_go(self) -> None:
        """The pools would otherwise stay mapped for as long as anything refers to this object."""
        self.pools = self._own_pools = None
        self.filters = {}

    def close(self, *, is_answer_wanted: bool = True) -> None:
        """Save. Raises PoolTruncated if the answer may be incomplete."""
        stores = [
            store for pools in {self.pools: 0, self._own_pools: 0} if pools for store in pools.stores.values()
        ]
        truncated = [store.path for store in stores if store.was_truncated()]
        if not truncated:
            self.save()
        self._ctx.stats.pools += {store.path: store.stats for store in stores}.values()
        self._let_go()
        if truncated and is_answer_wanted:
            raise PoolTruncated(f"{os.fsdecode(truncated[0])}: the pool was cut short while in use")
