"""`deja bench watch`: each kind of search in a watched tree, beside ripgrep and fd, and the server at rest.

Peers are timed first, with no server: inotify's events slow any reader of a watched tree, to our advantage.
"""

import itertools
import os
import shlex
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dejafind.bench.contenders import Program
from dejafind.bench.corpus import source_tree
from dejafind.bench.find import RANDOM_NAME_PATTERNS, names_tree, wait_until_settled
from dejafind.bench.grep import SELECTIVE
from dejafind.bench.runner import Bench
from dejafind.bench.searches import PEER_OF_TOOL, Search, Vocabulary, peers_by_tool
from dejafind.bench.servers import PrivateServer, private_server
from dejafind.errors import DejaError

_MORE_RUNS = 3  # a repeated search gets this many times the runs, since short times vary more
_BROAD_SHARES = (0.05, 0.08)  # about 5,000 files of Linux
_READ_EVERYTHING = Search("grep", ("-c", "no file holds this text"))


class _Case(NamedTuple):
    name: str
    searches: Sequence[Search]  # one for each run, so a search that is listed once is new
    target: float | None = None
    is_repeated: bool = False  # each search is first run once untimed
    is_after_rg: bool = False  # rg reads the whole tree straight before each run


class _WatchedTree:
    """Times cases in one tree: first the peers', and then ours under a server."""

    def __init__(self, bench: Bench, server: PrivateServer, tree: Path) -> None:
        self.bench = bench
        self.server = server
        self.tree = tree
        self.peers = peers_by_tool(bench)
        self._expected: dict[Search, int] = {}  # a hash of the peer's output
        self._peer_times: dict[Search, list[float]] = {}

    def compare(self, cases: Sequence[_Case]) -> dict[str, float]:
        """Start the server and measure the cases that are wanted. Returns their ratios."""
        cases = [case for case in cases if self.bench.wanted(case.name)]
        self._peer(_READ_EVERYTHING)
        for search in (search for case in cases for search in case.searches):
            if len(times := self._peer_times.setdefault(search, [])) < self.bench.runs:
                self.bench.progress(f"Timing the peer: {search}")
                seconds, output = self._peer(search)
                times.append(seconds)
                self._expected[search] = _hash(output)
        self.bench.progress(f"Indexing and watching {self.tree}")
        self.server.command("start", self.tree)
        self.server.wait_until_calm()
        return {case.name: self._measure(case) for case in cases}

    def record_cost_to_peer(self) -> None:
        if self.bench.wanted(case := "rg itself, in the watched tree"):
            times = []
            for _ in range(1 if self.bench.quick else 3):
                self.server.wait_until_calm(seconds=0.5)
                times.append(self._peer(_READ_EVERYTHING)[0])
            self.server.stop()
            unwatched = [self._peer(_READ_EVERYTHING)[0] for _ in times]
            self.bench.record(case, "watched", times, "s")
            self.bench.record(case, "not watched", unwatched, "s")

    def _measure(self, case: _Case) -> float:
        for search in dict.fromkeys(case.searches) if case.is_repeated else ():
            self._run("deja", [*self.bench.deja, search.tool], search)
        self.server.wait_until_calm(seconds=0.5)
        self.bench.progress(f"Timing {case.name}")
        disturb = partial(self._peer, _READ_EVERYTHING) if case.is_after_rg else None
        peer, times = PEER_OF_TOOL[case.searches[0].tool], []
        for search in case.searches:
            seconds, output = self._run("deja", [*self.bench.deja, search.tool], search, disturb)
            if _hash(output) != self._expected[search]:
                raise DejaError(f"{search}: deja and {peer} gave different results")
            times.append(seconds)
        theirs = [seconds for search in dict.fromkeys(case.searches) for seconds in self._peer_times[search]]
        return self.bench.record_pair(case.name, times, peer, theirs, case.target)

    def _peer(self, search: Search) -> tuple[float, bytes]:
        return self._run(PEER_OF_TOOL[search.tool], [self.peers[search.tool]], search)

    def _run(
        self, label: str, command: list[str], search: Search, prepare: Callable[[], object] | None = None
    ) -> tuple[float, bytes]:
        return Program(label, [*command, *search.arguments], prepare, self.tree).time_once(
            self.server.environment
        )


def _hash(output: bytes) -> int:
    """A hash that the order of the lines does not change."""
    return sum(map(hash, output.split(b"\n")))


def run(bench: Bench) -> None:
    for title, part in {"A source tree": _source, "Names": _names, "With no server": _launcher}.items():
        bench.table(title)
        with private_server(bench) as server:
            part(bench, server)


def _source(bench: Bench, server: PrivateServer) -> None:
    tree = source_tree(bench, 8 << 20 if bench.quick else None)
    if not bench.path:
        wait_until_settled()
    words = Vocabulary(tree, bench.required_peer("rg"), server.environment, seed=1)
    repeats = bench.runs * (1 if bench.quick else _MORE_RUNS)

    def greps(draw: Callable[[], str], count: int = bench.runs) -> list[Search]:
        return [Search("grep", ("-n", draw())) for _ in range(count)]

    # Five words of five letters, as in `deja bench grep`, and then some of six, so that each pattern is new.
    lengths = itertools.cycle(itertools.product("56", repeat=5))
    no_literal = greps(lambda: r"\s+".join(rf"\w{{{length}}}" for length in next(lengths)))
    named = {
        pattern: Search("grep", ("-n", *shlex.split(pattern)))
        for pattern in SELECTIVE[: 2 if bench.quick else None]
    }
    new = [_Case(f"new: {pattern}", [search]) for pattern, search in named.items()]
    repeated = [
        _Case(f"repeated: {pattern}", [search] * repeats, is_repeated=True)
        for pattern, search in named.items()
    ]
    after_rg = greps(words.rare)
    watched = _WatchedTree(bench, server, tree)
    ratios = watched.compare(
        [
            _Case("new selective patterns", greps(words.rare, repeats), 100),
            *new,
            *repeated,
            _Case("straight after rg: new selective patterns", after_rg, 50, is_after_rg=True),
            _Case("straight after rg: the same, repeated", after_rg, 100, is_repeated=True, is_after_rg=True),
            _Case(
                "new words that 5 to 8% of the files hold", greps(partial(words.common, _BROAD_SHARES)), 20
            ),
            _Case("new patterns with no literal", no_literal, 5),
            _Case("find", [Search("find", (words.name(),)) for _ in range(repeats)], 40),
        ]
    )
    for kind, cases in (("new", new), ("repeated", repeated)):
        if all(case.name in ratios for case in cases):
            mean = statistics.geometric_mean(ratios[case.name] for case in cases)
            bench.note(f"The named selective patterns, {kind}: {mean:.1f}x rg, as a geometric mean.")
    server.record_idle()
    watched.record_cost_to_peer()


def _names(bench: Bench, server: PrivateServer) -> None:
    files = 10 if bench.quick else 1000
    if bench.wanted(name := f"find in {364 * files:,} files"):
        case = _Case(name, [Search("find", (pattern,)) for pattern in RANDOM_NAME_PATTERNS], 30)
        _WatchedTree(bench, server, names_tree(bench, 6, files)).compare([case])


def _launcher(bench: Bench, server: PrivateServer) -> None:
    script = os.path.join(os.path.dirname(os.path.realpath(bench.deja[0])), "dejafind")
    python = [sys.executable, "-ISXutf8", script, "--version"]
    contenders = (
        Program("deja", [*bench.deja, "--version"], env=server.environment),
        Program("its Python", python, env={"LC_ALL": "C"}),
    )
    if figures := bench.compare("--version", *contenders, runs=(2 if bench.quick else 10) * bench.runs):
        added = figures["deja"].median - figures["its Python"].median
        bench.note(f"The launcher adds {added * 1000:.2f} ms; target: under 1 ms.")
