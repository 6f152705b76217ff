"""`deja bench gnu`: deja gnu-find and deja gnu-grep, beside GNU find and GNU grep."""

from collections.abc import Callable
from functools import cache

from dejafind.bench.contenders import Program
from dejafind.bench.corpus import source_tree
from dejafind.bench.find import wait_until_settled
from dejafind.bench.runner import Bench
from dejafind.bench.searches import Vocabulary
from dejafind.bench.servers import PrivateServer, private_server
from dejafind.errors import DejaError

_SEARCHES_THAT_START_A_SERVER = 4


class _Cases:
    def __init__(self, bench: Bench, server: PrivateServer) -> None:
        self._bench = bench
        self._server = server
        self._tree = source_tree(bench, 8 << 20 if bench.quick else None)
        if not bench.path:
            wait_until_settled()
        self._peers = {tool: bench.required_peer(tool) for tool in ("find", "grep")}
        self.words = Vocabulary(self._tree, bench.required_peer("rg"), server.environment, seed=1)

    def live(self, case: str, tool: str, draw: Callable[[], list[str]], target: float | None = None) -> None:
        """With --no-cache. Each run has its own arguments, which are the same for both programs."""
        arguments: Callable[[int], list[str]] = cache(lambda run: draw())
        ours = [*self._bench.deja, f"gnu-{tool}", "--no-cache"]
        self._bench.compare(
            case,
            Program("deja", lambda run: [*ours, *arguments(run)], cwd=self._tree),
            Program(f"GNU {tool}", lambda run: [self._peers[tool], *arguments(run)], cwd=self._tree),
            target=target,
        )

    def served(
        self, case: str, tool: str, draw: Callable[[], list[str]], target: float | None = None
    ) -> None:
        """Other searches of the kind start the server, as a user's would.

        The peer is timed afterwards and not in turn, since the server takes note of each file that it opens.
        """
        bench = self._bench
        if not bench.wanted(case):
            return
        for _ in range(2):
            for _ in range(_SEARCHES_THAT_START_A_SERVER):
                self._timed([*bench.deja, f"gnu-{tool}", *draw()])
            self._server.wait_until_calm(seconds=1)
        searches = [draw() for _ in range(bench.runs)]
        ours = [self._timed([*bench.deja, f"gnu-{tool}", *search]) for search in searches]
        self._server.stop()
        theirs = [self._timed([self._peers[tool], *search]) for search in searches]
        if [lines for _, lines in ours] != [lines for _, lines in theirs]:
            raise DejaError(f"{case}: deja and GNU {tool} gave different results")
        bench.record_pair(case, [one[0] for one in ours], f"GNU {tool}", [one[0] for one in theirs], target)

    def _timed(self, command: list[str]) -> tuple[float, list[bytes]]:
        seconds, output = Program(command[0], command, cwd=self._tree).time_once(self._server.environment)
        return seconds, sorted(output.split(b"\n"))


def run(bench: Bench) -> None:
    with private_server(bench) as server:
        cases = _Cases(bench, server)
        words = cases.words

        def by_name() -> list[str]:
            return [".", "-type", "f", "-name", f"*{words.name()}*"]

        def by_text() -> list[str]:
            return ["-rn", words.rare(), "."]

        others = {
            "-iname": lambda: [".", "-iname", f"*{words.name()}*"],
            "-prune": lambda: [
                ".",
                "-path",
                words.directory(2),
                "-prune",
                "-o",
                "-name",
                "*" + words.suffix,
                "-print",
            ],
            "-size": lambda: [".", "-type", "f", "-size", f"+{words.chance.randrange(100, 200)}k"],
            "-printf": lambda: [".", "-type", "f", "-printf", r"%s %p\n"],
        }
        bench.table("Once the server runs")
        cases.served("served: find -type f -name", "find", by_name, 25)
        for name, draw in others.items():
            cases.served(f"served: find {name}", "find", draw)
        cases.served("served: grep -rn, a new selective pattern", "grep", by_text, 100)

        bench.table("With --no-cache")
        cases.live("live: find -type f -name", "find", by_name, 2)
        for name, draw in others.items():
            cases.live(f"live: find {name}", "find", draw)
        cases.live("live: find -exec +", "find", lambda: [*by_name(), "-exec", "true", "{}", "+"])
        cases.live("live: grep -rn", "grep", by_text, 3)
