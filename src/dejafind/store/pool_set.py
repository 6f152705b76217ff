"""The pools that one search has opened."""

from dejafind.store.store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.store.cache_directory import CacheDirectory


class PoolSet:
    """Opens each pool once, however many of a search's roots it serves."""

    def __init__(
        self, cache: "CacheDirectory", open_store: "Callable[[CacheDirectory, bytes], Store]" = Store
    ) -> None:
        self.cache = cache
        self.stores: dict[bytes, Store] = {}  # by tree
        self._open_store = open_store

    def serving(self, real: bytes) -> Store | None:
        """The store that remembers a resolved path; None if the settings forbid that."""
        if self.cache.forbids(real):
            return None
        tree = self.cache.tree_serving(real)
        if tree not in self.stores:
            self.stores[tree] = self._open_store(self.cache, tree)
        return self.stores[tree]
