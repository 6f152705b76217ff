"""One tree's pool, as a search uses it: whatever is wrong with it, the search goes on without."""

import os

from dejafind import _native, pool
from dejafind.store.cache_directory import CacheDirectory, remove_pool
from dejafind.store.manifest import Manifest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Store:
    def __init__(self, home: CacheDirectory, tree: bytes, *, marks_use: bool = True) -> None:
        self.home = home
        self.tree = tree
        self.path = home.pool_of(tree)
        self.pool: pool.Pool | None = None
        self.manifest = Manifest()
        self.problem: Exception | None = None  # why it could not be opened
        self.unsaved: Exception | None = None  # why the last update failed
        self.written = 0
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
            self.problem = None if self.pool else error

    def was_truncated(self) -> bool:
        """Whether another program cut the open pool short. The rest of its last page then reads as zeros."""
        if self._opened is None:
            return False
        try:
            identity, size = _native.identify(self.path)
        except OSError:
            return False
        return identity == self._opened[0] and size < self._opened[1]

    def allows(self, inside: bytes) -> bool:
        """Whether the settings let a path under the tree be remembered, wherever its links lead."""
        if not self.home.never:
            return True
        path = os.path.join(self.tree, inside)
        return not self.home.forbids(path) and not self.home.forbids(os.path.realpath(path))

    def tables(self) -> tuple[tuple[int, int], ...]:
        """Where the intact tables of listings lie."""
        tables = []
        for table in self.manifest.tables if self.pool else ():
            if self.read(table) is not None:
                tables.append((table.offset, table.length))
        return tuple(tables)

    def read(self, extent: pool.Extent | None) -> memoryview | None:
        return _read(self.pool, extent)

    def update(
        self,
        change: "Callable[[pool.Transaction, Manifest], None]",
        *,
        rewrite: bool = False,
        wait: bool = False,
    ) -> bool:
        """Commit what `change` does to the latest manifest. False, with `unsaved` set, if that failed."""
        try:
            self._commit(change, rewrite, wait)
            self.home.keep_under_cap()
        except (pool.PoolError, OSError) as error:
            self.unsaved = error
            return False
        self.unsaved = None
        return True

    def _commit(
        self, change: "Callable[[pool.Transaction, Manifest], None]", rewrite: bool, wait: bool
    ) -> None:
        if self.pool is None:
            self.home.make()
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
            if end > self.home.cap:
                raise pool.PoolError(f"the pool would outgrow the cap of {self.home.cap} bytes")
            transaction.root = bytes(manifest)
        self.written += end - (0 if rewrite else transaction.base.size)
        self.manifest = manifest
        if rewrite:
            self._opened = None


def _read(source: pool.Pool | None, extent: pool.Extent | None) -> memoryview | None:
    try:
        return source.read(extent) if source and extent else None
    except pool.PoolDamaged:
        return None
