"""Sequences of reads, as (offset, length). The benchmark, the simulation and the tests share them."""

import itertools
import random

Trace = list[tuple[int, int]]
KIB = 1 << 10
MIB = 1 << 20


def sequential(size: int, length: int = 4 * KIB, skip: int = 0) -> Trace:
    return [(offset, min(length, size - offset)) for offset in range(0, size, length + skip)]


def interleaved(size: int, streams: int, length: int = 16 * KIB) -> Trace:
    """Streams that take turns, each through a part of its own. Uneven parts keep it from being a stride."""
    chance = random.Random(streams)
    part = size // streams
    inner = (part * number + chance.randrange(-part // 8, part // 8) for number in range(1, streams))
    edges = [0, *inner, size]
    parts = [
        [(start + offset, count) for offset, count in sequential(end - start, length)]
        for start, end in itertools.pairwise(edges)
    ]
    chance.shuffle(parts)
    return [read for turn in itertools.zip_longest(*parts) for read in turn if read]


def reordered(size: int, length: int = 32 * KIB, within: int = 8) -> Trace:
    chance = random.Random(within)
    reads = sequential(size, length)
    groups = (reads[first : first + within] for first in range(0, len(reads), within))
    return [read for group in groups for read in chance.sample(group, len(group))]


def scattered(start: int, end: int, count: int, length: int = 4 * KIB, seed: int = 0) -> Trace:
    chance = random.Random(seed)
    return [(chance.randrange(start, end - length), length) for _ in range(count)]


def columns(rows: int, row_size: int, count: int, length: int = 4 * KIB) -> Trace:
    """The first `count` columns of a matrix stored by rows."""
    return [(row * row_size + column * length, length) for column in range(count) for row in range(rows)]
