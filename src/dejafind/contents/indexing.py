"""Builds or refreshes the content index of a tree.

Each segment is committed as it is finished, and a run starts by asking which files are unknown. So a run can
be stopped at any moment, and the next goes on from there.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from dejafind.contents import background, building, log_indexing, upkeep, waiting, writing
from dejafind.contents.building import BuiltSegment, SegmentFiles
from dejafind.contents.guards import Guards, why_untrusted
from dejafind.contents.log_planning import LogPlan
from dejafind.contents.segments import ContentIndex, mark_of, trust_key_of
from dejafind.context import Context
from dejafind.errors import DejaError, describe, is_shortage
from dejafind.pool import PoolBusy
from dejafind.query.stamps import CTIME, STAMP_SIZE, cost_of, field_of
from dejafind.store.store import PoolSet, Store
from dejafind.system import processors
from dejafind.system.credentials import credentials
from dejafind.system.directory import inside
from dejafind.tree import freshness
from dejafind.tree.walk import WalkSpec

if TYPE_CHECKING:
    from dejafind.tree.sources import FileSource

Progress = Callable[[int, int], None]  # the work done, and all there is

_GARBAGE_WITH_LOGS = 0.15  # of a pool
_MOST_BUILDERS = 8  # unless asked for more: each takes about 50 MB


class Indexed(NamedTuple):
    """What a run of the indexer found and did."""

    files: int  # in the tree, as the filters see it
    added: int  # of those, new to the index
    left_out: int  # being written, unreadable, or where stamps are not trusted: these are searched live
    pool_size: int


class Indexer:
    """One run over the files that a source gives for one walk, which must ask for stamps."""

    _store: Store
    _guards: Guards
    _logs: LogPlan

    def __init__(
        self,
        source: "FileSource",
        spec: WalkSpec,
        ctx: Context,
        on_wait: Callable[[str], None],
        *,
        in_background: bool,
        archives: bool = False,
    ) -> None:
        self._source = source
        self._spec = spec
        self._ctx = ctx
        self._on_wait = on_wait
        self._in_background = in_background  # job control cannot stop it, so it may take leases
        self._archives = archives
        self._groups: list[SegmentFiles] = []
        self._files_to_reindex: dict[bytes, bytes] = {}  # by stamp, the paths from segments that were dropped
        self._files = self._unknown = self._left_out = self._unindexable_cost = 0

    def run(self, pools: PoolSet, progress: Progress, *, after_walk: Callable[[], None]) -> Indexed | None:
        """Index the unknown files. None if this is the background and another indexer is at work."""
        cache, real = pools.cache, self._spec.real
        with ExitStack() as cleanup:
            root = self._ctx.cwd.open(self._spec.root or b".", os.O_PATH | os.O_DIRECTORY)
            cleanup.callback(os.close, root)
            if cache.forbids(real):
                raise DejaError(f"{os.fsdecode(real)}: the settings say never to remember this path")
            cache.make()
            lock_path = background.lock_path(cache, real)
            cleanup.callback(
                os.close, lock := os.open(lock_path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            )
            if not waiting.take_indexer_lock(lock, lock_path, self._on_wait, wait=not self._in_background):
                return None
            # After a failure nothing counts as indexable, so that searches do not keep starting runs.
            began, unindexable_cost = time.monotonic(), 1 << 62
            try:
                if reason := why_untrusted(root, cache.settings.extra_trusted):
                    raise DejaError(f"{os.fsdecode(real)}: its contents cannot be remembered: {reason}")
                store = pools.serving(real)
                assert store
                cleanup.callback(os.close, tree := os.open(store.tree, os.O_PATH | os.O_DIRECTORY))
                self._store = store
                self._guards = cleanup.enter_context(closing(Guards(tree, cache.settings.extra_trusted)))
                self._refresh(tree, progress, after_walk)
                unindexable_cost = max(self._unindexable_cost, 0)
            except KeyboardInterrupt:
                unindexable_cost = 0
                raise
            finally:
                rest_seconds = time.monotonic() - began if self._in_background else 0
                background.write_indexer_state(lock, rest_seconds, unindexable_cost)
        left_out = min(self._left_out, self._unknown)
        added = self._unknown - left_out + self._logs.added_to_known_files()
        return Indexed(self._files, added, left_out, store.pool.size if store.pool else 0)

    def _refresh(self, tree: int, progress: Progress, after_walk: Callable[[], None]) -> None:
        store, trust_key = self._store, trust_key_of(credentials())
        # Outdated segments go first, to make room. The walk then finds their files, wherever they are now.
        index = ContentIndex(store)
        outdated, current = building.outdated(index, tree)
        self._files_to_reindex = {stamp: path for path, stamp in current}
        if dropped := [*outdated, *building.damaged(index)]:
            self._commit(partial(writing.drop, names=dropped))
            index = ContentIndex(store)
        log_indexing.drop_damaged(store, self._commit)
        if newest := self._plan(index):  # wait, once, until the latest change is old enough to be trusted
            time.sleep(max(0, newest - freshness.settled_before()) / 1e9 + 0.01)
            self._plan(index)
        after_walk()
        if (error := store.stats.save_error) and is_shortage(error):
            raise error
        for stamp, path in self._files_to_reindex.items():  # those that this walk's rules leave out
            if self._is_trusted(path, stamp):
                building.place(self._groups, path, stamp)
        room = sum(min(group.cost, building.SEGMENT_COST) for group in self._groups) // 4
        self._write(lambda wait: upkeep.compact_if_due(store, wait=wait, room=room))
        self._build(trust_key, tree, progress)
        if store.manifest.logs:  # a rotation leaves much garbage at once, and this is the time to copy
            self._write(lambda wait: upkeep.compact_if_due(store, wait=wait, most_garbage=_GARBAGE_WITH_LOGS))

    def _is_trusted(self, path: bytes, stamp: bytes) -> bool:
        return self._guards.trusts(path, stamp) and self._store.allows(path)

    def _plan(self, index: ContentIndex) -> int:
        """Group the unknown files that can be trusted. Gives the latest ctime that is too recent, or 0."""
        self._groups, self._files, self._unknown, self._left_out, self._unindexable_cost = [], 0, 0, 0, 0
        settled, now = freshness.settled_before(), time.time_ns()
        newest = 0
        self._logs = LogPlan(
            index, self._is_trusted, archives=self._archives, in_background=self._in_background
        )
        for path, stamp in self._unknown_files(index):
            self._unknown += 1
            self._files_to_reindex.pop(stamp, None)
            ctime, trusted = field_of(stamp, CTIME), self._is_trusted(path, stamp)
            if stamp in self._logs.being_written:
                self._left_out += 1
            elif trusted and ctime < settled:
                building.place(self._groups, path, stamp)
            else:
                self._left_out += 1
                self._unindexable_cost += cost_of(stamp)
                newest = max(newest, ctime if trusted and ctime <= now else 0)
        return max(newest, self._logs.newest)

    def _unknown_files(self, index: ContentIndex) -> Iterator[tuple[bytes, bytes]]:
        """The stamp of each, with its path from the pool's tree."""
        shown, way = len(self._spec.shown), inside(self._store.tree, self._spec.real)
        for batch in self._source.files(self._spec, self._ctx):
            self._files += batch.count
            self._logs.add(batch, lambda path: way + path[shown:])
            unknown = batch.subset(index.lacks(index.numbers_of(batch)))
            for path, stamp in building.each(unknown.paths, unknown.stamps):
                yield way + path[shown:], stamp

    @property
    def _threads(self) -> int:
        return self._spec.threads or min(processors.count(), _MOST_BUILDERS)

    def _build_logs(self, tree: int, on_step: Callable[[int], None]) -> None:
        def step(done: int) -> None:
            self._ctx.cancellation.check()
            on_step(done)

        indexer = log_indexing.LogIndexer(
            self._store, self._guards, self._commit, takes_leases=self._in_background
        )
        indexer.run(self._logs.builds, self._threads, step)
        log_indexing.drop_outdated(self._store, tree, self._commit, is_tight=indexer.lacked_room)
        self._unindexable_cost += self._logs.unindexable_cost()

    def _build(self, trust_key: int, tree: int, progress: Progress) -> None:
        self._unindexable_cost += sum(group.cost for group in self._groups)
        if not self._in_background:  # a write that starts after this moves the stamp, so one look is enough
            self._left_out += sum(map(len, self._groups))
            self._groups = building.without_writers(self._groups)
            self._logs.leave_out_written()
            self._left_out -= sum(map(len, self._groups))
        done = self._logs.size
        total = done + sum(group.cost for group in self._groups)
        progress(0, total)
        self._guards.sync()
        self._build_logs(tree, lambda read: progress(read, total))
        for group, built in self._segments():
            self._ctx.cancellation.check()
            if built.stamps:
                self._guards.sync()
                mark = mark_of(self._guards.mountings.get(group.whole_second_device, b""))
                self._commit(partial(writing.add, parts=built.parts, trust_key=trust_key ^ mark))
            self._left_out += len(group) - len(built.stamps) // STAMP_SIZE
            self._unindexable_cost -= cost_of(built.stamps)
            progress(done := done + group.cost, total)

    def _segments(self) -> Iterator[tuple[SegmentFiles, BuiltSegment]]:
        """Build the groups on several threads, and give them in order."""
        threads, logs = self._threads, self._logs.left_out_of_segments
        cancelled = bytearray(1)
        running: deque[tuple[SegmentFiles, Callable[[], BuiltSegment]]] = deque()
        with ThreadPoolExecutor(threads) as builders:
            has_threads = True
            try:
                while self._groups or running:
                    while self._groups and len(running) < 2 * threads:
                        group = self._groups.pop(0)
                        build = partial(
                            building.build, self._store.tree, group, cancelled, self._in_background, logs
                        )
                        try:
                            running.append((group, builders.submit(build).result if has_threads else build))
                        except RuntimeError:  # no thread could be started, so this one builds the rest
                            has_threads = False
                            running.append((group, build))
                    group, segment = running.popleft()
                    yield group, segment()
            finally:
                cancelled[0] = 1

    def _commit(self, change: Callable[..., None]) -> None:
        self._write(lambda wait: self._store.update(change, wait=wait))
        if error := self._store.stats.save_error:
            raise DejaError(f"cannot save the index: {describe(error)}")

    def _write(self, update: Callable[[bool], object]) -> None:
        """Run an update of the pool, whose argument says whether to wait for another writer."""
        stats = self._store.stats

        def attempt() -> bool:
            update(False)
            return not isinstance(stats.save_error, PoolBusy)

        stats.save_error = None
        if not waiting.try_quietly(attempt, self._store.path, self._on_wait):
            update(True)
