"""What a long-lived process keeps between searches of watched trees: open pools, and walks with their stamps.

The watcher's workers have one such memory each, and a Python program borrows one for each search. It is only
as good as the last news, so `apply_changes` must come after a search begins and before it is used.
"""

import os
import time

from dejafind import _native
from dejafind.contents.segments import ContentIndex
from dejafind.engine import watcher_link
from dejafind.engine.session import inside
from dejafind.store.cache_directory import within
from dejafind.store.store import Store
from dejafind.tree.kept_walk import KeptWalk, can_be_kept, key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.engine.session import Session
    from dejafind.engine.watcher_link import News, Position
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.tree.walk import Walk

# A walk takes about 120 bytes a file. The latest is kept whatever its size.
_MOST_WALKS, _MOST_FILES = 16, 200_000
_MOST_POOLS = 16
_PATIENCE_SECONDS = 0.2
_MARK_USE_EVERY_SECONDS = 3600


class Watched:
    """The doubts about one tree, as of the last news."""

    def __init__(self, root: bytes) -> None:
        self.root = root
        self.names = 0
        self.needs_stat: set[bytes] = set()
        self.blind: list[bytes] = []


class WarmCache:
    def __init__(self) -> None:
        self.positions: dict[bytes, Position] = {}
        self.is_rehearsing = False  # the search only warms this memory, and nobody wants its answer
        self._roots: list[bytes] = []
        self._trees: dict[bytes, Watched] = {}  # those of the roots where anything is vouched for
        self._walks: dict[object, KeptWalk] = {}  # the latest last
        self._stores: dict[bytes, tuple[bytes, Store]] = {}  # each with the stamp of its pool
        self._contents: dict[Store, ContentIndex] = {}

    def apply_changes(self, news: "dict[bytes, News]") -> None:
        before, self._trees = self._trees, {}
        for root, told in news.items():
            if told:
                _, names, changed, needs_stat, blind = told
                tree = self._trees[root] = Watched(root) if changed is None else before[root]
                tree.names, tree.blind = names, blind
                tree.needs_stat.difference_update(changed or ())
                tree.needs_stat.update(needs_stat)
                for kept in self._walks.values():
                    if kept.tree is tree:
                        kept.doubt(changed or [], needs_stat)
        trees = self._trees.values()
        self._walks = {key: kept for key, kept in self._walks.items() if kept.tree in trees}
        self._roots = list(news)
        self.positions = watcher_link.positions_after(news)

    def covers(self, real: bytes) -> bool:
        return any(within(real, root) for root in self._roots)

    def store(self, home: "CacheDirectory", tree: bytes) -> Store:
        """Any commit of a pool gives right answers, so one missed within a clock tick costs only time."""
        path = home.pool_of(tree)
        stamp, store = self._stores.pop(path, (b"", None))
        try:
            if time.time() - os.stat(path).st_mtime > _MARK_USE_EVERY_SECONDS:
                os.utime(path)
            now = _native.stamp_at(-1, path)
        except OSError:
            now = b""
        if not (store and store.pool and now == stamp):
            self._let_go(store)
            store = Store(home, tree, marks_use=False)
        store.home = home
        self._stores[path] = now, store
        if len(self._stores) > _MOST_POOLS:
            self._let_go(self._stores.pop(next(iter(self._stores)))[1])
        return store

    def end_search(self) -> None:
        """A pool that was written to holds descriptors, and would be opened anew in any case."""
        for path, (_, store) in list(self._stores.items()):
            if store.written or store.unsaved:
                self._let_go(self._stores.pop(path)[1])

    def _let_go(self, store: Store | None) -> None:
        if store and (contents := self._contents.pop(store, None)):
            for kept in self._walks.values():
                kept.forget(contents)

    def contents(self, store: Store) -> ContentIndex:
        if store in self._contents and not self._contents[store].is_current():
            self._let_go(store)
        if store not in self._contents:
            contents = ContentIndex(store)
            if not any(store is kept for _, kept in self._stores.values()):
                return contents
            self._contents[store] = contents
        return self._contents[store]

    def walk(self, session: "Session", walk: "Walk") -> KeptWalk | None:
        """The files that the walk would give now, with their stamps; None if it must be made as usual."""
        tree = next((tree for tree in self._trees.values() if within(walk.real, tree.root)), None)
        if tree is None or not can_be_kept(walk):
            return None
        way = inside(tree.root, walk.real)
        if any(way.startswith(blind) for blind in tree.blind):
            return None
        try:
            root = os.open(walk.root or b".", os.O_PATH | os.O_DIRECTORY)
        except OSError:
            return None
        try:
            if not _is_one_directory(root, walk):
                return None
            key = key_of(walk)
            kept = self._walks.pop(key, None)
            if not (kept and kept.still_holds(root, needs_tally=session.count_skipped)):
                kept = KeptWalk(session, walk, root, tree, kept or self._donor(walk.real))
            kept.refresh(session)
            if _is_one_directory(root, walk):
                self._keep(key, kept)
            return kept
        finally:
            os.close(root)

    def prepare(self, session: "Session", walk: "Walk") -> None:
        """Keep a walk and open its index for the next search. No file is read, so no access time moves."""
        if (store := session.store_serving(walk.real)) and (kept := self.walk(session, walk)):
            kept.numbered(self.contents(store))

    def _donor(self, real: bytes) -> KeptWalk | None:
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


def _is_one_directory(root: int, walk: "Walk") -> bool:
    """A current directory can lie hidden under a mount, and a link outside the tree be pointed elsewhere."""
    try:
        return all(os.path.samestat(os.fstat(root), os.stat(path)) for path in (walk.real, walk.root or b"."))
    except OSError:
        return False


_spare: list[WarmCache] = []  # in a list so that only one thread can take it


def borrow() -> WarmCache | None:
    """This process's memory, brought up to date, for one search to have to itself; None without a watcher."""
    try:
        memory = _spare.pop()
    except IndexError:
        memory = WarmCache()
    try:
        news = watcher_link.ask(watcher_link.NEWS, memory.positions, patience=_PATIENCE_SECONDS)
    except OSError:
        return None
    memory.apply_changes(news)
    return memory if news else None  # as after a change of credentials, which open pools must not outlive


def give_back(memory: WarmCache) -> None:
    _spare[:] = [memory]
