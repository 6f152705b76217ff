"""`deja bench memory`: what each way to load, store and flush costs, on DRAM and on a mapped file.

It repeats Hirotaka Yoshioka's measurements of Optane modules (OSC 2020 Online/Aizu).
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dejafind import _native
from dejafind.bench.results import position
from dejafind.bench.runner import Bench

_MSYNC = "store+msync"


@dataclass(frozen=True)
class Access:
    """The order in which a loop visits lines."""

    title: str
    random: bool
    dependent: bool = False


LATENCY = Access("Latency", random=True, dependent=True)
RANDOM = Access("Random throughput", random=True)
SEQUENTIAL = Access("Sequential throughput", random=False)


class MemoryRegion:
    """Memory under test."""

    def __init__(self, label: str, memory: mmap.mmap) -> None:
        self.label = label
        self.memory = memory
        self._step = 0  # each run continues the last one's walk, so that its lines are not yet cached

    def time(self, loop: str, access: Access, size: int, steps: int) -> float:
        with memoryview(self.memory)[:size] as lines:
            seconds = _native.time_memory_loop(
                loop, lines, self._step, steps, access.random, access.dependent
            )
        self._step += steps
        return seconds

    def touch(self) -> None:
        """Take the page faults now. They come back whenever the kernel has written a file's pages out."""
        self.memory[:: mmap.PAGESIZE] = b"\xff" * (len(self.memory) // mmap.PAGESIZE)


class Experiment:
    def __init__(self, bench: Bench, regions: list[MemoryRegion]) -> None:
        self.bench = bench
        self.regions = regions
        self.size = len(regions[0].memory)
        self._run_seconds = 0.004 if bench.quick else 0.02
        self._measured: dict[tuple[str, Access, int], list[list[float]]] = {}

    def seconds_a_line(self, loop: str, access: Access, size: int | None = None) -> list[list[float]]:
        """The runs of each region. Two tables that show one measurement show the same figures."""
        key = (loop, access, size or self.size)
        if key not in self._measured:
            self._measured[key] = self._measure(*key)
        return self._measured[key]

    def _measure(self, loop: str, access: Access, size: int) -> list[list[float]]:
        steps = [self._steps_for_a_run(region, loop, access, size) for region in self.regions]
        runs: list[list[float]] = [[] for _ in self.regions]
        for _ in range(self.bench.runs):
            for region, count, seconds in zip(self.regions, steps, runs, strict=True):
                if size < self.size:  # warm the caches, which the other region's run has just filled
                    region.time("load", RANDOM, size, min(2 * size // _native.CACHE_LINE, 1 << 20))
                seconds.append(region.time(loop, access, size, count) / count)
        return runs

    def _steps_for_a_run(self, region: MemoryRegion, loop: str, access: Access, size: int) -> int:
        if loop == _MSYNC:
            region.memory.flush()  # otherwise its first calls would write out the stores of other loops
        else:
            region.touch()
        steps = 1
        while (seconds := region.time(loop, access, size, steps)) < self._run_seconds / 4:
            steps *= 2
        return max(1, round(steps * self._run_seconds / seconds))

    def record(self, case: str | int, loop: str, access: Access, size: int | None = None) -> None:
        if not self.bench.wanted(case if isinstance(case, str) else position(case, "bytes")):
            return
        for region, runs in zip(self.regions, self.seconds_a_line(loop, access, size), strict=True):
            label = region.label if size is None else f"{loop}, {region.label}"
            figure = self.bench.record(case, label, runs, "s")
            if not access.dependent:
                figure.rate = _native.CACHE_LINE / figure.median


def run(bench: Bench) -> None:
    loops = [name for name, supported in _native.memory_loops().items() if supported and name != _MSYNC]
    lacking = [name for name, supported in _native.memory_loops().items() if not supported]
    directory = bench.scratch_in(bench.path) if bench.path else bench.scratch
    size = _size_beyond_the_caches(bench.quick)
    bench.need_room(size, where=directory)
    bench.progress("Mapping memory")
    with _regions(directory / "memory", size) as (regions, dax):
        _explain(bench, directory.parent, dax, size)
        if lacking:
            bench.note(f"This CPU lacks the instructions for {', '.join(lacking)}.")
        experiment = Experiment(bench, regions)
        for access in (LATENCY, RANDOM, SEQUENTIAL):
            bench.sweep(access.title, "instructions")
            for loop in loops:
                experiment.record(loop, loop, access)
        bench.table("With msync")  # a table of its own, since its times would flatten the others' plots
        for access in (LATENCY, RANDOM, SEQUENTIAL):
            experiment.record(f"{_MSYNC}, {access.title.lower()}", _MSYNC, access)
        flush = f"store+{_native.flush_methods()[0]}"
        _sweep(experiment, LATENCY, ["load", f"{flush}+fence"])
        _sweep(experiment, RANDOM, ["load", "store"])
        _beside_the_study(experiment, flush)


def _sweep(experiment: Experiment, access: Access, loops: list[str]) -> None:
    experiment.bench.sweep(f"{access.title} by working set", "working set", "bytes", log_y=True)
    for bits in range(experiment.size.bit_length() - 1, 13, -2 if experiment.bench.quick else -1)[::-1]:
        for loop in loops:
            experiment.record(1 << bits, loop, access, 1 << bits)


def _beside_the_study(experiment: Experiment, flush: str) -> None:
    bench, file = experiment.bench, experiment.regions[1].label
    bench.table("Beside the study")
    for case, loop, access, study in (
        ("load latency", "load", LATENCY, "3x"),
        ("random load throughput", "load", RANDOM, "43%"),
        ("random store throughput", "store", RANDOM, "33%"),
    ):
        if bench.wanted(case):
            pairs = zip(*experiment.seconds_a_line(loop, access), strict=True)
            ratios = [mapped / dram if access.dependent else 100 * dram / mapped for dram, mapped in pairs]
            bench.record(case, f"{file} / DRAM", ratios, study[-1], remark=f"Optane: {study}")
    for loop, study in ((flush, "40 ns"), (f"{flush}+fence", "300 ns")):
        if bench.wanted(case := f"a random {loop}"):
            for region, runs in zip(experiment.regions, experiment.seconds_a_line(loop, RANDOM), strict=True):
                bench.record(case, region.label, runs, "s", remark=f"the study: about {study}")


def _explain(bench: Bench, place: Path, dax: bool, size: int) -> None:
    if dax:
        bench.note(f"{place} is DAX: MAP_SYNC was granted, so its column is the device itself.")
    else:
        bench.note(
            f"{place} is not DAX, so both columns are DRAM: the file is in the page cache, "
            "and only msync reaches its disk."
        )
    bench.note(
        f"One thread works on whole 64-byte lines of {position(size, 'bytes')}. For latency, each address "
        "depends on a load from the line before, so the latency of a store includes a load of its line."
    )
    bench.note(
        "DRAM has no file behind it, so there msync is a system call that does nothing. On the file it "
        "writes at least a page, and all of a huge one."
    )
    bench.note("The study is Hirotaka Yoshioka's, of Optane modules beside a Xeon Silver (2020).")


def _size_beyond_the_caches(quick: bool) -> int:
    """A power of two, several times the largest cache, as far as memory allows."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    cache = max((int(size.read_text().strip().rstrip("K")) << 10 for size in sizes), default=0)
    wanted = max(cache, 32 << 20) * (4 if quick else 16)
    memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    return 1 << min(wanted, memory // 8, 256 << 20 if quick else 2 << 30).bit_length() - 1


@contextmanager
def _regions(path: Path, size: int) -> Iterator[tuple[list[MemoryRegion], bool]]:
    with path.open("w+b") as file:
        os.posix_fallocate(file.fileno(), 0, size)
        _, dax = _native.map_file(file.fileno(), size, True)
        with (
            mmap.mmap(-1, size, mmap.MAP_PRIVATE) as dram,
            mmap.mmap(
                file.fileno(), size, _native.SYNCHRONOUS_MAP_FLAGS if dax else mmap.MAP_SHARED
            ) as mapped,
        ):
            # Ask for huge pages, which DAX always has, so that both regions miss the TLB equally often.
            try:
                for memory in (dram, mapped):
                    memory.madvise(mmap.MADV_HUGEPAGE)
            except OSError:  # a kernel without them
                pass
            yield [MemoryRegion("DRAM", dram), MemoryRegion("DAX" if dax else "file", mapped)], dax
