"""Where a search's files come from: a live walk, or one that reuses the listings in a pool."""

from dejafind.system.directory import inside
from dejafind.tree.walk import ListingCache, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol

    from dejafind.context import Context
    from dejafind.query.inputs import Batch
    from dejafind.store.store import PoolSet, Store
    from dejafind.tree.walk import WalkSpec

    class FileSource(Protocol):
        """Gives the entries under a directory. Every source gives the same ones."""

        def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
            """The entries that `spec` selects, in path order.

            Errors go to `ctx.on_error` and events to `ctx.stats.walk`. It checks `ctx.cancellation`.
            """


# A first walk of a huge tree saves as it goes, so that it never holds more bytes of listings than this.
_MOST_UNSAVED = 24 << 20
# A new pool costs several disk flushes. `deja grep x */` leaves the rest of its roots to later searches.
_MOST_NEW_POOLS = 2
_WORTH_A_POOL_AMONG_MANY = 16 << 10


class LiveWalk:
    """A FileSource that reads every directory and remembers nothing."""

    def files(self, spec: "WalkSpec", ctx: "Context") -> "Iterator[Batch]":
        """As FileSource.files."""
        return walk(spec, ListingCache(), ctx)


class PooledWalk:
    """A FileSource that reads only changed directories, and holds their listings until `save`."""

    def __init__(self, pools: "PoolSet", *, must_learn: bool = False) -> None:
        """With `must_learn`, a shortage that keeps a walk from trusting stamps is an error."""
        self._pools = pools
        self._must_learn = must_learn
        self._unsaved: dict[Store, list[bytes]] = {}
        self._committed: dict[Store, None] = {}  # an ordered set

    def files(self, spec: "WalkSpec", ctx: "Context") -> "Iterator[Batch]":
        """As FileSource.files."""
        store = self._pools.serving(spec.pool_root or spec.real)
        if store is None or store.cache.forbids(spec.real):
            return walk(spec, ListingCache(), ctx)
        listings = ListingCache(
            pool=store.pool.data if store.pool else b"",
            tables=store.tables(),
            inside=inside(store.tree, spec.real),
            extra_trusted=store.cache.settings.extra_trusted,
            learn=lambda run: self._hold(store, run),
            must_learn=self._must_learn,
        )
        return walk(spec, listings, ctx)

    def save(self) -> "list[Store]":
        """Commit the listings held. Gives the stores that took a commit, which may need compacting."""
        sizes = {store: sum(map(len, runs)) for store, runs in self._unsaved.items()}
        new = sorted((store for store in sizes if not store.pool), key=sizes.__getitem__, reverse=True)
        if len(self._pools.stores) > _MOST_NEW_POOLS:
            new = [store for store in new[:_MOST_NEW_POOLS] if sizes[store] >= _WORTH_A_POOL_AMONG_MANY]
        while self._unsaved:
            store, runs = self._unsaved.popitem()
            if store.pool or store in new:
                self._commit(store, runs)
        committed, self._committed = self._committed, {}
        return list(committed)

    def _hold(self, store: "Store", run: bytes) -> None:
        runs = self._unsaved.setdefault(store, [])
        runs.append(run)
        if sum(map(len, runs)) > _MOST_UNSAVED:
            self._commit(store, self._unsaved.pop(store))

    def _commit(self, store: "Store", runs: list[bytes]) -> None:
        from dejafind.tree import catalog

        if store.update(lambda transaction, manifest: catalog.add(transaction, manifest, runs, store.allows)):
            self._committed[store] = None
