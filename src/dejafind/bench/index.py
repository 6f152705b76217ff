"""`deja bench index`: what the content index costs, and what it gives, beside ripgrep."""

import os
import shlex
import shutil
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from dejafind.api.find import find
from dejafind.bench import grep
from dejafind.bench.contenders import Program
from dejafind.bench.corpus import source_tree
from dejafind.bench.find import wait_until_settled
from dejafind.bench.pools import erase_queries, store_of
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError

SELECTIVE = [shlex.split(words) for words in grep.SELECTIVE]
BROAD = [shlex.split(words) for words in grep.BROAD]
WITHOUT_A_LITERAL = shlex.split(grep.WITHOUT_A_LITERAL[0])

_INDEXER_TIMEOUT_SECONDS = 300


class _IndexCases:
    def __init__(self, bench: Bench, tree: Path) -> None:
        self.bench = bench
        self.tree = tree
        self.rg = bench.peer("rg")

    def deja(self, *arguments: str, label: str = "deja") -> Program:
        return Program(label, [*self.bench.deja, *arguments], cwd=self.tree)

    def grep(self, pattern: list[str]) -> Program:
        """With the past queries forgotten before each run, so that the pattern is always new."""
        program = self.deja("grep", "-n", *pattern)
        program.prepare = partial(erase_queries, self.bench, self.tree)
        return program

    def live(self, pattern: list[str]) -> Program:
        return self.deja("grep", "--no-cache", "-n", *pattern, label="--no-cache")

    def ripgrep(self, pattern: list[str]) -> Program | None:
        return Program("rg", [self.rg, "-n", *pattern], cwd=self.tree) if self.rg else None

    def once(self, program: Program) -> float:
        return program.time(0, self.bench.environment)

    def pool_size(self) -> int:
        return os.path.getsize(store_of(self.bench, self.tree).path)


def run(bench: Bench) -> None:
    cases = _IndexCases(bench, source_tree(bench))
    wait_until_settled()
    _building(cases)
    _searching(cases)
    _other_indexes(cases)
    _counting(cases)
    _changing(cases)


def _building(cases: _IndexCases) -> None:
    bench = cases.bench
    bench.table("Building")
    build = cases.deja("index")
    build.prepare = lambda: shutil.rmtree(bench.pools, ignore_errors=True)
    runs = 2 if bench.quick else 5
    if bench.compare("deja index", build, cases.ripgrep(SELECTIVE[0]), same=None, target=1 / 12, runs=runs):
        text = sum(map(os.path.getsize, find("", cases.tree, types="file", cache=False)))
        share = f"{cases.pool_size() / text:.1%} of the text; target: at most 12%"
        bench.record("deja index", "pool", [cases.pool_size()], "bytes", remark=share)
    cases.once(cases.deja("index"))


def _searching(cases: _IndexCases) -> None:
    bench = cases.bench
    bench.table("A new selective pattern")
    ratios = []
    for pattern in SELECTIVE:
        figures = bench.compare(" ".join(pattern), cases.grep(pattern), cases.ripgrep(pattern))
        ratios += [figure.ratio for figure in figures.values() if figure.ratio]
    if ratios:
        bench.note(f"Selective patterns: {statistics.geometric_mean(ratios):.2f}x rg; target: 3x.")

    bench.table("A new broad pattern")
    for pattern in (*BROAD, WITHOUT_A_LITERAL):
        contenders = cases.grep(pattern), cases.live(pattern), cases.ripgrep(pattern)
        bench.compare(" ".join(pattern), *contenders, target=1 if pattern in BROAD else None)

    bench.table("A repeated pattern")
    repeated = cases.deja("grep", "-n", *WITHOUT_A_LITERAL)
    bench.compare("without a literal", repeated, cases.ripgrep(WITHOUT_A_LITERAL), target=8)


def _other_indexes(cases: _IndexCases) -> None:
    """Time other indexed tools. They have their own ignore rules and can be stale, so results may differ."""
    bench, pattern = cases.bench, SELECTIVE[0]
    bench.table("Other indexed searches")
    if not bench.wanted("csearch", "glep"):
        return
    if (csearch := shutil.which("csearch")) and (cindex := shutil.which("cindex")):
        setting = {"CSEARCHINDEX": str(bench.scratch / "csearchindex")}
        built = cases.once(Program("cindex", [cindex, cases.tree], env=setting))
        bench.record("csearch: building", "cindex", [built], "s")
        theirs = Program("csearch", [csearch, "-n", *pattern], env=setting)
        bench.compare("csearch: searching", cases.grep(pattern), theirs, same=None)
    else:
        bench.note("csearch is not on PATH, so nothing was compared with it.")
    if glep := bench.peer("glep"):
        theirs = Program("glep", [glep, *pattern], cwd=_copy(cases))  # it keeps its index in the tree
        bench.record("glep: building", "glep", [cases.once(theirs)], "s")
        bench.compare("glep: searching", cases.grep(pattern), theirs, same=None)


def _counting(cases: _IndexCases) -> None:
    cases.bench.table("Counting a tree again")
    floor = cases.deja("find", "-tf", "-S", "+999t", label="start-up and a stat of each file")
    live = cases.deja("wc", "-r", "--no-cache", label="--no-cache")
    cases.bench.compare("wc -r", cases.deja("wc", "-r"), floor, live, same=None, target=1 / 1.5)


def _copy(cases: _IndexCases) -> Path:
    """A tree that may be written in."""
    bench = cases.bench
    if bench.path is None:
        return cases.tree
    if not (copy := bench.scratch / "copy").exists():
        bench.need_room(
            sum(os.path.getsize(path) + 4096 for path in find("", cases.tree, types="f", cache=False))
        )
        bench.progress("Copying the tree")
        subprocess.run(["cp", "-R", "--", f"{cases.tree}/.", copy], check=True)
    return copy


def _changing(original: _IndexCases) -> None:
    bench, pattern = original.bench, SELECTIVE[0]
    bench.table("After a change")
    if not bench.wanted("no change", "one file", "many files", "by itself"):
        return
    cases = _IndexCases(bench, _copy(original))
    cases.once(cases.deja("index"))
    files = list(find("", cases.tree, types="file", cache=False))
    many = files[:: max(len(files) // 5000, 15)][:5000]

    def change(paths: list[str]) -> None:
        for path in paths:
            with open(path, "ab") as file:
                file.write(b"\n")

    unchanged, changed = (
        cases.deja("grep", "-n", *pattern, label="before"),
        cases.deja("grep", "-n", *pattern),
    )
    bench.compare("no change", unchanged, cases.ripgrep(pattern))
    before = cases.pool_size()
    changed.prepare = lambda: change(many[-1:])
    bench.compare("one file", changed, cases.ripgrep(pattern), remark="target: at most 1.2x the time above")
    cases.once(cases.deja("index"))
    bench.record(
        "one file",
        "written, once indexed",
        [cases.pool_size() - before],
        "bytes",
        remark="target: under 1 MB",
    )

    change(many)
    changed.prepare = None
    bench.compare(f"many files ({len(many):,})", changed, cases.live(pattern), target=1)
    if not bench.quick and bench.wanted("by itself"):
        bench.record("by itself", "indexed again in", [_time_to_reindex(cases, pattern)], "s")
        bench.compare("by itself", changed, cases.ripgrep(pattern))


def _time_to_reindex(cases: _IndexCases, pattern: list[str]) -> float:
    """Run one ordinary search, and wait for the indexer that it starts to end."""
    search = cases.deja("grep", *pattern)
    search.env = {"DEJA_AUTO_INDEX": "1"}
    lock, started = Path(os.fsdecode(store_of(cases.bench, cases.tree).path) + ".lock"), time.monotonic()
    state = lock.read_bytes()
    cases.once(search)
    while lock.read_bytes() == state:
        if time.monotonic() - started > _INDEXER_TIMEOUT_SECONDS:
            raise DejaError("the search started no indexer, or it did not finish")
        time.sleep(0.05)
    return time.monotonic() - started
