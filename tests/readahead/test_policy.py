"""The policy on each kind of work, in simulated time, so the figures are the same on every machine."""

import random

import pytest

from dejafind.bench.readahead import traces
from dejafind.bench.readahead.simulation import (
    DISK,
    NoReadahead,
    OneStreamWindow,
    SimulatedDevice,
    Simulation,
)
from dejafind.bench.readahead.traces import KIB, MIB
from dejafind.readahead.costs import Costs
from dejafind.readahead.policy import ContextPolicy

NETWORK = SimulatedDevice(latency=0.02, seek=0, rate=100e6, connections=8)
SSD = SimulatedDevice(latency=0.00005, seek=0, rate=1e9, connections=4)
SIZE = 64 * MIB


def simulate(trace, budget=128 * MIB, device=NETWORK, policy=ContextPolicy, size=SIZE):
    simulation = Simulation(policy, device, size, budget)
    counters = simulation.run(trace)
    assert counters.peak_memory <= budget
    return counters, simulation.seconds


def jumps_forward():
    chance, offset = random.Random(0), 0
    while offset < SIZE - 512:
        yield offset, 512
        offset += chance.randrange(50_000, 250_000)


@pytest.mark.parametrize(
    ("trace", "misses"),
    [
        pytest.param(lambda: traces.sequential(SIZE), 1, id="sequential"),
        pytest.param(lambda: traces.sequential(SIZE, 10_000), 1, id="unaligned"),
        pytest.param(lambda: traces.sequential(SIZE, MIB), 2, id="large"),
        pytest.param(lambda: [(at, 65_536) for at in range(0, SIZE - 65_536, 20_000)], 2, id="retried"),
        pytest.param(lambda: traces.interleaved(SIZE, 8), 8, id="8 streams"),
        pytest.param(lambda: traces.interleaved(SIZE, 100), 110, id="100 streams"),
        pytest.param(lambda: traces.reordered(SIZE), 8, id="reordered"),
        pytest.param(lambda: traces.sequential(SIZE, 8 * KIB, 8 * KIB), 2, id="skipping"),
        pytest.param(lambda: list(jumps_forward()), 8, id="uneven jumps"),
        pytest.param(lambda: traces.sequential(SIZE, 16 * KIB)[::-1], 20, id="backwards"),
        pytest.param(lambda: traces.columns(16, 4 * MIB, 16, 256 * KIB), 8, id="columns"),
        pytest.param(lambda: traces.scattered(0, 16 * MIB, 4000), 12, id="dense"),
    ],
)
def test_a_pattern_misses_only_while_it_is_being_learned(trace, misses):
    counters, _ = simulate(trace())
    assert counters.misses <= misses
    assert counters.bytes_fetched <= SIZE * 1.1
    assert counters.requests < 400


def test_the_window_starts_small_and_grows_ahead_of_the_reader():
    ahead = [simulate(traces.sequential(read))[0].bytes_wasted for read in (4 * KIB, MIB, 32 * MIB)]
    assert ahead[0] < 32 * KIB
    assert ahead[0] < ahead[1] <= 4 * MIB


@pytest.mark.parametrize("seed", range(20))
def test_sparse_reads_get_nothing_extra(seed):
    counters, _ = simulate(traces.scattered(0, 2 * SIZE, 30, seed=seed), size=2 * SIZE)
    assert counters.requests == counters.misses
    assert counters.bytes_fetched <= 2e6


def test_a_gap_is_fetched_only_where_it_is_cheaper_than_a_request():
    trace = list(jumps_forward())
    assert simulate(trace, device=NETWORK)[0].bytes_fetched > SIZE * 0.9
    assert simulate(trace, device=SSD)[0].bytes_fetched < SIZE * 0.1


def test_uneven_strides_are_fetched_without_what_lies_between():
    chance = random.Random(0)
    starts = [group * 4 * MIB + column for group in range(16) for column in (300_000, 2_000_000)]
    counters, _ = simulate([(start + chance.randrange(3000), 200_000) for start in starts])
    assert counters.misses <= 10
    assert counters.bytes_fetched < 1.5 * 32 * 200_000


def test_a_jump_fetches_as_much_as_followed_earlier_jumps():
    starts = [start for start, _ in traces.scattered(0, 16 * SIZE, 20, 200_000)]
    trace = [read for start in starts for read in ((start, 30), (start + 30, 150_000))]
    counters, _ = simulate(trace, size=16 * SIZE)
    assert counters.requests <= 23
    assert counters.bytes_fetched < 1.6 * 20 * 150_000


def test_a_dense_region_is_found_among_sparse_reads():
    dense, sparse = traces.scattered(0, 4 * MIB, 300), traces.scattered(0, 100 * SIZE, 300, seed=1)
    counters, _ = simulate(
        [read for pair in zip(dense, sparse, strict=True) for read in pair], size=100 * SIZE
    )
    assert counters.misses < 300 + 30


@pytest.mark.parametrize("streams", [1, 8, 64])
def test_windows_fit_the_memory(streams):
    counters, _ = simulate(traces.interleaved(SIZE, streams), budget=16 * MIB)
    assert counters.misses <= 2 * streams
    assert counters.bytes_fetched < 1.25 * SIZE


def test_a_stream_recovers_after_its_window_is_evicted():
    stream = traces.sequential(SIZE // 2, 16 * KIB)
    other = [(SIZE // 2 + start, length) for start, length in stream]
    before, _ = simulate(stream[:500] + other, budget=8 * MIB)
    after, _ = simulate(stream[:500] + other + stream[500:], budget=8 * MIB)
    assert 1 <= after.misses - before.misses <= 3


def test_columns_of_a_matrix_larger_than_memory_do_not_fetch_it_for_each_column():
    counters, _ = simulate(traces.columns(256, 256 * KIB, 16), budget=16 * MIB)
    assert counters.bytes_fetched < 2 * SIZE


def test_one_window_follows_one_stream_and_context_follows_many():
    def seconds(trace):
        return [
            simulate(trace, device=DISK, policy=one)[1]
            for one in (ContextPolicy, OneStreamWindow, NoReadahead)
        ]

    context, window, nothing = seconds(traces.sequential(SIZE // 4))
    assert window == pytest.approx(context, rel=0.1)
    assert nothing > 2 * window
    context, window, nothing = seconds(traces.interleaved(SIZE // 4, 8))
    assert min(window, nothing) > 5 * context


def test_costs_are_learned_from_requests():
    costs = Costs()
    for size in [32 * KIB, 4 * MIB] * 20:
        costs.observe(size, 0.1 + size / 20e6)
    assert costs.latency == pytest.approx(0.1, rel=0.05)
    assert costs.bandwidth == pytest.approx(20e6, rel=0.05)
