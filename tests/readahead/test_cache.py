"""The cache over a source in memory, which records how it is used."""

import gc
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from extras import need
from faulty_http import eventually, noise, workers
from hypothesis import given, settings
from hypothesis import strategies as st

from dejafind.readahead.cache import ReadaheadCache
from dejafind.readahead.source import RangeSource, TransientError

DATA = noise(3_000_001)


class RecordingSource(RangeSource):
    name, size, connections = "watched", len(DATA), 4

    def __init__(self, delay=0.0, before=lambda start, end: None):
        self.delay, self.before = delay, before
        self.running, self.finished, self.overlaps, self.threads = [], [], [], set()
        self.most_running = self.most_bytes = self.closes = 0
        self.lock = threading.Lock()

    def fetch(self, start, end, spare):
        with self.lock:
            self.overlaps += [other for other in self.running if other[0] < end and start < other[1]]
            self.running.append((start, end))
            self.most_running = max(self.most_running, len(self.running))
            self.most_bytes = max(self.most_bytes, sum(high - low for low, high in self.running))
            self.threads.add(threading.current_thread())
        try:
            self.before(start, end)
            time.sleep(self.delay)
            buffer = spare or memoryview(bytearray(end - start))
            buffer[:] = DATA[start:end]
            self.finished.append((start, end))
            return buffer
        finally:
            with self.lock:
                self.running.remove((start, end))

    def close(self):
        self.closes += 1


lengths = st.one_of(st.integers(0, 9000), st.integers(0, 400_000), st.just(len(DATA)))
runs = st.tuples(st.integers(0, len(DATA) + 10), lengths, st.integers(-200_000, 200_000), st.integers(1, 12))


@settings(max_examples=80)
@given(st.lists(runs, max_size=6), st.integers(64 << 10, 4 << 20), st.sampled_from([1, 2, 8]), st.booleans())
def test_any_reads_return_the_file_within_the_budget(runs, budget, connections, slow):
    source = RecordingSource()
    cache = ReadaheadCache(source, budget, connections)
    if slow:
        cache._costs.observe = lambda size, seconds: None
        cache._costs.latency = 0.02
    for start, length, gap, count in runs:
        for _ in range(count if length < len(DATA) else 1):
            assert cache.read(start, start + length) == DATA[start : start + length]
            held = sum(extent.size for extent in cache._store.extents.oldest_first())
            assert held <= budget
            start = max(0, start + length + gap)
    cache.close()
    assert not source.overlaps
    assert source.most_running <= connections
    assert source.most_bytes <= budget
    assert eventually(lambda: source.closes == 1)


@pytest.mark.parametrize(("budget", "connections"), [(64 << 10, 8), (1 << 20, 1), (1 << 20, 3), (8 << 20, 8)])
def test_threads_share_a_cache(budget, connections):
    source = RecordingSource(delay=0.0002)
    cache = ReadaheadCache(source, budget, connections)

    def read(seed):
        chance, start = random.Random(seed), 0
        for _ in range(80):
            start = chance.choice([start, start, chance.randrange(len(DATA))])
            end = start + chance.randrange(60_000)
            assert cache.read(start, end) == DATA[start:end]
            start = end

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read, range(8)))
    cache.close()
    assert not source.overlaps
    assert source.most_running <= connections


def test_fetches_run_in_parallel():
    together = threading.Barrier(2, timeout=20)
    source = RecordingSource(before=lambda start, end: together.wait())
    assert ReadaheadCache(source).read(0, 2 << 20) == DATA[: 2 << 20]
    assert not together.broken


def test_one_connection_means_the_readers_thread_only():
    source = RecordingSource()
    cache = ReadaheadCache(source, connections=1)
    assert b"".join(cache.read(at, at + 4096) for at in range(0, len(DATA), 4096)) == DATA
    assert source.threads == {threading.current_thread()}
    assert len(source.finished) < 30


def test_counters():
    source = RecordingSource()
    cache = ReadaheadCache(source)
    cache.read(0, 100)
    cache.read(0, 100)
    cache.close()
    counters = cache.statistics()
    ((start, end),) = source.finished
    assert (counters.hits, counters.misses, counters.requests) == (1, 1, 1)
    assert (counters.bytes_fetched, counters.bytes_wasted) == (end - start, end - start - 4096)


@pytest.mark.parametrize(("error", "tries"), [(TransientError, 3), (PermissionError, 1)])
def test_a_fault_surfaces_only_when_its_bytes_are_read(error, tries):
    bad, failures = 245 * 4096, []

    def fail(start, end):
        if start <= bad < end:
            failures.append((start, end))
            raise error("bad sector")

    cache = ReadaheadCache(RecordingSource(before=fail))
    assert b"".join(cache.read(at, at + 4096) for at in range(0, bad, 4096)) == DATA[:bad]
    assert eventually(lambda: failures)
    with pytest.raises(error):
        cache.read(bad, bad + 1)
    assert failures.count((bad, bad + 4096)) - tries in (0, 1)  # it may have been a guess too
    assert len(failures) <= tries + 10  # halving a request of 4 MiB down to a page
    assert cache.read(bad + 4096, len(DATA)) == DATA[bad + 4096 :]


def test_an_interrupted_read_can_be_made_again():
    interrupts = [KeyboardInterrupt()]

    def interrupt(start, end):
        if interrupts:
            raise interrupts.pop()

    cache = ReadaheadCache(RecordingSource(before=interrupt))
    with pytest.raises(KeyboardInterrupt):
        cache.read(0, 10)
    assert cache.read(0, 10) == DATA[:10]


def test_closing_neither_waits_for_a_fetch_nor_closes_the_source_under_it():
    release = threading.Event()
    source = RecordingSource(before=lambda start, end: release.wait(20))
    cache = ReadaheadCache(source)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(cache.read, 0, len(DATA))
        assert eventually(lambda: len(source.running) > 1)
        cache.close()
        assert source.closes == 0
        release.set()
        with pytest.raises(ValueError, match="closed"):
            reading.result()
    assert eventually(lambda: source.closes == 1 and not workers() & source.threads)


def test_workers_of_a_forgotten_cache_end_and_collection_resumes():
    need("h5py", "test")
    import h5py  # noqa: F401 (collection is paused only while it is loaded)

    collecting = []
    source = RecordingSource(delay=0.01, before=lambda start, end: collecting.append(gc.isenabled()))
    ReadaheadCache(source).read(0, len(DATA))
    assert len(source.threads) > 1
    assert not any(collecting)
    assert eventually(lambda: not workers() & source.threads and gc.isenabled())
