"""`deja bench logs`: hunting an id through rotated logs, with nothing set up.

See docs/internals/benchmarks.md.
"""

import contextlib
import os
import random
import re
import signal
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from dejafind.bench import logs_corpus
from dejafind.bench.contenders import Program
from dejafind.bench.find import wait_until_settled
from dejafind.bench.logs_corpus import NAMES, Logs
from dejafind.bench.runner import Bench, in_any_order
from dejafind.bench.servers import PrivateServer, private_server
from dejafind.errors import DejaError
from dejafind.output.amounts import amount
from dejafind.system.lock_holders import holder_of

_FIRST, _BUILDING, _POOL = "the first search, with no pool", "building the pool", "the pool"
_NEW_ID, _ABSENT_ID, _ROTATION = "a new id", "an id that is not there", "fast again after a rotation"
_PART_OF_AN_ID = "the start of an id"
_SEARCHES_THAT_START_A_SERVER = 3
_INDEXER_START_SECONDS = 1.5  # an indexer that a search has started takes its lock within this time
_PAUSE_SECONDS = 0.05  # before each search, so that none meets the tail of another's work


def run(bench: Bench) -> None:
    if bench.path:
        raise DejaError("bench logs takes no PATH, since it must know the ids; --keep DIR keeps its files")
    rg = bench.required_peer("rg")
    bench.required_peer("gzip")
    logs = Logs((5_000_000 if bench.quick else 190_000_000) * (10 if bench.options.get("tenfold") else 1))
    tree = bench.scratch / "logs"
    logs.generate(kept := bench.options.get("keep", tree), bench.progress)
    if kept != tree:
        bench.need_room(logs.disk_size)
        bench.progress("Copying the logs")
        logs_corpus.copy(kept, tree)
    os.sync()
    wait_until_settled()
    cases = _Cases(bench, logs, tree, rg)
    bench.table(f"Eight logs with {amount(cases.text_size, 'bytes')} of text, six of them gzipped")
    if bench.wanted(_FIRST):
        cases.first_search()
    if bench.wanted(_BUILDING, _POOL, _NEW_ID, _PART_OF_AN_ID, _ABSENT_ID, _ROTATION):
        with _new_user(bench) as server:
            cases.with_a_pool(server)


class _Cases:
    def __init__(self, bench: Bench, logs: Logs, tree: Path, rg: str) -> None:
        self.bench = bench
        self.logs = logs
        self.tree = tree
        self.rg = rg
        self.chance = random.Random("sought")  # no batch of lines has this seed, or its ids would come again
        self.text_size = logs_corpus.text_size(tree)
        self.rg_times: list[float] = []  # of every search for one id

    def first_search(self) -> None:
        ours, theirs = [], []
        for number in range(self.bench.runs):
            self.bench.progress(_FIRST, number, self.bench.runs)
            sought = self.logs.an_id(NAMES[number % len(NAMES)], self.chance)
            seconds, expected = self._by_rg(sought)
            theirs.append(seconds)
            with _new_user(self.bench) as server:
                ours.append(self._by_deja(server, sought, expected))
        self.bench.record_pair(_FIRST, ours, "rg", theirs, 1.5)

    def with_a_pool(self, server: PrivateServer) -> None:
        bench = self.bench
        building, peak = self._search_and_index(server, _BUILDING)
        self._record_work(_BUILDING, building, "5 searches by rg", 5 * statistics.median(self.rg_times))
        if peak:
            bench.record(_BUILDING, "memory", [peak], "bytes", remark="target: under 300 MB")
        else:
            bench.note("The search started no indexer.")
        size = sum(path.stat().st_size for path in _cache_files(server))
        share = f"{size / self.text_size:.1%} of the text; target: under 10%"
        bench.record(_POOL, "deja", [size], "bytes", remark=share)

        for _ in range(_SEARCHES_THAT_START_A_SERVER):
            self._by_deja(server, self._absent_id(), b"")
        server.wait_until_calm()
        if bench.wanted(_NEW_ID):
            self._new_ids(server)
        if bench.wanted(_PART_OF_AN_ID):
            self._parts_of_ids(server)
        if bench.wanted(_ABSENT_ID):
            self._absent_ids(server)
        if bench.wanted(_ROTATION):
            logs_corpus.rotate(self.tree)
            wait_until_settled()
            seconds, _ = self._search_and_index(server, _ROTATION)
            allowed = statistics.median(self.rg_times) + building / len(NAMES)
            self._record_work(_ROTATION, seconds, "a search by rg, and an eighth of the building", allowed)
            server.wait_until_calm()
            ours = [self._by_deja(server, self._absent_id(), b"") for _ in range(bench.runs)]
            bench.record(_ROTATION, "then, an id that is not there", ours, "s")

    def _new_ids(self, server: PrivateServer) -> None:
        ratios = self._compare(server, {f"{_NEW_ID} in {name}": self._some_ids(name) for name in NAMES})
        mean = statistics.geometric_mean(ratios)
        self.bench.record(_NEW_ID, "geometric mean", [mean], "times", remark="target: 50")

    def _parts_of_ids(self, server: PrivateServer) -> None:
        """A shorter literal has fewer grams, so the index passes more pieces."""
        cases = {
            f"{_PART_OF_AN_ID}, {digits} digits": [whole[:digits] for whole in self._some_ids(NAMES[3])]
            for digits in (12, 8)
        }
        self._compare(server, cases)

    def _some_ids(self, name: str) -> list[str]:
        return [self.logs.an_id(name, self.chance) for _ in range(self.bench.runs)]

    def _compare(self, server: PrivateServer, cases: dict[str, list[str]]) -> list[float]:
        """Each case's ratio. rg takes as long for any id, so it is timed for one and finds all at once."""
        lines = self._by_rg(*(sought for ids in cases.values() for sought in ids))[1].splitlines(True)
        ratios = []
        for done, (case, ids) in enumerate(cases.items()):
            self.bench.progress(case, done, len(cases))
            theirs, _ = self._by_rg(ids[0])
            ours = [
                self._by_deja(server, sought, b"".join(line for line in lines if sought.encode() in line))
                for sought in ids
            ]
            ratios.append(self.bench.record_pair(case, ours, "rg", [theirs]))
        return ratios

    def _absent_ids(self, server: PrivateServer) -> None:
        ours, theirs = [], []
        for number in range(self.bench.runs):
            self.bench.progress(_ABSENT_ID, number, self.bench.runs)
            seconds, expected = self._by_rg(sought := self._absent_id())
            theirs.append(seconds)
            ours.append(self._by_deja(server, sought, expected))
        self.bench.record_pair(_ABSENT_ID, ours, "rg", theirs, 150)

    def _search_and_index(self, server: PrivateServer, case: str) -> tuple[float, int]:
        """The seconds from the start of a search until no indexer runs, and the indexer's peak memory."""
        self.bench.progress(case)
        _, expected = self._by_rg(sought := self.logs.an_id(NAMES[3], self.chance))
        searching = self._by_deja(server, sought, expected)
        searched = last_seen = time.monotonic()
        peak = 0
        while time.monotonic() < last_seen + _INDEXER_START_SECONDS:
            for process in _indexers(server):
                peak, last_seen = max(peak, _peak_memory(process)), time.monotonic()
            time.sleep(0.02)
        return searching + last_seen - searched, peak

    def _record_work(self, case: str, seconds: float, allowance: str, allowed: float) -> None:
        searches = seconds / statistics.median(self.rg_times)
        remark = f"{searches:.2f} searches by rg; target: {allowance}, {amount(allowed, 's')}"
        self.bench.record(case, "search and indexer", [seconds], "s", remark=remark)

    def _absent_id(self) -> str:
        return self.chance.randbytes(16).hex()

    def _by_rg(self, *ids: str) -> tuple[float, bytes]:
        time.sleep(_PAUSE_SECONDS)
        command = [self.rg, "-z", *(f"-e{sought}" for sought in ids)]
        seconds, output = Program("rg", command, cwd=self.tree).time_once(self.bench.environment)
        if len(ids) == 1:
            self.rg_times.append(seconds)
        return seconds, output

    def _by_deja(self, server: PrivateServer, sought: str, expected: bytes) -> float:
        time.sleep(_PAUSE_SECONDS)
        program = Program("deja", [*self.bench.deja, "grep", "-z", sought], cwd=self.tree)
        seconds, output = program.time_once(server.environment)
        if in_any_order(output) != in_any_order(expected):
            raise DejaError(f"{sought}: deja and rg gave different results")
        return seconds


@contextlib.contextmanager
def _new_user(bench: Bench) -> Iterator[PrivateServer]:
    """As `private_server`, but leaving it also ends any indexer that its searches have started."""
    with private_server(bench) as server:
        try:
            yield server
        finally:
            time.sleep(_INDEXER_START_SECONDS / (5 if bench.quick else 1))
            for process in _indexers(server):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)


def _cache_files(server: PrivateServer) -> list[Path]:
    return [path for path in Path(server.environment["XDG_CACHE_HOME"]).glob("*/*") if path.is_file()]


def _indexers(server: PrivateServer) -> list[int]:
    """The processes that hold the locks beside the pools."""
    holders = [holder_of(bytes(path)) for path in _cache_files(server) if path.suffix == ".lock"]
    return [holder[0] for holder in holders if holder]


def _peak_memory(process: int) -> int:
    try:
        found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    except OSError:  # it has just ended
        return 0
    return 1024 * int(found[1]) if found else 0
