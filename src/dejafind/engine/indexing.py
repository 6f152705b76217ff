"""Builds or refreshes the content index of a tree.

Each segment is committed as it is finished, and a run starts by asking which files are unknown. So stopping
at any moment and running again is all there is to resuming.
"""

import fcntl
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from dejafind import processors
from dejafind.contents import building, writing
from dejafind.contents.building import STAMP, Files
from dejafind.contents.guards import Guards, distrust
from dejafind.contents.segments import Contents, warrant_of
from dejafind.contents.sieve import cost_of
from dejafind.engine import background, upkeep
from dejafind.engine.session import Session, inside
from dejafind.errors import DejaError
from dejafind.query import STAMP_SIZE, Filters
from dejafind.store.store import Store
from dejafind.tree import freshness

Progress = Callable[[int, int], None]  # the work done, and all there is

_MOST_BUILDERS = 8  # unless asked for more: each takes about 50 MB


class Indexed(NamedTuple):
    """What a run of the indexer found and did."""

    files: int  # in the tree, as the filters see it
    added: int  # of those, new to the index
    left_out: int  # being written, unreadable, or where stamps are not trusted: these are searched live
    pool_size: int


class _Run:
    def __init__(self, session: Session, store: Store, root: bytes, filters: Filters, tree: int) -> None:
        self.session = session
        self.store = store
        self.root = root
        self.filters = filters
        self.tree = tree
        self.guards = Guards(tree, store.home.admitted)
        self.warrant = warrant_of(freshness.credentials())
        self.groups: list[Files] = []
        self.homeless: dict[bytes, bytes] = {}  # paths by stamp, from dropped segments, that the walk missed
        self.files = self.unknown = self.missed = self.futile_cost = 0

    def plan(self, contents: Contents, *, patient: bool = True) -> None:
        """Put the unknown files that can be trusted into groups. Waits once for the latest to settle."""
        self.groups, self.files, self.unknown, self.missed, self.futile_cost = [], 0, 0, 0, 0
        settled, now = freshness.settled_before(), time.time_ns()
        newest = 0
        for path, stamp in self._unknown_files(contents):
            self.unknown += 1
            self.homeless.pop(stamp, None)
            ctime = STAMP.unpack(stamp)[4]
            trusted = self.guards.trusts(path, stamp) and self.store.allows(path)
            if trusted and ctime < settled:
                building.place(self.groups, path, stamp)
            else:
                self.missed += 1
                self.futile_cost += cost_of(stamp)
                newest = max(newest, ctime if trusted and ctime <= now else 0)
        if newest and patient:
            time.sleep(max(0, newest - freshness.settled_before()) / 1e9 + 0.01)
            self.plan(contents, patient=False)

    def _unknown_files(self, contents: Contents) -> Iterator[tuple[bytes, bytes]]:
        shown = len(os.path.join(self.root, b""))
        way = inside(self.store.tree, os.path.realpath(self.root or b"."))
        for batch in self.session.files(self.root, self.filters, stamps=True):
            self.files += batch.count
            numbers = memoryview(contents.index.number(batch.stamps)).cast("I")
            for number, (path, stamp) in zip(numbers, building.each(batch.paths, batch.stamps), strict=True):
                if number == contents.files:
                    yield way + path[shown:], stamp

    def build(self, progress: Progress) -> None:
        total, done = sum(group.cost for group in self.groups), 0
        self.futile_cost += total
        progress(done, total)
        self.guards.sync()
        for group, (parts, taken) in self._segments():
            if taken:
                self.guards.sync()
                self.commit(partial(writing.add, parts=parts, warrant=self.warrant))
            self.missed += len(group) - len(taken) // STAMP_SIZE
            self.futile_cost -= cost_of(taken)
            progress(done := done + group.cost, total)

    def _segments(self) -> Iterator[tuple[Files, tuple[list[bytes], bytes]]]:
        threads = self.session.threads or min(processors.count(), _MOST_BUILDERS)
        cancelled = bytearray(1)
        running: deque[tuple[Files, Future[tuple[list[bytes], bytes]]]] = deque()
        with ThreadPoolExecutor(threads) as builders:
            try:
                while self.groups or running:
                    while self.groups and len(running) < 2 * threads:
                        group = self.groups.pop(0)
                        running.append(
                            (group, builders.submit(building.build, self.store.tree, group, cancelled))
                        )
                    group, segment = running.popleft()
                    yield group, segment.result()
            finally:
                cancelled[0] = 1

    def commit(self, change: Callable[..., None]) -> None:
        if not self.store.update(change, wait=True):
            raise DejaError(f"cannot save the index: {self.store.unsaved}")


def index(
    session: Session, root: bytes, filters: Filters, progress: Progress, *, in_background: bool = False
) -> Indexed | None:
    """None if this is the background and another indexer is at work; anyone else waits for that one."""
    with ExitStack() as cleanup:
        cleanup.callback(os.close, searched := os.open(root or b".", os.O_PATH | os.O_DIRECTORY))
        real = os.path.realpath(root or b".")
        home = session.home
        if home is None or home.forbids(real):
            raise DejaError(f"{os.fsdecode(real)}: the settings say never to remember this path")
        home.make()
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        cleanup.callback(os.close, lock := os.open(background.lock_path(home, real), flags, 0o600))
        if not _take(lock, wait=not in_background):
            return None
        began, futile_cost = time.monotonic(), 1 << 62
        try:
            if reason := distrust(searched, home.admitted):
                raise DejaError(f"{os.fsdecode(real)}: its contents cannot be remembered: {reason}")
            store = session.store_serving(real)
            assert store
            cleanup.callback(os.close, tree := os.open(store.tree, os.O_PATH | os.O_DIRECTORY))
            run = _Run(session, store, root, filters, tree)
            cleanup.enter_context(closing(run.guards))
            _refresh(run, progress)
            futile_cost = run.futile_cost
        except KeyboardInterrupt:
            futile_cost = 0
            raise
        finally:
            background.leave_word(lock, (time.monotonic() - began) * in_background, futile_cost)
    missed = min(run.missed, run.unknown)
    return Indexed(run.files, run.unknown - missed, missed, store.pool.size if store.pool else 0)


def _refresh(run: _Run, progress: Progress) -> None:
    # Outdated segments go first, to make room. The walk then finds their files, wherever they are now.
    contents = Contents(run.store)
    retired, current = building.retire(contents, run.tree)
    run.homeless = {stamp: path for path, stamp in current}
    if dropped := [*retired, *building.damaged(contents)]:
        run.commit(partial(writing.drop, names=dropped))
        contents = Contents(run.store)
    run.plan(contents)
    run.session.save()
    for stamp, path in run.homeless.items():
        if run.guards.trusts(path, stamp) and run.store.allows(path):
            building.place(run.groups, path, stamp)
    upkeep.compact_if_due(run.store, wait=True, room=sum(group.cost for group in run.groups) // 4)
    run.build(progress)


def _take(lock: int, *, wait: bool) -> bool:
    for _ in range(5):  # a search holds it for an instant, to see if an indexer does
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            return True
        except BlockingIOError:
            time.sleep(0.02)
    return False
