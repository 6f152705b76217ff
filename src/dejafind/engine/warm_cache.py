"""What a long-lived process keeps between searches of watched trees: open pools, and walks with their stamps.

Each of the watcher's workers has one cache, and a Python program borrows one for each search. The cache is
only as fresh as the last changes that it was given. So fetch and apply them after a search has been asked
for, and before the search uses the cache.
"""

import os
import time

from dejafind import _native
from dejafind.contents.segments import ContentIndex
from dejafind.engine import watcher_link
from dejafind.query.changes import positions_after, unpack_changes
from dejafind.store.store import Store
from dejafind.system.directory import AT_CWD, within
from dejafind.tree.kept_walk import KeptWalk, TreeState, can_be_kept, key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.context import Context
    from dejafind.query.changes import Changes, Position
    from dejafind.query.inputs import Batch
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.tree.sources import FileSource
    from dejafind.tree.walk import WalkSpec

# A walk takes about 120 bytes a file. The latest is kept whatever its size.
_MOST_WALKS, _MOST_FILES = 16, 200_000
_MOST_POOLS = 16
_MARK_USE_EVERY_SECONDS = 3600
_CHANGES_TIMEOUT_SECONDS = 0.2  # after which a search goes on without the watcher


class WarmCache:
    """Pools, indexes and walks that stay open. It serves one search at a time."""

    def __init__(self) -> None:
        self._positions: dict[bytes, Position] = {}  # how far it has followed the journal of each tree
        self._roots: list[bytes] = []
        self._trees: dict[bytes, TreeState] = {}  # those of the roots for which the watcher reports changes
        self._walks: dict[object, KeptWalk] = {}  # the most recently used last
        self._stores: dict[bytes, tuple[bytes, Store]] = {}  # each with the stamp of its pool
        self._indexes: dict[Store, ContentIndex] = {}

    def apply_changes(self, changes: "Changes") -> None:
        """Mark the files that need a stat, and drop the walks of trees whose changes are not all known."""
        before, self._trees = self._trees, {}
        for root, change_set in changes.items():
            if change_set:
                tree = self._trees[root] = TreeState(root) if change_set.changed is None else before[root]
                tree.apply(change_set)
                has_paths = change_set.changed or change_set.needs_stat or change_set.unwatched_paths
                for kept in self._walks.values():
                    if has_paths and kept.tree is tree:
                        kept.mark_stale(change_set.changed or [], change_set.needs_stat)
        trees = self._trees.values()
        self._walks = {key: kept for key, kept in self._walks.items() if kept.tree in trees}
        self._roots = list(changes)
        self._positions = positions_after(changes)

    def catch_up(self, ctx: "Context") -> bool:
        """Ask the watcher for its changes, and apply them. After False the cache must be thrown away.

        A watcher reports no tree to a process whose credentials have changed, and pools that were opened
        with the old ones must not be used again.
        """
        try:
            reply = watcher_link.ask(
                ctx.env, watcher_link.CHANGES, self._positions, timeout=_CHANGES_TIMEOUT_SECONDS
            )
        except OSError:
            return False
        # A watcher that does not know the question replies with a dict.
        changes = unpack_changes(reply) if isinstance(reply, list) else {}
        self.apply_changes(changes)
        return bool(changes)

    def covers(self, real: bytes) -> bool:
        """Whether a resolved path lies in a watched tree."""
        return any(within(real, root) for root in self._roots)

    def open_store(self, cache: "CacheDirectory", tree: bytes) -> Store:
        """The tree's open pool, reopened if its stamp changed.

        Missing a commit within one clock tick is safe: an older commit only makes us read more.
        """
        path = cache.pool_of(tree)
        stamp, store = self._stores.pop(path, (b"", None))
        try:
            if time.time() - os.stat(path).st_mtime > _MARK_USE_EVERY_SECONDS:
                os.utime(path)
            now = _native.stamp_at(AT_CWD, path)
        except OSError:
            now = b""
        if not (store and store.pool and now == stamp):
            self._drop_index(store)
            store = Store(cache, tree, marks_use=False)
        store.cache = cache
        self._stores[path] = now, store
        if len(self._stores) > _MOST_POOLS:
            self._drop_index(self._stores.pop(next(iter(self._stores)))[1])
        return store

    def content_index(self, store: Store) -> ContentIndex:
        """The store's index, which stays open for as long as the store does."""
        if store in self._indexes and not self._indexes[store].is_current():
            self._drop_index(store)
        if store not in self._indexes:
            index = ContentIndex(store)
            if not any(store is kept for _, kept in self._stores.values()):
                return index
            self._indexes[store] = index
        return self._indexes[store]

    def end_search(self) -> None:
        """Drop each pool that was written to. It holds descriptors, and would be reopened in any case."""
        for path, (_, store) in list(self._stores.items()):
            if store.stats.written or store.stats.save_error:
                self._drop_index(self._stores.pop(path)[1])

    def _drop_index(self, store: Store | None) -> None:
        if store and (contents := self._indexes.pop(store, None)):
            for kept in self._walks.values():
                kept.forget_numbers(contents.kernel.number)

    def source(self, inner: "FileSource") -> "FileSource":
        """A source that gives a kept walk as one batch where it can, and otherwise defers to `inner`."""
        return _KeptWalks(self, inner)

    def _kept_walk(self, spec: "WalkSpec", inner: "FileSource", ctx: "Context") -> KeptWalk | None:
        """The files that the walk would give now, with their stamps; None if it must be made as usual."""
        tree = next((tree for tree in self._trees.values() if within(spec.real, tree.root)), None)
        if tree is None or not can_be_kept(spec, tree):
            return None
        try:
            root = ctx.cwd.open(spec.root or b".", os.O_PATH | os.O_DIRECTORY)
        except OSError:
            return None
        try:
            opened = os.fstat(root)
            if not _is_one_directory(opened, spec, ctx):
                return None
            key = key_of(spec, ctx)
            kept = self._walks.pop(key, None)
            if not (kept and kept.is_reusable(root, ctx)):
                kept = KeptWalk(spec, inner, ctx, root, tree, kept or self._largest_walk_around(spec.real))
            kept.refresh(ctx)
            if _is_one_directory(opened, spec, ctx):
                self._keep(key, kept)
            return kept
        finally:
            os.close(root)

    def _largest_walk_around(self, real: bytes) -> KeptWalk | None:
        """The kept walk most likely to have the stamps for a new one."""
        around = [kept for kept in self._walks.values() if within(real, kept.real)]
        return max(around, key=lambda kept: kept.count, default=None)

    def _keep(self, key: object, latest: KeptWalk) -> None:
        while self._walks and (
            len(self._walks) >= _MOST_WALKS
            or latest.count + sum([kept.count for kept in self._walks.values()]) > _MOST_FILES
        ):
            del self._walks[next(iter(self._walks))]
        self._walks[key] = latest


class _KeptWalks:
    """The FileSource that `WarmCache.source` gives."""

    def __init__(self, warm: WarmCache, inner: "FileSource") -> None:
        self._warm = warm
        self._inner = inner

    def files(self, spec: "WalkSpec", ctx: "Context") -> "Iterator[Batch]":
        kept = self._warm._kept_walk(spec, self._inner, ctx)
        if kept is None:
            yield from self._inner.files(spec, ctx)
        elif kept.count:
            yield kept.batch()


def _is_one_directory(opened: os.stat_result, spec: "WalkSpec", ctx: "Context") -> bool:
    """Whether the open root, its given path and its resolved path are all the same directory.

    They differ if a mount hides the current directory, or if a link outside the tree was pointed elsewhere.
    """
    try:
        return all(os.path.samestat(opened, ctx.cwd.stat(path)) for path in {spec.real, spec.root or b"."})
    except OSError:
        return False
