"""One search's dealings with the pools: it recalls while it walks, and saves when it ends."""

import os
import sys

from dejafind.errors import PoolTruncated
from dejafind.query import Selection
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.tree.walk import ListingCache, Walk, WalkStats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import TypeAlias

    from dejafind._native import Paths
    from dejafind.contents.index_filter import IndexFilter
    from dejafind.contents.segments import ContentIndex
    from dejafind.engine.warm_cache import WarmCache
    from dejafind.match.pattern import Pattern
    from dejafind.query import Batch, CacheOptions, WalkRules

    # A batch, the number of each file in the index, and for a long batch the means to pick paths by place.
    Numbered: TypeAlias = tuple[Batch, bytes, Paths | None]

# A first walk of a huge tree saves as it goes, so that it never holds more listings than this.
_MOST_UNSAVED = 24 << 20
# A new pool costs several disk flushes. `deja grep x */` leaves the rest of its roots to later searches.
_MOST_NEW_POOLS = 2
_WORTH_A_POOL_AMONG_MANY = 16 << 10
# A process that stays remembers a query anyway, and would have to open the pool again after saving it.
_RELUCTANCE_TO_SAVE = 8

_REGULAR_FILES = Selection()
_REGULAR_FILES.types = ("f",)


class ContentQuery:
    """Says that a file matters only if each of the patterns matches somewhere in it."""

    def __init__(
        self,
        patterns: "Sequence[Pattern]",
        *,
        skips_binary: bool,
        exact_totals: bool,
        within_lines: bool = False,
        lines_suffice: bool = False,
    ) -> None:
        self.patterns = patterns
        self.skips_binary = skips_binary  # a file with an early NUL gives no output
        self.exact_totals = exact_totals  # the bytes that would have been searched must be known
        self.within_lines = within_lines  # no match reaches, or looks, past a newline
        self.lines_suffice = lines_suffice  # no line matters but those that the first pattern matches


class Session:
    """As a context manager it saves on the way out, so flush the output first."""

    resident: "WarmCache | None" = None  # a watcher's worker sets it for all its sessions
    is_indexer = False  # its walks move no access times, and are of no use without trusted stamps

    def __init__(
        self, cache: "CacheOptions", on_error: "Callable[[Exception], None]", threads: int = 0
    ) -> None:
        self.home = CacheDirectory(cache.cache_dir) if cache.use_cache else None
        self._starts_indexer = cache.starts_indexer
        self._may_borrow = cache.use_cache and not cache.starts_indexer  # a command lives too briefly to gain
        self._has_borrowed = False
        self.on_error = on_error
        self.threads = threads
        self.count_skipped = cache.explain
        self.tally = WalkStats()
        self.stores: dict[bytes, Store] = {}
        self.index_filters: dict[Store, IndexFilter] = {}
        self.may_start_indexer = False
        self.notes: list[str] = []  # for --explain
        self._unsaved: dict[Store, list[bytes]] = {}

    def walk(self, walk: Walk) -> "Iterator[Batch]":
        walk.threads = self.threads
        walk.keeps_atimes |= self.is_indexer
        walk.tally = self.tally if self.count_skipped else None
        recall = ListingCache()
        if store := self.store_serving(walk.real):
            recall.pool = store.pool.data if store.pool else b""
            recall.tables = store.tables()
            recall.inside = inside(store.tree, walk.real)
            recall.extra_trusted = store.home.extra_trusted
            recall.must_learn = self.is_indexer
            recall.learn = lambda listings: self._hold(store, listings)
        return walk.batches(recall)

    def files(
        self, root: bytes, filters: "WalkRules", *, stamps: bool = False, wanted: ContentQuery | None = None
    ) -> "Iterator[Batch]":
        """The regular files under a directory, in path order, less some that cannot be `wanted`."""
        walk = Walk(root, filters, _REGULAR_FILES, (), self.on_error)
        walk.with_stamps = stamps
        if self.resident and self.resident.is_rehearsing:
            self.resident.prepare(self, walk)
            return iter(())
        store = self.store_to_read(walk.real) if wanted and wanted.within_lines else None
        if not (store and wanted):
            return self.walk(walk)
        from dejafind.engine.filtering import sifted

        return sifted(self, store, walk, wanted)

    def expect_reading(self) -> None:
        """Let the indexer start, if this is a command and its search turns out to read a lot."""
        self.may_start_indexer = self._starts_indexer and os.environ.get("DEJA_AUTO_INDEX") != "0"

    @property
    def ruled_out_files(self) -> int:
        return sum(index_filter.ruled_out for index_filter in self.index_filters.values())

    @property
    def ruled_out_bytes(self) -> int:
        return sum(index_filter.ruled_out_bytes for index_filter in self.index_filters.values())

    def store_to_read(self, real: bytes) -> Store | None:
        """For a search that needs the stamps of files, which a watcher may spare it."""
        if self._may_borrow and not self.resident:
            from dejafind.engine import watcher_link

            self._may_borrow = False
            if os.access(watcher_link.runtime_directory() + watcher_link.CONTROL, os.F_OK):
                from dejafind.engine.warm_cache import borrow

                self.resident = borrow()
                self._has_borrowed = self.resident is not None
        return self.store_serving(real)

    def contents_of(self, store: Store) -> "ContentIndex":
        from dejafind.contents.segments import ContentIndex

        return self.resident.contents(store) if self.resident else ContentIndex(store)

    def numbered(
        self, walk: Walk, contents: "ContentIndex", begun: "Iterator[Batch] | None" = None
    ) -> "Iterator[Numbered]":
        """The walk's batches with their stamps, which are `begun` if the caller has started it."""
        if self.resident and (kept := self.resident.walk(self, walk)):
            yield from [(*kept.numbered(contents), kept.table)] if kept.count else []
            return
        walk.with_stamps = True
        for batch in begun or self.walk(walk):
            yield batch, contents.index.number(batch.stamps), None

    def store_serving(self, real: bytes) -> Store | None:
        if self.home is None or self.home.forbids(real):
            return None
        tree = self.home.tree_serving(real)
        if tree not in self.stores:
            self.stores[tree] = (self.resident.store if self.resident else Store)(self.home, tree)
        return self.stores[tree]

    @property
    def skipped(self) -> int:
        """How many entries the hidden and ignore rules left out, if `count_skipped` was set."""
        from dejafind.tree.scopes import BY_GIT, BY_IGNORE_FILE, HIDDEN

        return sum(self.tally.counts.get(code, 0) for code in (BY_GIT, BY_IGNORE_FILE, HIDDEN))

    def explanation(self) -> list[str]:
        """Lines for --explain. It saves first, to tell of that too."""
        from dejafind.output.explain import explain

        self.save()
        return explain(self)

    def _hold(self, store: Store, listings: bytes) -> None:
        runs = self._unsaved.setdefault(store, [])
        runs.append(listings)
        if sum(map(len, runs)) > _MOST_UNSAVED:
            from dejafind.contents.upkeep import save_listings

            save_listings(store, self._unsaved.pop(store))

    def save(self) -> None:
        sizes = {store: sum(map(len, runs)) for store, runs in self._unsaved.items()}
        new = sorted((store for store in sizes if not store.pool), key=sizes.__getitem__, reverse=True)
        if len(self.stores) > _MOST_NEW_POOLS:
            new = [store for store in new[:_MOST_NEW_POOLS] if sizes[store] >= _WORTH_A_POOL_AMONG_MANY]
        while self._unsaved:
            from dejafind.contents.upkeep import save_listings

            store, runs = self._unsaved.popitem()
            if store.pool or store in new:
                save_listings(store, runs)
        for index_filter in self.index_filters.values():
            if index_filter.has_learned(_RELUCTANCE_TO_SAVE if self.resident else 1):
                from dejafind.contents.upkeep import save_query

                save_query(index_filter)
            elif self.resident:
                index_filter.apply_misses()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # A generator that is left open is closed at exit, when nothing can be imported any more.
        if kind is not KeyboardInterrupt and not sys.is_finalizing():
            truncated = [store.path for store in self.stores.values() if store.was_truncated()]
            if not truncated:
                self.save()
            if self.resident:
                self.resident.end_search()
            if self.resident and self._has_borrowed:
                from dejafind.engine.warm_cache import give_back

                give_back(self.resident)
                self.resident = None
            if truncated and kind not in (GeneratorExit, BrokenPipeError):
                raise PoolTruncated(f"{os.fsdecode(truncated[0])}: the pool was cut short while in use")


def inside(tree: bytes, real: bytes) -> bytes:
    """The way from a tree to a directory in it: empty, or ending in a slash."""
    return os.path.join(real, b"")[len(os.path.join(tree, b"")) :]
