"""Serves reads from the store, and fetches what the policy asks for.

A reader fetches on its own thread the extent it is waiting for, so a file that needs no readahead starts no
thread. Workers fetch the rest, and end when they have been idle for a moment: a cache that nobody closes
leaves nothing behind. One lock guards everything but the fetches.
"""

import os
import threading
import time
import weakref
from collections import deque

from dejafind.readahead import collector
from dejafind.readahead.costs import Costs
from dejafind.readahead.extents import CacheExtent, Reason, State, round_down
from dejafind.readahead.policy import ContextPolicy
from dejafind.readahead.source import RangeSource, retrying
from dejafind.readahead.store import ExtentStore, Statistics

DEFAULT_BUDGET = 128 << 20
LEAST_BUDGET = 64 << 10
MOST_CONNECTIONS = 256
_IDLE_SECONDS = 0.5

# Every cache of the process, since a fork must reset them all.
_caches: "weakref.WeakSet[ReadaheadCache]" = weakref.WeakSet()


def check_settings(budget: int | None, connections: int | None) -> None:
    """Raise ValueError if a setting is out of range. None stands for the default."""
    if budget is not None and (not isinstance(budget, int) or budget < LEAST_BUDGET):
        raise ValueError(f"budget must be a whole number of bytes, at least {LEAST_BUDGET}, not {budget!r}")
    if connections is not None and not (isinstance(connections, int) and 0 < connections <= MOST_CONNECTIONS):
        raise ValueError(f"connections must be from 1 to {MOST_CONNECTIONS}, not {connections!r}")


class ReadaheadCache:
    """The readahead cache of one open file. Threads may share it."""

    def __init__(
        self, source: RangeSource, budget: int | None = None, connections: int | None = None
    ) -> None:
        self.size = source.size
        self._source = source
        self._budget = budget or DEFAULT_BUDGET
        self._connections = connections or source.connections
        self._costs = Costs()
        self._closed = False
        self._source_closed = False
        self._start_empty()
        _caches.add(self)

    def _start_empty(self) -> None:
        # Reentrant, because the garbage collector may close an unused file on a thread that holds the lock.
        self._lock = threading.RLock()
        self._fetch_ended = threading.Condition(self._lock)
        self._work_queued = threading.Condition(self._lock)
        self._store = ExtentStore(self.size, self._budget)
        self._policy = ContextPolicy(self._store, self._costs, self._connections)
        self._queue: deque[CacheExtent] = deque()
        self._fetching = 0
        self._waiting_readers = 0  # readers that wait for a connection, which they get before the workers
        self._workers = 0

    def preload(self, head: bytes, seconds: float) -> None:
        """Store the first bytes of the file, which came with the request that opened it in `seconds`."""
        end = len(head) if len(head) == self.size else round_down(len(head))
        extent = CacheExtent(0, end, Reason.LONE, mark=end // 2)
        self._store.counters.requests += 1
        self._costs.observe(end, seconds)
        if end and self._store.admit(extent):
            self._store.fill(extent, memoryview(head)[:end])

    def statistics(self) -> Statistics:
        """A copy of the counters as they are now."""
        with self._lock:
            return self._store.statistics()

    # Reading

    def read(self, start: int, end: int) -> bytes:
        """The bytes of the range, cut at the end of the file."""
        with self._lock:
            # Most reads are small hits. They get a path of their own, which is three times as fast.
            extent = self._store.extents.at(start)
            if extent and start < end <= extent.end and end <= extent.mark and extent.data is not None:
                extent.note_read(start, end)
                self._store.counters.hits += 1
                return extent.data[start - extent.start : end - extent.start].tobytes()
        target = memoryview(bytearray(max(0, min(end, self.size) - start)))
        done = self.readinto(start, target)
        while done < len(target):
            done += self.readinto(start + done, target[done:])
        return target.tobytes()

    def readinto(self, start: int, target: memoryview, *, wait_once: bool = False) -> int:
        """Copy bytes from `start` on; return how many. It may be fewer than fit, but 0 only at the end.

        With `wait_once` it stops at the end of the first extent, for a caller that may not need more.
        """
        end = start + len(target)
        with self._lock:
            extent = self._store.extents.at(start)
            if extent and start < end <= extent.end and end <= extent.mark and extent.data is not None:
                extent.note_read(start, end)
                self._store.counters.hits += 1
                target[:] = extent.data[start - extent.start : end - extent.start]
                return end - start
        collector.collect_if_due()
        # A read larger than the budget goes through in parts.
        end = min(end, self.size, start + self._budget // 4)
        with self._lock:
            self._check_open()
            if start >= end:
                return 0
            if self._store.note_request(start, end):
                self._plan(start, end)
            position = start
            while position < end:
                extent, data = self._obtain(position, position + 1 if wait_once else end)
                stop = min(end, extent.end)
                target[position - start : stop - start] = data[position - extent.start : stop - extent.start]
                extent.note_read(position, stop)
                position = stop
                if wait_once:
                    break
            return position - start

    def _plan(self, start: int, end: int) -> None:
        planned = self._policy.plan(start, end)
        if self._connections > 1:
            # The extent at `start` is left for the reader.
            self._queue.extend(extent for extent in planned if not extent.start <= start < extent.end)
            self._wake_workers()

    def _obtain(self, start: int, end: int) -> tuple[CacheExtent, memoryview]:
        """The extent that holds `start`, and its bytes. It fetches them or waits for them if need be."""
        needed = None
        while True:
            self._check_open()
            extent = self._store.extents.at(start)
            if extent is None:
                # The planned extent has been evicted, or there was no room for it.
                needed = self._store.admit_needed(start, end)
                if needed is None:
                    self._fetch_ended.wait(_IDLE_SECONDS)
            elif extent.data is not None:
                return extent, extent.data
            elif extent.state is State.FAILED:
                needed = self._store.split_failed(extent, start, end)
            elif extent.state is State.QUEUED and self._fetching < self._connections:
                self._fetch(extent, needed=extent is needed)
            else:
                self._wait_for(extent)

    def _wait_for(self, extent: CacheExtent) -> None:
        needs_connection = extent.state is State.QUEUED
        extent.waiters += 1
        self._waiting_readers += needs_connection
        try:
            self._fetch_ended.wait()
        finally:
            extent.waiters -= 1
            self._waiting_readers -= needs_connection

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("I/O operation on closed file")

    # Fetching

    def _fetch(self, extent: CacheExtent, *, needed: bool) -> None:
        """Fetch the extent. The lock is released during the request.

        A speculative extent gets one try and fails silently, since the fault may lie in bytes that nobody
        wants. One whose bytes are all `needed` is retried, and its error is raised.
        """
        extent.state = State.FETCHING
        self._fetching += 1
        data, seconds, tries = None, 0.0, 0

        def attempt() -> memoryview:
            nonlocal seconds, tries
            self._check_open()
            tries += 1
            began = time.perf_counter()
            reply = self._source.fetch(extent.start, extent.end, extent.buffer)
            seconds = time.perf_counter() - began
            if len(reply) != extent.size:
                raise self._source.wrong_length(len(reply), extent.size)
            return reply

        self._lock.release()
        try:
            with collector.paused():
                data = retrying(attempt) if needed else attempt()
        except Exception:
            if needed:
                self._check_open()
                raise
        finally:
            self._lock.acquire()
            self._fetching -= 1
            self._store.counters.requests += tries
            if data is None:
                extent.state = State.FAILED
            else:
                self._store.fill(extent, data)
                self._costs.observe(extent.size, seconds)
            self._fetch_ended.notify_all()
            if self._queue:
                self._work_queued.notify()
            if self._closed:
                self._release()

    def _wake_workers(self) -> None:
        self._work_queued.notify(len(self._queue))
        while self._workers < min(self._connections, self._fetching + len(self._queue)):
            try:
                with collector.paused():
                    threading.Thread(target=self._work, name="dejafind-readahead", daemon=True).start()
            except RuntimeError:  # no more threads: readers fetch for themselves
                if not self._workers:
                    self._queue.clear()
                return
            self._workers += 1

    def _work(self) -> None:
        with collector.paused(), self._lock:
            while not self._closed:
                if self._queue and self._fetching + self._waiting_readers < self._connections:
                    extent = self._queue.popleft()
                    if extent.state is State.QUEUED:
                        self._fetch(extent, needed=False)
                elif not self._work_queued.wait(_IDLE_SECONDS) and not self._queue:
                    break
            self._workers -= 1

    # Ending

    def close(self) -> None:
        """Close without waiting. A fetch that cannot be interrupted runs to its end, on its thread."""
        with self._lock:
            self._closed = True
            self._work_queued.notify_all()
            self._fetch_ended.notify_all()
            self._source.interrupt()
            self._release()

    def _release(self) -> None:
        for extent in list(self._store.extents.oldest_first()):
            if extent.state is not State.FETCHING:
                self._store.remove(extent)
        if not self._fetching and not self._source_closed:
            self._source_closed = True
            self._source.close()


def _reset_in_child() -> None:
    # Empty each cache: its workers do not exist in the child, and may have been halfway through a change.
    for cache in list(_caches):
        cache._start_empty()
        cache._source.after_fork()


os.register_at_fork(after_in_child=_reset_in_child)
