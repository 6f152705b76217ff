"""cache_type="context" beside fsspec's built-in caches, over HTTP with injected delay."""

import importlib.util
import json
import logging
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import fsspec
from fsspec.implementations.http import HTTPFileSystem

import dejafind.fsspec  # noqa: F401
from dejafind.bench.readahead.server import COUNTERS, serving
from dejafind.bench.readahead.traces import MIB
from dejafind.bench.readahead.workloads import Workload, workloads
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError

_DELAY = 0.020
_RATE = 100e6
# The usual winners go first, so that the rest are cut off sooner.
_PEERS = ("background", "none", "blockcache", "mmap", "adaptive", "readahead", "bytes")
_CAPPED = ("8 interleaved", "4,000 random", "Parquet")
_QUICK = ("sequential", "4,000 random")


class _Run(NamedTuple):
    seconds: float
    requests: int
    sent: int
    finished: bool


class _Trials:
    """One kind of work on one server."""

    def __init__(self, work: Workload, path: Path, url: str) -> None:
        self._work = work
        self._url = url
        self._filesystem = HTTPFileSystem()  # which ignores proxy settings
        with path.open("rb") as file:
            self._expected = work.read(file)

    def run(self, cache_type: str, limit: float = float("inf")) -> _Run:
        """Open, read and close the file. A peer is stopped at its first request after `limit` seconds."""
        self._take_counters()
        began = time.perf_counter()
        url = f"{self._url}/{self._work.file_name}"
        with self._filesystem.open(url, cache_type=cache_type, **self._options(cache_type)) as file:
            fetcher = file.cache.fetcher

            def fetch_in_time(start: int, end: int) -> Any:
                if time.perf_counter() - began > limit:
                    raise TimeoutError
                return fetcher(start, end)

            file.cache.fetcher = fetch_in_time
            try:
                result = self._work.read(file)
            except Exception:  # each library passes TimeoutError on in its own way
                if time.perf_counter() - began <= limit:
                    raise
                return _Run(limit, *self._take_counters(), finished=False)
        seconds = time.perf_counter() - began
        if result != self._expected:
            raise DejaError(f"{self._work.name}: {cache_type} and the local file gave different results")
        return _Run(seconds, *self._take_counters(), finished=True)

    def best_peer(self, limit: float) -> tuple[str, _Run]:
        """Try each once, and cut it off as soon as it is behind the best so far."""
        best = None
        for peer in _PEERS:
            # mmap keeps all it fetches, so it cannot be held to a budget.
            if peer in fsspec.caching.caches and not (self._work.budget and peer == "mmap"):
                run = self.run(peer, limit)
                if best is None or (run.finished and (run.seconds < limit or not best[1].finished)):
                    best = peer, run
                    limit = min(limit, run.seconds)
        assert best
        return best

    def _options(self, cache_type: str) -> dict[str, Any]:
        budget = self._work.budget
        if budget and cache_type == "context":
            return {"cache_options": {"budget": budget}}
        if budget and cache_type in ("blockcache", "background"):
            return {"cache_options": {"maxblocks": max(1, budget // (5 * MIB))}}
        return {}

    def _take_counters(self) -> tuple[int, int]:
        requests, sent = json.loads(self._filesystem.cat_file(f"{self._url}/{COUNTERS}"))
        return requests, sent


def _compare(bench: Bench, name: str, trials: _Trials) -> float:
    """Record us and the best peer, and return how many times faster we are."""
    bench.progress(f"{name}: finding the best peer")
    first = trials.run("context").seconds
    peer, trial = trials.best_peer(limit=min(4 * first, first + 2))  # by then a peer is clearly beaten
    ours, theirs = [trials.run("context")], [trial]
    for number in range(1, bench.runs):
        bench.progress(name, number, bench.runs)
        ours.append(trials.run("context"))
        if trial.finished:
            theirs.append(trials.run(peer))

    def record(label: str, runs: list[_Run]) -> Any:
        requests = statistics.median_low(run.requests for run in runs)
        sent = statistics.median(run.sent for run in runs)
        remark = f"{requests:,} requests, {sent / 1e6:.1f} MB" if runs[0].finished else "cut off unfinished"
        return bench.record(name, label, [run.seconds for run in runs], "s", remark=remark)

    mine, best = record("context", ours), record(peer if trial.finished else "every peer", theirs)
    best.ratio = best.median / mine.median
    return float(best.ratio)


def _table(bench: Bench, title: str, total_rate: float, kinds: tuple[str, ...], size: int) -> None:
    bench.table(title)
    chosen = [work for work in workloads(size) if work.name.startswith(kinds) and bench.wanted(work.name)]
    if not chosen:
        return
    bench.note(
        f"The server is on 127.0.0.1, with {_DELAY * 1e3:.0f} ms a request and {_RATE / 1e6:.0f} MB/s a "
        f"connection. Files have up to {size / 1e6:.0f} MB. The peer shown is the fastest of fsspec's "
        f"{', '.join(_PEERS)}, at their default block size; the rest were cut off once behind it. "
        "Where every peer was cut off, the ratio is a lower bound."
    )
    ratios = []
    with serving(bench.scratch, _DELAY, _RATE, total_rate) as url:
        for work in chosen:
            if work.needs and not importlib.util.find_spec(work.needs):
                bench.note(f"{work.needs} is not installed, so its cases were left out.")
                continue
            path = bench.scratch / work.file_name
            if not path.exists():
                bench.need_room(size)
                work.write(path, size)
            ratios.append(_compare(bench, work.name, _Trials(work, path, url)))
    if len(ratios) > 1:
        bench.note(
            f"{title}: {statistics.geometric_mean(ratios):.2f}x the best peer in geometric mean, "
            f"and {min(ratios):.2f}x at worst."
        )


def run(bench: Bench) -> None:
    logging.getLogger("fsspec").addHandler(logging.NullHandler())  # a peer logs being cut off
    size = (16 if bench.quick else 120) * MIB
    _table(bench, "HTTP", float("inf"), _QUICK if bench.quick else ("",), size)
    _table(bench, "Capped at 100 MB/s in all", _RATE, _CAPPED[:1] if bench.quick else _CAPPED, size)
