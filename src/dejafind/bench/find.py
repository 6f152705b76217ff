"""`deja bench find`: searches by name, beside fd."""

import itertools
import shutil
import time
from pathlib import Path

from dejafind.api.find import find
from dejafind.bench.contenders import Call, Program
from dejafind.bench.corpus import build_tree
from dejafind.bench.runner import Bench
from dejafind.tree.freshness import SETTLING_NANOSECONDS

# Each run uses a different pattern, so that nothing could be answered from a past query.
RANDOM_NAME_PATTERNS = ("aazz", "qxev", "mkty", "bbro", "zjua", "hcfw", "ponl", "edgi")
SOURCE_NAME_PATTERNS = ("nvme", "sched", "btrfs", "thermal", "vfio", "crypto", "uring", "hwmon")


def wait_until_settled() -> None:
    """Wait until what was just written is old enough to be remembered."""
    time.sleep(SETTLING_NANOSECONDS / 1e9 + 0.1)


def names_tree(bench: Bench, depth: int, files: int) -> Path:
    root = bench.scratch / f"names-{depth}-{files}"
    if not root.exists():
        build_tree(root, depth, files, bench.progress)
        wait_until_settled()
    return root


def finder(label: str, command: list[str], tree: Path, patterns: tuple[str, ...]) -> Program:
    return Program(label, lambda run: [*command, patterns[run % len(patterns)]], cwd=tree)


class _FindCases:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.fd = bench.peer("fd", "fdfind")

    def ours(self, tree: Path, *flags: str, patterns: tuple[str, ...] = RANDOM_NAME_PATTERNS) -> Program:
        return finder("deja", [*self.bench.deja, "find", *flags], tree, patterns)

    def theirs(self, tree: Path, patterns: tuple[str, ...] = RANDOM_NAME_PATTERNS) -> Program | None:
        return finder("fd", [self.fd], tree, patterns) if self.fd else None

    def remove_pools(self) -> None:
        shutil.rmtree(self.bench.pools, ignore_errors=True)

    def warm(self, name: str, tree: Path, patterns: tuple[str, ...], target: float | None) -> None:
        self.remove_pools()
        ours = self.ours(tree, patterns=patterns)
        ours.time(0, self.bench.environment)
        self.bench.compare(name, ours, self.theirs(tree, patterns), target=target)
        size = sum(pool.stat().st_size for pool in self.bench.pools.glob("*.pool"))
        self.bench.record(name, "pool", [size], "bytes")

    def from_python(self, name: str, tree: Path) -> None:
        patterns = itertools.cycle(RANDOM_NAME_PATTERNS)

        def search() -> bytes:
            found = find(next(patterns), tree, types="file", cache_dir=self.bench.pools)
            return "".join(path.removeprefix(f"{tree}/") + "\n" for path in found).encode()

        fd = self.fd and finder("fd", [self.fd, "-tf"], tree, RANDOM_NAME_PATTERNS)
        self.bench.compare(name, Call("dejafind.find", search), fd, target=30)

    def first_run(self, name: str, tree: Path, target: float | None) -> None:
        ours = self.ours(tree)
        ours.prepare = self.remove_pools
        self.bench.compare(name, ours, self.theirs(tree), target=target)


def run(bench: Bench) -> None:
    cases = _FindCases(bench)
    large, files = ("36k", 100) if bench.quick else ("364k", 1000)

    bench.table("With the pool, a new pattern")
    if bench.path and bench.wanted("PATH"):
        cases.warm("PATH", bench.path.absolute(), SOURCE_NAME_PATTERNS, 3)
    if bench.wanted("36k names"):
        cases.warm("36k names", names_tree(bench, 6, 100), RANDOM_NAME_PATTERNS, 1.1)
    if not bench.quick and bench.wanted("364k names"):
        cases.warm("364k names", names_tree(bench, 6, 1000), RANDOM_NAME_PATTERNS, 7)
    if not bench.quick and bench.wanted("364k names, from Python"):
        cases.from_python("364k names, from Python", names_tree(bench, 6, 1000))

    bench.table("With no pool to start from")
    if bench.wanted(name := f"{large} names, --no-cache"):
        tree = names_tree(bench, 6, files)
        bench.compare(name, cases.ours(tree, "--no-cache"), cases.theirs(tree), target=1 / 1.1)
    if bench.wanted(name := f"{large} names, first run"):
        cases.first_run(name, names_tree(bench, 6, files), 1 / 1.5)

    bench.table("Ten times the names")
    if not bench.quick and bench.wanted("3.6M names, first run", "3.6M names, warm"):
        tree = names_tree(bench, 6, 10_000)
        cases.first_run("3.6M names, first run", tree, None)
        cases.warm("3.6M names, warm", tree, RANDOM_NAME_PATTERNS, None)
        bench.note("The peak memory of a warm search includes the pool's mapped pages.")
