"""The pools whose indexes the server keeps open. Searches share them, and never write through them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from dejafind import _native
from dejafind.contents.segments import ContentIndex
from dejafind.query.stamps import MTIME, field_of
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.system.directory import AT_CWD

_MOST_POOLS = 16
_MARK_USE_EVERY_SECONDS = 3600


class _OpenPool:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.stamp = b""  # of the file, when it was last seen to hold this index
        self.index: ContentIndex | None = None


class OpenIndexes:
    """Any thread may use it without a lock: two that race open a pool twice, and one copy is kept."""

    def __init__(self) -> None:
        self._pools: dict[object, _OpenPool] = {}  # the most recently opened last

    def open_store(self, cache: CacheDirectory, tree: bytes) -> Store:
        """The tree's pool, reopened if it has another index now.

        Missing a commit within one clock tick is safe: an older commit only makes us read more.
        """
        path = cache.pool_of(tree)
        try:
            stamp = _native.stamp_at(AT_CWD, path)
        except OSError:
            stamp = b""
        known = self._pools.get(key := (path, cache.settings.never, cache.settings.extra_trusted))
        if not (known and known.stamp == stamp):
            store = Store(cache, tree, marks_use=False)
            if not (known and known.store.has_same_index(store)):
                self._pools.pop(key, None)
                self._pools[key] = known = _OpenPool(store)
                for oldest in list(self._pools)[:-_MOST_POOLS]:
                    self._pools.pop(oldest, None)
            known.stamp = stamp if not store.stats.open_error else b""
        if stamp and time.time() - field_of(stamp, MTIME) / 1e9 > _MARK_USE_EVERY_SECONDS:
            with suppress(OSError):  # its mtime is its last use, and the cap removes the oldest first
                os.utime(path)
        return known.store

    def content_index(self, store: Store) -> ContentIndex:
        """The store's index, which stays open for as long as the store does."""
        known = next((one for one in list(self._pools.values()) if one.store is store), None)
        if known is None:
            return ContentIndex(store)
        if not ((index := known.index) and index.is_current()):
            known.index = index = ContentIndex(store)
        return index

    def close_unless(self, is_needed: Callable[[bytes], bool]) -> None:
        """Let go of the pools of the trees that are not needed."""
        for key, known in list(self._pools.items()):
            if not is_needed(known.store.tree):
                self._pools.pop(key, None)
