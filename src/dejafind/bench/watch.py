"""`deja bench watch`: searches that a watcher answers, beside ripgrep and fd, and what the watcher costs.

Peers are timed first, with no watcher: inotify's events slow any reader of a watched tree, to our advantage.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dejafind.bench.contenders import Program
from dejafind.bench.corpus import source_tree, synthetic_tree
from dejafind.bench.find import RANDOM_NAME_PATTERNS, SOURCE_NAME_PATTERNS, finder, names_tree
from dejafind.bench.grep import SELECTIVE
from dejafind.bench.pools import erase_queries
from dejafind.bench.runner import Bench, in_any_order
from dejafind.errors import DejaError

_THOUSAND_FILES = 17 << 20
_MORE_RUNS = 3  # deja gets this many times the runs, since its times are short and so vary more


class _Case(NamedTuple):
    name: str
    ours: Program
    theirs: Program | None
    target: float | None = None


class _WatcherUnderTest:
    """Controls a watcher that has its own sockets and pools, so that the user's is not disturbed."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._peers: dict[str, tuple[object, list[float]]] = {}

    def command(self, *words: str | Path) -> str:
        command = [*self.bench.deja, "watch", *words]
        done = subprocess.run(command, env=self.bench.environment, capture_output=True, text=True)
        if done.returncode:
            raise DejaError(f"deja watch {words[0]}: {(done.stderr or done.stdout).strip()}")
        return done.stdout

    @contextmanager
    def watching(self, tree: Path, peers: list[Program | None]) -> Iterator[None]:
        self._peers = {_key(peer): self.measure(peer, self.bench.runs) for peer in peers if peer}
        self.bench.progress(f"Indexing and watching {tree}")
        try:
            self.command("start", tree)
            yield
        finally:
            self.command("stop")

    def measure(self, program: Program, runs: int) -> tuple[object, list[float]]:
        self.bench.progress(f"Timing {_key(program)}")
        output, _ = program.observe(self.bench.environment)
        return in_any_order(output), [program.time(run + 1, self.bench.environment) for run in range(runs)]

    def compare(self, case: _Case) -> float | None:
        output, times = self.measure(case.ours, (1 if self.bench.quick else _MORE_RUNS) * self.bench.runs)
        ours = self.bench.record(case.name, case.ours.label, times, "s")
        if not case.theirs:
            return None
        expected, times = self._peers[_key(case.theirs)]
        if output != expected:
            raise DejaError(f"{case.name}: {case.ours.label} and {case.theirs.label} gave different results")
        theirs = self.bench.record(case.name, case.theirs.label, times, "s")
        theirs.ratio, theirs.target = theirs.median / ours.median, None if self.bench.quick else case.target
        return theirs.ratio

    def catch_up(self) -> None:
        while "catching up" in self.command("status"):
            time.sleep(0.1)

    def processes(self) -> list[Path]:
        first = self.command("status").split()[1].rstrip(":")
        children = Path(f"/proc/{first}/task/{first}/children")
        others = children.read_text().split() if children.exists() else []
        return [Path("/proc", number) for number in (first, *others)]


def _key(program: Program) -> str:
    words = program.command(0) if callable(program.command) else program.command
    return shlex.join([program.label, *map(str, words[1:])])


def run(bench: Bench) -> None:
    if len(bench.deja) > 1:
        raise DejaError("only the installed deja command talks to a watcher, and none is beside this Python")
    with tempfile.TemporaryDirectory(prefix="deja-", dir="/tmp") as runtime:  # a socket's path must be short
        bench.environment["XDG_RUNTIME_DIR"] = runtime
        parts = {
            "Selective patterns, and the watcher's costs": _source,
            "Names": _names,
            "A tree of 1,000 files": _small_tree,
            "With no watcher": _launcher,
        }
        for title, part in parts.items():
            bench.table(title)
            if bench.wanted():
                part(bench, _WatcherUnderTest(bench))


def _greps(bench: Bench, tree: Path, pattern: str, prepare: Callable[[], object] | None = None) -> _Case:
    words, rg = ["-n", *shlex.split(pattern)], bench.peer("rg")
    ours = Program("deja", [*bench.deja, "grep", *words], prepare, cwd=tree)
    return _Case(pattern, ours, Program("rg", [rg, *words], cwd=tree) if rg else None)


def _finds(bench: Bench, name: str, tree: Path, patterns: tuple[str, ...], target: float | None) -> _Case:
    fd = bench.peer("fd", "fdfind")
    theirs = finder("fd", [fd], tree, patterns) if fd else None
    return _Case(name, finder("deja", [*bench.deja, "find"], tree, patterns), theirs, target)


def _query_eraser(bench: Bench, tree: Path) -> Callable[[], None]:
    """A function that erases the past queries, so that every pattern is new.

    It then runs one untimed search, in which the server reopens the pool that we changed.
    """

    def erase() -> None:
        erase_queries(bench, tree)
        _greps(bench, tree, "'reopen the pool'").ours.time(0, bench.environment)

    return erase


def _source(bench: Bench, watcher: _WatcherUnderTest) -> None:
    tree = source_tree(bench)
    names = _finds(bench, "find", tree, SOURCE_NAME_PATTERNS, None)
    repeated = [_greps(bench, tree, pattern) for pattern in SELECTIVE]
    with watcher.watching(tree, [names.theirs, *(case.theirs for case in repeated)]):
        new = [_greps(bench, tree, pattern, _query_eraser(bench, tree)) for pattern in SELECTIVE]
        for kind, cases, target in (("new", new, 50), ("repeated", repeated, 100)):
            ratios = [watcher.compare(case._replace(name=f"{kind}: {case.name}")) for case in cases]
            if all(ratios):
                mean = statistics.geometric_mean(filter(None, ratios))
                bench.note(f"A {kind} selective pattern: {mean:.0f}x rg (geometric mean); target: {target}x.")
        watcher.compare(names)
        _at_rest(bench, watcher)
        if rg := repeated[0].theirs:
            ours = repeated[0].ours
            ours.prepare = lambda: rg.time(0, bench.environment)
            bench.record("at once after rg has opened every file", "deja", watcher.measure(ours, 3)[1], "s")
            rg.prepare = watcher.catch_up
            bench.record("rg itself, in the watched tree", "rg", watcher.measure(rg, 3)[1], "s")


def _at_rest(bench: Bench, watcher: _WatcherUnderTest) -> None:
    def total(name: str, start: str, word: int) -> int:
        lines = [line for process in processes for line in (process / name).read_text().splitlines()]
        return sum(int(line.split()[word]) for line in lines if line.startswith(start))

    time.sleep(1)
    processes = watcher.processes()
    time.sleep(1)
    before, seconds = total("schedstat", "", 0), 1 if bench.quick else 3
    time.sleep(seconds)
    used = (total("schedstat", "", 0) - before) / 1e9
    bench.record(f"idle for {seconds} s", "CPU", [used], "s", remark="target: none")
    memory = 1024 * total("smaps_rollup", "Pss_Anon:", 1)
    bench.record(f"idle for {seconds} s", "memory", [memory], "bytes", remark="target: under 100 MB")


def _names(bench: Bench, watcher: _WatcherUnderTest) -> None:
    files = 20 if bench.quick else 1000
    tree = names_tree(bench, 6, files)
    case = _finds(bench, f"{364 * files:,} files", tree, RANDOM_NAME_PATTERNS, 30)
    with watcher.watching(tree, [case.theirs]):
        watcher.compare(case)


def _small_tree(bench: Bench, watcher: _WatcherUnderTest) -> None:
    tree = synthetic_tree(bench, _THOUSAND_FILES)
    cases = [_greps(bench, tree, word, _query_eraser(bench, tree)) for word in ("PM_RESUME", "return")]
    cases.append(_finds(bench, "find", tree, ("file12", "file7", "unit03", "file99"), 1))
    with watcher.watching(tree, [case.theirs for case in cases]):
        for case in cases:
            watcher.compare(case._replace(target=1))


def _launcher(bench: Bench, _: _WatcherUnderTest) -> None:
    script = os.path.join(os.path.dirname(os.path.realpath(bench.deja[0])), "dejafind")
    python = [sys.executable, "-ISXutf8", script, "--version"]
    contenders = (
        Program("deja", [*bench.deja, "--version"]),
        Program("its Python", python, env={"LC_ALL": "C"}),
    )
    if figures := bench.compare("--version", *contenders, runs=(4 if bench.quick else 10) * bench.runs):
        added = figures["deja"].median - figures["its Python"].median
        bench.note(f"The launcher adds {added * 1000:.2f} ms; target: under 1 ms.")
