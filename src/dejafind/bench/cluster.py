"""`deja bench cluster`: one worker beside two, and what a task costs. The cluster is on 127.0.0.1."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import dejafind
from dejafind.bench.contenders import Call, Program
from dejafind.bench.corpus import joined_file, source_tree
from dejafind.bench.grep import WITHOUT_A_LITERAL
from dejafind.bench.results import position
from dejafind.bench.runner import Bench
from dejafind.cluster.job import ClusterJob
from dejafind.cluster.tasks import Task, TaskRunner
from dejafind.errors import DejaError
from dejafind.query.specs import Query

_LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Dask's profiler and event-loop monitor take a twentieth of a core in each process, even while it is idle.
_NO_MONITORING = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
}
_START_SECONDS = 60
_TARGET = 1.6


class LoopbackCluster:
    """A scheduler and one-thread workers, each a process that keeps its files and its log in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._cleanup = ExitStack()
        self.workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        from distributed import Client

        with self._cleanup:
            scheduler_file = self._directory / "scheduler.json"
            self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(scheduler_file))
            self._wait(
                self.scheduler, lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}")
            )
            self.address: str = json.loads(scheduler_file.read_text())["address"]
            self.client: Any = Client(self.address, set_as_default=False)
            self._cleanup.callback(self.client.close, timeout=2)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add_workers(self, count: int) -> None:
        wanted = len(self.client.nthreads()) + count
        flags = "--no-nanny", "--nthreads", "1", "--local-directory", str(self._directory)
        self.workers += [self._start("worker", self.address, *flags) for _ in range(count)]
        self._wait(self.workers[-1], lambda: len(self.client.nthreads()) >= wanted)

    def _start(self, role: str, *arguments: str) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", f"distributed.cli.dask_{role}", *arguments, *_LOOPBACK_ONLY]
        with (self._directory / "log").open("ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._directory,
                env=os.environ | _NO_MONITORING,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        return process

    def _wait(self, process: "subprocess.Popen[bytes]", is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                last_line = (self._directory / "log").read_text(errors="replace").strip().rpartition("\n")[2]
                raise DejaError(f"the cluster did not start: {last_line}")
            time.sleep(0.05)


def run(bench: Bench) -> None:
    if not importlib.util.find_spec("distributed"):
        raise DejaError("this benchmark needs Dask: pip install 'dejafind[cluster]'")
    bench.progress("starting two clusters")
    with (
        patch.dict(os.environ, DEJA_AUTO_INDEX="0"),
        LoopbackCluster(bench.scratch_in(bench.scratch)) as two,
        LoopbackCluster(bench.scratch_in(bench.scratch)) as one,
    ):
        two.add_workers(2)
        one.add_workers(1)
        _scaling(bench, two, one)
        _task_cost(bench, two)
    bench.note("The client, the scheduler and the workers share this machine's cores and its page cache.")
    bench.note("Pools hold names but no index, so every file is read. Dask's own profiler is off.")


def _scaling(bench: Bench, two: LoopbackCluster, one: LoopbackCluster) -> None:
    (pattern,) = shlex.split(WITHOUT_A_LITERAL[0])
    size = 16 << 20 if bench.quick else 256 << 20
    tree, big = cache(partial(source_tree, bench)), cache(partial(joined_file, bench, size, bench.path))
    target = None if bench.quick else _TARGET

    def compare_calls(case: str, call: Callable[..., object], target: float | None = None) -> None:
        bench.compare(
            case,
            Call("two workers", partial(call, client=two.client)),
            Call("one worker", partial(call, client=one.client)),
            Call("no cluster, all cores", call),
            same=lambda result: result,
            target=target,
        )

    def grep(path: Callable[[], Path], **where: Any) -> object:
        return list(dejafind.grep(pattern, path(), cache_dir=bench.pools, **where))

    bench.table("From Python, with a client that is connected")
    compare_calls("grep without a literal, a tree", partial(grep, tree), target)
    compare_calls(f"grep without a literal, {position(size, 'bytes')}", partial(grep, big))
    compare_calls(f"wc, {position(size, 'bytes')}", lambda **where: dejafind.wc(big(), **where))
    compare_calls("find", lambda **where: list(dejafind.find("test", tree(), cache_dir=bench.pools, **where)))

    bench.table("The command, which first imports Dask and connects")
    if bench.wanted(case := "wc of one small file"):
        small: list[str | Path] = [*bench.deja, "wc", joined_file(bench, 4096)]
        bench.compare(
            case, Program("two workers", [*small, "--scheduler", two.address]), Program("no cluster", small)
        )
    if not bench.quick and bench.wanted(case := "grep without a literal, a tree"):
        command: list[str | Path] = [*bench.deja, "grep", "-n", pattern, tree()]
        bench.compare(
            case,
            Program("two workers", [*command, "--scheduler", two.address]),
            Program("one worker", [*command, "--scheduler", one.address]),
            same=bytes,
            target=target,
        )


def _task_cost(bench: Bench, workers: LoopbackCluster) -> None:
    bench.table("A task that does nothing")
    count = 20 if bench.quick else 100
    runner, ctx = TaskRunner(workers.client), bench.ctx
    runner.begin(ClusterJob(Query(operands=()), (), ctx), ctx)  # it walks nothing, so has nothing to save

    def run_tasks(count: int) -> None:
        tasks = (Task(ClusterJob.save, (), runner.place(b"%d" % number)) for number in range(count))
        deque(runner.in_order(tasks), 0)

    def scheduler_seconds() -> float:
        return float(workers.client.run_on_scheduler(time.process_time))

    bench.compare("one, there and back", Call("time", partial(run_tasks, 1), repeat=count // 10))
    if bench.wanted(case := "each of many"):
        clocks = {
            "time": time.perf_counter,
            "client's CPU": time.process_time,
            "scheduler's CPU": scheduler_seconds,
        }
        readings = [[clock() for clock in clocks.values()]]
        for _ in range(bench.runs):
            run_tasks(count)
            readings.append([clock() for clock in clocks.values()])
        for label, column in zip(clocks, zip(*readings, strict=True), strict=True):
            bench.record(case, label, [(end - start) / count for start, end in pairwise(column)], "s")
