"""The indexer's work on logs: it builds them on several threads, and commits them as it goes.

An unfinished log is stored too. No search uses it, but the next run finds its sections by their digests.
"""

import mmap
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from dejafind.contents import log_building, log_writing, logs
from dejafind.contents.guards import Guards
from dejafind.contents.log_building import LogBuild, NewSection, Reusable
from dejafind.contents.log_writing import Record
from dejafind.contents.segments import credentials_key, mark_of
from dejafind.query.stamps import MTIME, SIZE, field_of, whole_second_device
from dejafind.store.store import Store

_COMMIT_EVERY_SECONDS, _COMMIT_EVERY_BYTES = 1.0, 16 << 20
_WORK_FOR_A_COMMIT = 10  # times as long as the last took, which grows with the number of logs

Commit = Callable[[Callable[..., None]], None]


class _Step(NamedTuple):
    """One thread's work on a buffer: to read a section of a log into it, or to make its filters."""

    work: Callable[[], NewSection | None]
    build: LogBuild
    buffer: mmap.mmap
    is_read: bool


def drop_damaged(store: Store, commit: Commit) -> None:
    """Check every record, and drop those that fail, so that they are built again."""
    if not (pool := store.pool) or not store.manifest.logs:
        return
    listed = log_writing.records(pool, store.manifest)
    bad = {
        one.entry.key for one in listed if not all(log_writing.is_intact(pool, part) for part in one.parts())
    }
    if bad or len(listed) * logs.Entry.SIZE != store.manifest.logs.length:
        commit(partial(log_writing.keep, choose=lambda old: [one for one in old if one.entry.key not in bad]))


def drop_outdated(store: Store, tree: int, commit: Commit, *, is_tight: bool) -> None:
    """Drop the records that are of no more use; all outdated ones if room is short."""
    choose = partial(log_writing.pruned, root=tree, keeps_outdated=not is_tight)
    listed = log_writing.records(store.pool, store.manifest) if store.pool else []
    before = [bytes(entry) for entry, _ in listed]
    if before != [bytes(entry) for entry, _ in choose(listed)]:
        commit(partial(log_writing.keep, choose=choose))


def _reusable(store: Store) -> Reusable:
    listed = log_writing.records(store.pool, store.manifest) if store.pool else []
    filters = {section.digest: section.filters for _, head in listed for section in head.sections()}
    archives: dict[tuple[bytes, bytes], Record] = {
        (one.head.digest, one.entry.format): one for one in listed if one.entry.state == logs.INDEXED
    }
    return Reusable(filters.get, lambda digest, format: archives.get((digest, format.encode())))


class _Workers:
    """Runs steps on as many of some threads as can be started, or else on the caller's."""

    def __init__(self, count: int) -> None:
        self._steps: SimpleQueue[_Step | None] = SimpleQueue()
        self._results: SimpleQueue[tuple[_Step, NewSection | BaseException | None]] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self.busy = 0
        with suppress(RuntimeError):
            for _ in range(count):
                (thread := threading.Thread(target=self._work, daemon=True)).start()
                self._threads.append(thread)

    def _work(self) -> None:
        while step := self._steps.get():
            try:
                self._results.put((step, step.work()))
            except BaseException as error:
                self._results.put((step, error))

    def start(self, step: _Step) -> None:
        self.busy += 1
        if self._threads:
            self._steps.put(step)
        else:
            self._results.put((step, step.work()))

    def next_done(self) -> tuple[_Step, NewSection | None]:
        step, result = self._results.get()
        self.busy -= 1
        if isinstance(result, BaseException):
            raise result
        return step, result

    def close(self) -> None:
        for _ in self._threads:
            self._steps.put(None)
        for thread in self._threads:
            thread.join()


class LogIndexer:
    """Builds some logs. Those that have ended already only get an entry that says why."""

    def __init__(self, store: Store, guards: Guards, commit: Commit, *, takes_leases: bool) -> None:
        self._store = store
        self._guards = guards
        self._commit = commit
        self._takes_leases = takes_leases
        self._changed: dict[LogBuild, None] = {}  # since the last commit
        self._unsaved = 0  # bytes of filters
        self._commit_at = time.monotonic() + _COMMIT_EVERY_SECONDS
        self.lacked_room = False

    def run(self, builds: list[LogBuild], threads: int, on_step: Callable[[int], None]) -> None:
        """`on_step` is told how much of the files' sizes is done, and may raise to end the run."""
        self._changed = dict.fromkeys([build for build in builds if not build.is_open])
        # The newest go first: they are searched most, and the cap may leave no room for all.
        newest = sorted(builds, key=lambda build: -field_of(build.stamp, MTIME))
        waiting = deque([build for build in newest if build.is_open])
        reusable, buffers = _reusable(self._store), list[mmap.mmap]()
        workers = _Workers(threads if waiting else 0)
        done: dict[LogBuild, int] = {}
        total = 0
        try:
            while waiting or workers.busy:
                while waiting and workers.busy <= threads:
                    build = waiting.popleft()
                    buffer = buffers.pop() if buffers else _new_buffer()
                    read = partial(build.read_section, self._store.tree, buffer, reusable, self._takes_leases)
                    workers.start(_Step(read, build, buffer, True))
                (_, build, buffer, was_read), section = workers.next_done()
                if section and self._has_room(build, section):
                    workers.start(
                        _Step(partial(log_building.make_filters, section, buffer), build, buffer, False)
                    )
                else:
                    buffers.append(buffer)
                if was_read and build.is_open:
                    waiting.appendleft(build)
                self._changed[build] = None
                total -= done.get(build, 0)
                done[build] = _progress_of(build)
                on_step(total := total + done[build])
                if self._is_commit_due():
                    self._save()
            self._save()
        finally:
            workers.close()

    def _has_room(self, build: LogBuild, section: NewSection) -> bool:
        """Whether the cap leaves room for a new section, and for the rest of a plain file. If not, end it."""
        rest = 0 if build.format else field_of(build.stamp, SIZE) - build.size
        if not log_building.has_room(self._store, section.size + rest, self._unsaved):
            build.end(logs.NO_ROOM)
            self.lacked_room = True
            return False
        self._unsaved += int(section.size * log_building.FILTER_SHARE)
        return True

    def _is_commit_due(self) -> bool:
        return time.monotonic() > self._commit_at or self._unsaved > _COMMIT_EVERY_BYTES

    def _save(self) -> None:
        """Commit what has changed. Other threads go on reading, so each build's state is taken first."""
        began, trust_key, changes = time.thread_time(), credentials_key(), []
        for build in self._changed:
            if (state := build.state) is None:
                continue
            if state == logs.INDEXED and not all(section.filters for section in build.sections):
                state = logs.UNFINISHED
            mark = mark_of(self._guards.mountings.get(whole_second_device(build.stamp), b""))
            changes.append((logs.key_of(build.stamp, build.format, trust_key ^ mark), state, build))
        if changes:
            self._guards.sync()
            self._commit(partial(log_writing.add, builds=changes))
        pause = max(_COMMIT_EVERY_SECONDS, _WORK_FOR_A_COMMIT * (time.thread_time() - began))
        self._changed, self._unsaved, self._commit_at = {}, 0, time.monotonic() + pause


def _new_buffer() -> mmap.mmap:
    return mmap.mmap(-1, log_building.SECTION_BYTES, mmap.MAP_PRIVATE)


def _progress_of(build: LogBuild) -> int:
    """How much of a file has been read. An archive is taken to be a tenth of its text."""
    size = field_of(build.stamp, SIZE)
    return min(size, build.size // (10 if build.format else 1)) if build.is_open else size
