"""Readahead policies on a simulated device, in simulated time. The context policy is the real one."""

import heapq
import itertools
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dejafind.bench.readahead import traces
from dejafind.bench.readahead.traces import KIB, MIB, Trace
from dejafind.bench.runner import Bench
from dejafind.readahead.costs import Costs
from dejafind.readahead.extents import NO_MARK, CacheExtent, Reason, State, round_down, round_up
from dejafind.readahead.policy import ContextPolicy
from dejafind.readahead.store import ExtentStore, Statistics


class SimulatedDevice(NamedTuple):
    latency: float  # of every request
    seek: float  # more for one that does not start where the last one ended
    rate: float
    connections: int


DISK = SimulatedDevice(latency=0.0001, seek=0.008, rate=80e6, connections=1)


class Policy(Protocol):
    def plan(self, start: int, end: int) -> list[CacheExtent]: ...


class NoReadahead:
    def __init__(self, store: ExtentStore, costs: Costs, connections: int) -> None:
        self._store = store

    def plan(self, start: int, end: int) -> list[CacheExtent]:
        return self._request(start, end, NO_MARK)

    def _request(self, start: int, end: int, mark: int) -> list[CacheExtent]:
        holes = self._store.extents.holes(round_down(start), min(round_up(end), self._store.size))
        extents = [CacheExtent(low, high, Reason.STREAM, mark) for low, high in holes]
        return [extent for extent in extents if self._store.admit(extent)]


@dataclass
class _Window:
    start: int = 0
    size: int = 0
    previous: int = 0  # where the last read ended


class OneStreamWindow(NoReadahead):
    """The classic readahead: one window for each open file. Each `part` bytes have a file of their own."""

    _LARGEST = MIB

    def __init__(self, store: ExtentStore, costs: Costs, connections: int, part: int = NO_MARK) -> None:
        super().__init__(store, costs, connections)
        self._part = part
        self._windows: dict[int, _Window] = {}

    def plan(self, start: int, end: int) -> list[CacheExtent]:
        window = self._windows.setdefault(start // self._part, _Window())
        follows = 0 <= round_down(start) - round_down(window.previous - 1) <= 4 * KIB
        window.previous = end
        if not follows:
            window.size = 0
        elif not window.size:
            window.start, window.size = start, 4 * (end - start)
            return self._request(start, start + window.size, 0)
        # Every extent is marked at 0, so that each read is seen. A miss inside the window gets its own pages.
        plan = self._request(start, end, 0)
        if window.size and start >= window.start:
            window.start += window.size
            window.size = min(window.size * (4 if window.size < self._LARGEST // 16 else 2), self._LARGEST)
            plan += self._request(window.start, window.start + window.size, 0)
        return plan


PolicyMaker = Callable[[ExtentStore, Costs, int], Policy]


class Simulation:
    """Does what the cache does, with a clock in place of threads. Readers take no time of their own."""

    def __init__(self, make_policy: PolicyMaker, device: SimulatedDevice, size: int, budget: int) -> None:
        self.seconds = 0.0
        self._device = device
        self._store = ExtentStore(size, budget)
        self._costs = Costs()
        self._policy = make_policy(self._store, self._costs, device.connections)
        self._queue: deque[CacheExtent] = deque()
        self._running: list[tuple[float, int, float, CacheExtent]] = []  # a heap, by the time each ends
        self._head = -1

    def run(self, trace: Trace) -> Statistics:
        for start, length in trace:
            self._read(start, start + length)
        return self._store.statistics()

    def _read(self, start: int, end: int) -> None:
        if self._store.note_request(start, end):
            self._queue.extend(self._policy.plan(start, end))
        while start < end:
            extent = self._store.extents.at(start) or self._store.admit_needed(start, end)
            if extent and extent.state is State.READY:
                extent.note_read(start, min(end, extent.end))
                start = extent.end
            else:
                self._start_requests(extent)
                self.seconds, _, took, finished = heapq.heappop(self._running)
                self._store.fill(finished, None)
                self._costs.observe(finished.size, took)
        self._start_requests(None)

    def _start_requests(self, awaited: CacheExtent | None) -> None:
        device, counters = self._device, self._store.counters
        if awaited and awaited.state is State.QUEUED:
            self._queue.appendleft(awaited)
        while self._queue and len(self._running) < device.connections:
            extent = self._queue.popleft()
            if extent.state is State.QUEUED:
                extent.state = State.FETCHING
                took = device.latency + device.seek * (extent.start != self._head) + extent.size / device.rate
                self._head = extent.end
                counters.requests += 1
                heapq.heappush(self._running, (self.seconds + took, counters.requests, took, extent))


class _Scenario(NamedTuple):
    name: str
    trace: Callable[[], Trace]
    claim: str = ""
    budget: int = 128 * MIB
    part: int = NO_MARK


def _scenarios(size: int) -> list[_Scenario]:
    readers = size // (4 * MIB)
    part = size // readers

    def many_readers() -> Trace:
        turns = traces.sequential(part, 16 * KIB)
        order = random.Random(0).sample(range(readers), readers)
        return [(reader * part + at, length) for (at, length), reader in itertools.product(turns, order)]

    return [
        _Scenario("sequential", lambda: traces.sequential(size, 16 * KIB)),
        _Scenario("unaligned", lambda: traces.sequential(size, 10_000)),
        _Scenario(f"thrashing: {readers} readers", many_readers, "3x", readers * 512 * KIB, part),
        _Scenario("8 streams on one handle", lambda: traces.interleaved(size, 8)),
        _Scenario("reordered", lambda: traces.reordered(size), "2x"),
        _Scenario("read 8 KiB, skip 8 KiB", lambda: traces.sequential(size, 8 * KIB, 8 * KIB), "40 to 50x"),
        _Scenario("matrix columns", lambda: traces.columns(size // MIB, MIB, 64)),
        _Scenario("dense random", lambda: traces.scattered(0, size, size // (32 * KIB)), "3x"),
        _Scenario("sparse random", lambda: traces.scattered(0, size, size // (4 * MIB))),
    ]


def run(bench: Bench) -> None:
    bench.table("Simulation of a disk")
    size = (32 if bench.quick else 128) * MIB
    for scenario in _scenarios(size):
        if not bench.wanted(scenario.name):
            continue
        bench.note("The disk is simulated: 8 ms a seek, 0.1 ms a request, 80 MB/s. Its times are not real.")

        def one_stream(
            store: ExtentStore, costs: Costs, connections: int, part: int = scenario.part
        ) -> Policy:
            return OneStreamWindow(store, costs, connections, part)

        makers: dict[str, PolicyMaker]
        makers = {"context": ContextPolicy, "one-stream window": one_stream, "no readahead": NoReadahead}
        trace, ours = scenario.trace(), 0.0
        for label, maker in makers.items():
            simulation = Simulation(maker, DISK, size, scenario.budget)
            counters = simulation.run(trace)
            remark = f"{counters.requests:,} requests, {counters.bytes_fetched / 1e6:.1f} MB"
            if maker is one_stream and scenario.claim:
                remark += f"; Wu reports {scenario.claim}"
            figure = bench.record(scenario.name, label, [simulation.seconds], "s", remark=remark)
            figure.ratio = simulation.seconds / ours if ours else None
            ours = ours or simulation.seconds
