"""Builds or refreshes the content index of a tree.

Each segment is committed as it is finished, and a run starts by asking which files are unknown. So stopping
at any moment and running again is all there is to resuming.
"""

import fcntl
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from dejafind.contents import background, building, upkeep, waiting, writing
from dejafind.contents.building import STAMP, Files
from dejafind.contents.guards import Guards, why_untrusted
from dejafind.contents.index_filter import cost_of
from dejafind.contents.segments import ContentIndex, mark_of, trust_key_of
from dejafind.engine.session import Session, inside
from dejafind.errors import DejaError, describe, is_shortage
from dejafind.pool import PoolBusy
from dejafind.query import STAMP_SIZE, WalkRules
from dejafind.store.store import Store
from dejafind.system import processors
from dejafind.tree import freshness

Progress = Callable[[int, int], None]  # the work done, and all there is
_Built = tuple[list[bytes], bytes]  # the parts of a segment, and the stamps of its files

_MOST_BUILDERS = 8  # unless asked for more: each takes about 50 MB


class Indexed(NamedTuple):
    """What a run of the indexer found and did."""

    files: int  # in the tree, as the filters see it
    added: int  # of those, new to the index
    left_out: int  # being written, unreadable, or where stamps are not trusted: these are searched live
    pool_size: int


class _Run:
    def __init__(
        self,
        session: Session,
        store: Store,
        root: bytes,
        filters: WalkRules,
        tree: int,
        in_background: bool,
        on_wait: Callable[[str], None],
    ) -> None:
        self.in_background = in_background  # in a session of its own, so that it may take leases
        self.on_wait = on_wait
        self.session = session
        self.store = store
        self.root = root
        self.filters = filters
        self.tree = tree
        self.guards = Guards(tree, store.home.extra_trusted)
        self.trust_key = trust_key_of(freshness.credentials())
        self.groups: list[Files] = []
        self.files_to_reindex: dict[
            bytes, bytes
        ] = {}  # paths by stamp, from dropped segments, that the walk missed
        self.files = self.unknown = self.missed = self.unindexable_cost = 0

    def plan(self, contents: ContentIndex, *, patient: bool = True) -> None:
        """Put the unknown files that can be trusted into groups. Waits once for the latest to settle."""
        self.groups, self.files, self.unknown, self.missed, self.unindexable_cost = [], 0, 0, 0, 0
        settled, now = freshness.settled_before(), time.time_ns()
        newest = 0
        for path, stamp in self._unknown_files(contents):
            self.unknown += 1
            self.files_to_reindex.pop(stamp, None)
            ctime = STAMP.unpack(stamp)[4]
            trusted = self.guards.trusts(path, stamp) and self.store.allows(path)
            if trusted and ctime < settled:
                building.place(self.groups, path, stamp)
            else:
                self.missed += 1
                self.unindexable_cost += cost_of(stamp)
                newest = max(newest, ctime if trusted and ctime <= now else 0)
        if newest and patient:
            time.sleep(max(0, newest - freshness.settled_before()) / 1e9 + 0.01)
            self.plan(contents, patient=False)

    def _unknown_files(self, contents: ContentIndex) -> Iterator[tuple[bytes, bytes]]:
        shown = len(os.path.join(self.root, b""))
        way = inside(self.store.tree, os.path.realpath(self.root or b"."))
        for batch in self.session.files(self.root, self.filters, stamps=True):
            self.files += batch.count
            numbers = memoryview(contents.index.number(batch.stamps)).cast("I")
            for number, (path, stamp) in zip(numbers, building.each(batch.paths, batch.stamps), strict=True):
                if number == contents.files:
                    yield way + path[shown:], stamp

    def build(self, progress: Progress) -> None:
        self.unindexable_cost += sum(group.cost for group in self.groups)
        if not self.in_background:  # a write that starts after this moves the stamp, so one look is enough
            self.missed += sum(map(len, self.groups))
            self.groups = building.without_writers(self.groups)
            self.missed -= sum(map(len, self.groups))
        total, done = sum(group.cost for group in self.groups), 0
        progress(done, total)
        self.guards.sync()
        for group, (parts, taken) in self._segments():
            if taken:
                self.guards.sync()
                mark = mark_of(self.guards.mountings.get(group.whole_second_device, b""))
                self.commit(partial(writing.add, parts=parts, trust_key=self.trust_key ^ mark))
            self.missed += len(group) - len(taken) // STAMP_SIZE
            self.unindexable_cost -= cost_of(taken)
            progress(done := done + group.cost, total)

    def _segments(self) -> Iterator[tuple[Files, _Built]]:
        threads = self.session.threads or min(processors.count(), _MOST_BUILDERS)
        cancelled = bytearray(1)
        running: deque[tuple[Files, Callable[[], _Built]]] = deque()
        with ThreadPoolExecutor(threads) as builders:
            has_threads = True
            try:
                while self.groups or running:
                    while self.groups and len(running) < 2 * threads:
                        group = self.groups.pop(0)
                        build = partial(building.build, self.store.tree, group, cancelled, self.in_background)
                        try:
                            running.append((group, builders.submit(build).result if has_threads else build))
                        except RuntimeError:  # no thread could be started, so this one builds the rest
                            has_threads = False
                            running.append((group, build))
                    group, segment = running.popleft()
                    yield group, segment()
            finally:
                cancelled[0] = 1

    def commit(self, change: Callable[..., None]) -> None:
        self.write(lambda wait: self.store.update(change, wait=wait))
        if error := self.store.unsaved:
            raise DejaError(f"cannot save the index: {describe(error)}")

    def write(self, update: Callable[[bool], object]) -> None:
        """Run an update of the pool, whose argument says whether to wait for another writer."""

        def attempt() -> bool:
            update(False)
            return not isinstance(self.store.unsaved, PoolBusy)

        self.store.unsaved = None
        if not waiting.try_quietly(attempt, self.store.path, self.on_wait):
            update(True)


def index(
    session: Session,
    root: bytes,
    filters: WalkRules,
    progress: Progress,
    *,
    in_background: bool = False,
    on_wait: Callable[[str], None] = lambda _: None,
) -> Indexed | None:
    """None if this is the background and another indexer is at work; anyone else waits for that one.

    `on_wait` gets a line that says whom a long wait is for.
    """
    session.is_indexer = True
    session.on_error = partial(_unless_shortage, session.on_error)
    with ExitStack() as cleanup:
        cleanup.callback(os.close, searched := os.open(root or b".", os.O_PATH | os.O_DIRECTORY))
        real = os.path.realpath(root or b".")
        home = session.home
        if home is None or home.forbids(real):
            raise DejaError(f"{os.fsdecode(real)}: the settings say never to remember this path")
        home.make()
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        lock_path = background.lock_path(home, real)
        cleanup.callback(os.close, lock := os.open(lock_path, flags, 0o600))
        if not _take(lock, lock_path, on_wait, wait=not in_background):
            return None
        began, unindexable_cost = time.monotonic(), 1 << 62
        try:
            if reason := why_untrusted(searched, home.extra_trusted):
                raise DejaError(f"{os.fsdecode(real)}: its contents cannot be remembered: {reason}")
            store = session.store_serving(real)
            assert store
            cleanup.callback(os.close, tree := os.open(store.tree, os.O_PATH | os.O_DIRECTORY))
            run = _Run(session, store, root, filters, tree, in_background, on_wait)
            cleanup.enter_context(closing(run.guards))
            _refresh(run, progress)
            unindexable_cost = run.unindexable_cost
        except KeyboardInterrupt:
            unindexable_cost = 0
            raise
        finally:
            background.write_indexer_state(lock, (time.monotonic() - began) * in_background, unindexable_cost)
    missed = min(run.missed, run.unknown)
    return Indexed(run.files, run.unknown - missed, missed, store.pool.size if store.pool else 0)


def _refresh(run: _Run, progress: Progress) -> None:
    # Outdated segments go first, to make room. The walk then finds their files, wherever they are now.
    contents = ContentIndex(run.store)
    retired, current = building.retire(contents, run.tree)
    run.files_to_reindex = {stamp: path for path, stamp in current}
    if dropped := [*retired, *building.damaged(contents)]:
        run.commit(partial(writing.drop, names=dropped))
        contents = ContentIndex(run.store)
    run.plan(contents)
    run.session.save()
    if run.store.unsaved and is_shortage(run.store.unsaved):
        raise run.store.unsaved
    for stamp, path in run.files_to_reindex.items():
        if run.guards.trusts(path, stamp) and run.store.allows(path):
            building.place(run.groups, path, stamp)
    room = sum(group.cost for group in run.groups) // 4
    run.write(lambda wait: upkeep.compact_if_due(run.store, wait=wait, room=room))
    run.build(progress)


def _take(lock: int, path: bytes, on_wait: Callable[[str], None], *, wait: bool) -> bool:
    def attempt() -> bool:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    if wait:
        if not waiting.try_quietly(attempt, path, on_wait):
            fcntl.flock(lock, fcntl.LOCK_EX)
        return True
    for _ in range(5):  # a search holds it for an instant, to see if an indexer does
        if attempt():
            return True
        time.sleep(0.02)
    return False


def _unless_shortage(on_error: Callable[[Exception], None], error: Exception) -> None:
    """End the run when descriptors or memory run out, or it would leave files out and report success."""
    if is_shortage(error):
        raise error
    on_error(error)
