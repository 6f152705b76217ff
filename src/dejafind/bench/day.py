"""`deja bench day`: a working day of searches and changes, with nothing set up.

See docs/internals/benchmarks.md.
"""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dejafind.bench.contenders import Program
from dejafind.bench.copies import Copy, two_copies
from dejafind.bench.corpus import source_tree
from dejafind.bench.find import wait_until_settled
from dejafind.bench.runner import Bench, in_any_order, without_statistics
from dejafind.bench.searches import PEER_OF_TOOL, Search, Vocabulary, peers_by_tool
from dejafind.bench.servers import PrivateServer, private_server
from dejafind.errors import DejaError

_CHANGES = ("a save",) * 5 + ("a build",) * 4 + ("a checkout",) * 4
_CHECKOUT_FILES = 200
_MOST_OBJECTS = 100
_LARGE_TREE_FILES = 20_000
_AFTER_MANY_FILES_SECONDS = 0.3  # from a build or a checkout to the search
_PAUSE_SECONDS = 0.1  # before every step of either side, so that neither meets the tail of the other's work


def run(bench: Bench) -> None:
    peers = peers_by_tool(bench)
    tree = source_tree(bench, 4 << 20 if bench.quick else None)
    with two_copies(bench, tree, on_overlay=bench.options.get("overlay", False)) as (ours, theirs):
        for seed in bench.options.get("seed", [1]):
            bench.progress("Waiting for the copies to settle")
            os.sync()
            wait_until_settled()
            with private_server(bench) as server:
                words = Vocabulary(theirs.root, peers["grep"], server.environment, seed)
                _Day(bench, server, words, ours, theirs, peers).run(f"Day {seed}")
            ours.restore()
            theirs.restore()


@dataclass
class _Day:
    bench: Bench
    server: PrivateServer
    words: Vocabulary
    ours: Copy
    theirs: Copy
    peers: dict[str, str]

    def run(self, title: str) -> None:
        searches = [*self.words.selective(), *self.words.broad(), *self.words.others()]
        changes = [*_CHANGES, *[""] * (len(searches) - len(_CHANGES))]
        self.words.chance.shuffle(searches)
        self.words.chance.shuffle(changes)
        self.bench.table(f"{title}, in {len(self.words.files):,} files")
        self._begin()
        ratios = {}
        for search, kind in zip(searches, changes, strict=True):
            change = self._change(kind, search)
            if self.bench.wanted(case := f"{search}, after {kind}" if kind else str(search)):
                ours, theirs = self._time(search, change)
                ratios[case] = self.bench.record_pair(case, [ours], PEER_OF_TOOL[search.tool], [theirs])
        if ratios:
            self._sum_up(title, ratios)
        self.server.record_idle()

    def _sum_up(self, title: str, ratios: dict[str, float]) -> None:
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
        self.bench.record("the day", "geometric mean", [mean], "times")
        self.bench.record("the day", "worst", [ratios[worst]], "times", remark="target: 0.9")
        self.bench.note(
            f"{title}: geometric mean {mean:.2f}x; the worst is {ratios[worst]:.2f}x, for {worst}."
        )

    def _begin(self) -> None:
        """The six searches that are not counted."""
        words = self.words
        greps = [Search("grep", ("-n", draw())) for draw in (words.rare, words.common) * 2 + (words.rare,)]
        searches = [*greps[:2], Search("find", (words.name(),)), *greps[2:]]
        seconds = 30 if len(words.files) > _LARGE_TREE_FILES else 1 if self.bench.quick else 5
        start = time.monotonic()
        for number, search in enumerate(searches, 1):
            self.bench.progress("The first searches, which are not counted", number, len(searches))
            self._time(search, lambda copy: None)
            time.sleep(max(0, start + seconds * number / len(searches) - time.monotonic()))

    def _change(self, kind: str, search: Search) -> Callable[[Copy], None]:
        """Draw a change of this kind, to be made in each copy."""
        chance, files = self.words.chance, self.words.files
        added = f"\n{search.sought}\nend\n".encode()
        if kind == "a save":
            return partial(Copy.save, name=chance.choice(self.words.sources), added=added)
        if kind == "a build":
            read = chance.sample(files, len(files) // 10 + 1)
            change = partial(Copy.build, names=read, objects=min(len(read) // 4 + 1, _MOST_OBJECTS))
        elif kind == "a checkout":
            replaced = chance.sample(files, min(len(files), _CHECKOUT_FILES))
            change = partial(Copy.check_out, names=replaced, added=added)
        else:
            return lambda copy: None

        def change_and_wait(copy: Copy) -> None:
            change(copy)
            time.sleep(_AFTER_MANY_FILES_SECONDS)

        return change_and_wait

    def _time(self, search: Search, change: Callable[[Copy], None]) -> tuple[float, float]:
        """Our time and the peer's. Each side makes the change in its own copy, and then searches."""

        def side(label: str, command: list[str], copy: Copy) -> tuple[float, bytes]:
            time.sleep(_PAUSE_SECONDS / (10 if self.bench.quick else 1))
            program = Program(label, [*command, *search.arguments], partial(change, copy), copy.root)
            return program.time_once(self.server.environment)

        peer = PEER_OF_TOOL[search.tool]
        theirs, expected = side(peer, [self.peers[search.tool]], self.theirs)
        ours, output = side("deja", [*self.bench.deja, search.tool], self.ours)
        if "--json" in search.arguments:
            output, expected = without_statistics(output), without_statistics(expected)
        if in_any_order(output) != in_any_order(expected):
            raise DejaError(f"{search}: deja and {peer} gave different results")
        return ours, theirs
