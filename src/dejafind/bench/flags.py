"""`deja bench flags`: hunts for flags and inputs on which deja, with no pool, loses to ripgrep or fd."""

import itertools
import shlex
import shutil
import statistics
import time
import zlib
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path

from dejafind.bench.cells import FULL_SIZE, INPUTS, Cell, cells
from dejafind.bench.contenders import OverCap, Program
from dejafind.bench.runner import Bench, without_statistics
from dejafind.bench.searches import PEER_OF_TOOL, peers_by_tool
from dejafind.errors import DejaError, UsageError
from dejafind.output.amounts import amount

_LONG_ENOUGH_SECONDS = 0.1  # below this, the peer's time says more of start-up than of the work
_LEAST_RATIO = 0.95
_NOISE = 0.45  # a ratio this far from the least one needs one run, half as far two runs, and so on
_SPARE_MEMORY = 60_000_000
_MOST_GROWTH = 1.5  # times that of the input, or of the peer's time if that is more
_STEPS = 9  # sizes to try, each about three times the last


@dataclass
class _Side:
    """What one program did on one input."""

    program: Program
    times: list[float] = field(default_factory=list)
    peak_memory: int = 0
    digest: int = 0
    failure: str = ""  # why it has no result

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


def run(bench: Bench) -> None:
    if bench.path:
        raise UsageError("bench flags generates its inputs, and takes no PATH")
    peers = peers_by_tool(bench)
    bench.table("Without a pool")
    every = [cell for seed in bench.options.get("seed", [1]) for cell in cells(seed)]
    chosen = [cell for cell in dict.fromkeys(every) if bench.wanted(str(cell))]
    if bench.quick:
        chosen = chosen[:: len(chosen) // 8 + 1]
    losses = 0
    for _, group in itertools.groupby(chosen, lambda cell: cell.input):
        hunt = _Hunt(bench, peers, bench.scratch / "inputs")
        losses += sum(map(hunt.loses, group))
        shutil.rmtree(hunt.directory)
    bench.note(f"{losses} of {len(chosen)} cells miss a target.")


class _Hunt:
    """Measures cells, whose inputs it makes in `directory`."""

    def __init__(self, bench: Bench, peers: dict[str, str], directory: Path) -> None:
        self.bench = bench
        self.peers = peers
        self.directory = directory
        self.size: int = bench.options.get("size", FULL_SIZE // 50 if bench.quick else FULL_SIZE)
        self.time_cap: int = bench.options.get("time_cap", 1 if bench.quick else 5)
        self.memory_cap: int = bench.options.get("memory_cap", 2_000_000_000)
        directory.mkdir()

    def loses(self, cell: Cell) -> bool:
        """Measure the cell at one size and at ten times it, and note each target that it misses."""
        self.bench.progress(str(cell))
        size = max(cell.size * self.size // FULL_SIZE, 10) if cell.size else self._size_for_peer(cell)
        small, large = self._measure(cell, size // 10, 1), self._measure(cell, size, self.bench.runs)
        if misses := _misses(small, large):
            self.bench.note(f"{cell}, on {amount(size, INPUTS[cell.input].unit)}: {'; '.join(misses)}.")
        return bool(misses)

    def _size_for_peer(self, cell: Cell) -> int:
        """The first size at which the peer takes long enough, or else the largest."""
        for step in reversed(range(_STEPS)):
            size = max(self.size * (10, 3)[step % 2] // 10 ** (step // 2 + 1), 10)
            if self._programs(cell, size)[1].time(0, self.bench.environment) > 1.1 * _LONG_ENOUGH_SECONDS:
                break
        return size

    def _programs(self, cell: Cell, size: int) -> tuple[Program, Program]:
        kind, path = INPUTS[cell.input], self.directory / f"input-{size}"
        if not path.exists():
            self.bench.need_room(size * (1 if kind.unit == "bytes" else 25_000))
            kind.write(path, size)
        typed = cell.arguments if "{}" in cell.arguments else f"{cell.arguments} {{}}"
        words = [path.name if word == "{}" else word for word in shlex.split(typed)]
        commands = {
            "deja": [*self.bench.deja, cell.tool, "--no-cache", *words],
            PEER_OF_TOOL[cell.tool]: [self.peers[cell.tool], *words],
        }
        statuses = (0, 1, 2) if cell.may_refuse else (0, 1)
        ours, theirs = (Program(*item, cwd=self.directory, statuses=statuses) for item in commands.items())
        return ours, theirs

    def _measure(self, cell: Cell, size: int, most_runs: int) -> tuple[_Side, _Side]:
        by_line = INPUTS[cell.input].unit == "files" or "--json" in cell.arguments
        ours, theirs = (self._check(program, by_line) for program in self._programs(cell, size))
        for run in range(1, most_runs + 1):
            for side in (ours, theirs):
                if not side.failure:
                    side.times.append(side.program.time(run, self.bench.environment))
            is_close = abs(theirs.seconds / ours.seconds - _LEAST_RATIO) < _NOISE / run
            if not is_close or ours.failure or theirs.failure:
                break
        case = f"{cell}, on {amount(size, INPUTS[cell.input].unit)}"
        for side in (ours, theirs):
            figure = self.bench.record(case, side.program.label, side.times, "s", remark=side.failure)
            figure.peak_memory = side.peak_memory
        figure.ratio = None if ours.failure or theirs.failure else theirs.seconds / ours.seconds
        return ours, theirs

    def _check(self, program: Program, by_line: bool) -> _Side:
        """Run it under the caps, for its memory and a digest of its output."""
        side, start = _Side(program), time.perf_counter()

        def digest(pipe: FileIO) -> None:
            side.digest = _digest_of_lines(pipe) if by_line else _digest(pipe)

        try:
            _, side.peak_memory = program.supervise(
                self.bench.environment, digest, self.time_cap, self.memory_cap
            )
        except OverCap as over:
            side.failure = f"{program.label} was killed at the {over.cap} cap"
            side.times, side.peak_memory = [over.seconds], over.peak_memory
        except DejaError as error:
            side.failure, side.times = str(error), [time.perf_counter() - start]
        return side


def _misses(small: tuple[_Side, _Side], large: tuple[_Side, _Side]) -> list[str]:
    """In which ways we lose a cell. Each pair holds our side and then the peer's."""
    ours, theirs = large
    peer = theirs.program.label
    if theirs.failure:
        return [f"not compared, since {theirs.failure}"]
    misses = []
    for one, other in (small, large):
        if not one.failure and not other.failure and one.digest != other.digest:
            misses = ["THE RESULTS DIFFER"]
    # Where the peer is quick we may take twice the threshold, which covers the start of Python.
    allowed = (
        theirs.seconds / _LEAST_RATIO if theirs.seconds >= _LONG_ENOUGH_SECONDS else 2 * _LONG_ENOUGH_SECONDS
    )
    if ours.failure:
        misses.append(f"{ours.failure}, where {peer} takes {amount(theirs.seconds, 's')}")
    elif ours.seconds > allowed:
        times = f"{amount(ours.seconds, 's')} to {peer}'s {amount(theirs.seconds, 's')}"
        misses.append(f"{theirs.seconds / ours.seconds:.2f}x, {times}")
    if ours.peak_memory > 2 * theirs.peak_memory + _SPARE_MEMORY:
        misses.append(
            f"{amount(ours.peak_memory, 'bytes')} to {peer}'s {amount(theirs.peak_memory, 'bytes')}"
        )
    growth, peers_growth = ours.seconds / small[0].seconds, theirs.seconds / small[1].seconds
    if not ours.failure and growth > _MOST_GROWTH * max(10, peers_growth):
        misses.append(f"{growth:.0f} times as long as on a tenth of the input")
    return misses


def _digest(pipe: FileIO) -> int:
    """A checksum of the output, which may be too large to keep."""
    checksum = 0
    while part := pipe.read(1 << 20):
        checksum = zlib.crc32(part, checksum)
    return checksum


def _digest_of_lines(pipe: FileIO) -> int:
    """A checksum that the order of the lines does not change, nor the times in --json."""
    checksum = 0
    with open(pipe.fileno(), "rb", 1 << 20, closefd=False) as reader:
        while part := reader.read(1 << 20) + reader.readline():
            lines = without_statistics(part).replace(b"\0", b"\n").splitlines(keepends=True)
            checksum += sum(map(zlib.crc32, lines))
    return checksum
