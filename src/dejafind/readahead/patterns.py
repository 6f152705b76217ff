"""Finds strides and dense regions in a list of recent reads. The policy's history shows only streams."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from dejafind.readahead.extents import PAGE

# The fewest misses that make a dense region. Fewer may fall close together by chance.
MIN_DENSE_MISSES = 7
_LONG_RUN = 32
_INTERLEAVED_STRIDES = 12


class Stride(NamedTuple):
    step: int
    repeats: int  # how many steps in a row were seen
    jitter: int  # the most that one of them differed from the next


class Region(NamedTuple):
    start: int
    end: int
    advancing: bool


def find_stride(earlier: Sequence[int], offset: int, length: int) -> Stride | None:
    """The longest chain of nearly equal steps that ends at `offset`. `earlier` is oldest first."""
    ordered = sorted(earlier)
    best = None
    for previous in reversed(earlier[-_INTERLEAVED_STRIDES:]):
        step = offset - previous
        if abs(step) <= length:
            continue
        # Records of nearly one size, such as compressed columns, are nearly evenly spaced.
        tolerance = min(max(length // 2, PAGE // 2), abs(step) // 8)
        repeats, jitter = 1, 0
        while True:
            expected = previous - step
            index = bisect_left(ordered, expected - tolerance)
            if index == len(ordered) or ordered[index] > expected + tolerance:
                break
            previous = ordered[index]
            repeats += 1
            jitter = max(jitter, abs(previous - expected))
        # Uneven steps match by chance more often, so they need one more repeat.
        if repeats >= (3 if jitter else 2) and (best is None or repeats > best.repeats):
            best = Stride(step, repeats, jitter)
    return best


def find_dense_region(
    misses: Sequence[int], round_trip_bytes: int, widest: int, connections: int
) -> Region | None:
    """A region on which the latest misses have already spent the time that fetching it whole would take."""
    low = high = misses[-1]
    found = None
    for count, offset in enumerate(reversed(misses), 1):
        low, high = min(low, offset), max(high, offset)
        if high - low > widest:
            break
        # Price the region for one connection at first, which wastes fewer bytes, and for more as the misses
        # go on, since time then matters more.
        parallel = min(max(count / _LONG_RUN, 1), connections)
        if count >= MIN_DENSE_MISSES and high - low <= count * round_trip_bytes * parallel:
            found = low, high, count
    if found is None:
        return None
    low, high, count = found
    latest = list(misses[-MIN_DENSE_MISSES:])
    reach = min(2 * abs(latest[-1] - latest[0]), widest)
    if latest == sorted(latest):
        return Region(latest[-1], latest[-1] + reach, advancing=True)
    if latest == sorted(latest, reverse=True):
        return Region(latest[-1] - reach, latest[-1], advancing=False)
    # The outermost of n random points lie about 1/n of the width inside the true edges.
    margin = 2 * (high - low) // count
    return Region(low - margin, high + margin, advancing=False)
