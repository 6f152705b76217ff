"""A tree's pool, as a search uses it. If it cannot be opened or saved, the search goes on without it."""

import os

from dejafind import _native, pool
from dejafind.query.statistics import PoolStats
from dejafind.store.cache_directory import CacheDirectory, remove_pool
from dejafind.store.manifest import Manifest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Store:
    """The pool of the resolved path `tree`. `pool` is None until it exists, or if it cannot be used."""

    def __init__(self, cache: CacheDirectory, tree: bytes, *, marks_use: bool = True) -> None:
        """Open the pool if there is one. `marks_use` makes it the last that the cap would remove."""
        self.cache = cache
        self.tree = tree
        self.path = cache.pool_of(tree)
        self.pool: pool.Pool | None = None
        self.manifest = Manifest()
        self.stats = PoolStats(self.path, tree)
        self._opened: tuple[tuple[int, int], int] | None = None  # the file's identity, and the bytes mapped
        try:
            opened = pool.open(self.path)
            self.manifest = Manifest(opened.root)
            self.pool = opened
            identity, size = _native.identify(self.path)
            self._opened = identity, min(size, opened.size)  # it may have been compacted just now
            if marks_use:
                os.utime(self.path)  # its mtime is its last use
        except FileNotFoundError:
            pass
        except (pool.PoolError, OSError) as error:
            self.stats.open_error = None if self.pool else error

    def was_truncated(self) -> bool:
        """Whether another program cut the open pool short. The rest of its last page then reads as zeros."""
        if self._opened is None:
            return False
        try:
            identity, size = _native.identify(self.path)
        except OSError:
            return False
        return identity == self._opened[0] and size < self._opened[1]

    def has_same_index(self, later: "Store") -> bool:
        """Whether a later opening of the pool found the same file, whole, with the same index."""
        if not (self._opened and later._opened) or self.was_truncated():
            return False
        ours, its = ((store.manifest.segments, store.manifest.logs) for store in (self, later))
        return self._opened[0] == later._opened[0] and ours == its

    def allows(self, inside: bytes) -> bool:
        """Whether the settings let a path under the tree be remembered, wherever its links lead."""
        if not self.cache.settings.never:
            return True
        path = os.path.join(self.tree, inside)
        if self.cache.forbids(path):
            return False
        return not self.cache.forbids(os.path.realpath(path))  # noqa: TID251 (it is absolute)

    def tables(self) -> tuple[tuple[int, int], ...]:
        """The offset and length of each intact table of listings, the newest first."""
        tables = []
        for table in self.manifest.tables if self.pool else ():
            if self.read(table) is not None:
                tables.append((table.offset, table.length))
        return tuple(tables)

    def read(self, extent: pool.Extent | None) -> memoryview | None:
        """The bytes of an extent; None if there is none, or they are damaged."""
        return _read(self.pool, extent)

    def update(
        self,
        change: "Callable[[pool.Transaction, Manifest], None]",
        *,
        rewrite: bool = False,
        wait: bool = False,
    ) -> bool:
        """Commit what `change` does to the latest manifest. If False, `stats.save_error` says why.

        `rewrite` starts from an empty file. Without `wait`, it fails if another writer has the pool.
        """
        try:
            self._commit(change, rewrite, wait)
            self.cache.keep_under_cap()
        except (pool.PoolError, OSError) as error:
            self.stats.save_error = error
            return False
        self.stats.save_error = None
        return True

    def _commit(
        self, change: "Callable[[pool.Transaction, Manifest], None]", rewrite: bool, wait: bool
    ) -> None:
        if self.pool is None:
            self.cache.make()
            try:
                Manifest(pool.open(self.path, create=True).root)
            except pool.PoolDamaged:
                remove_pool(self.path)
            self.pool = pool.open(self.path, create=True)
        with self.pool.rewrite(wait=wait) if rewrite else self.pool.transaction(wait=wait) as transaction:
            manifest = Manifest(transaction.base.root)
            if rewrite or _read(transaction.base, manifest.tree) is None:
                manifest.tree = transaction.append(self.tree)
            change(transaction, manifest)
            end = transaction.append().offset
            if end > self.cache.settings.cap:
                raise pool.PoolError(f"the pool would outgrow the cap of {self.cache.settings.cap} bytes")
            transaction.root = bytes(manifest)
        self.stats.written += end - (0 if rewrite else transaction.base.size)
        self.manifest = manifest
        if rewrite:
            self._opened = None


class PoolSet:
    """Opens each pool once, however many of a search's roots it serves."""

    def __init__(
        self, cache: CacheDirectory, open_store: "Callable[[CacheDirectory, bytes], Store]" = Store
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


def _read(source: pool.Pool | None, extent: pool.Extent | None) -> memoryview | None:
    try:
        return source.read(extent) if source and extent else None
    except pool.PoolDamaged:
        return None
