"""Keeps the list of trees, with no model of them, until watch/trees.py does."""

from dejafind.context import Context
from dejafind.system.directory import within
from dejafind.watch.status import TreeStatus


class WatchedTrees:
    def __init__(self, memory: int | None) -> None:
        self._roots: list[bytes] = []

    def add(self, root: bytes, pools: bytes, ctx: Context, *, is_indexed: bool = True) -> None:
        if not any(within(root, other) for other in self._roots):
            self._roots = [*(other for other in self._roots if not within(other, root)), root]

    def adopt(self, real: bytes, ctx: Context, *, reads_text: bool) -> None:
        pass

    def remove(self, root: bytes) -> None:
        self._roots.remove(root)

    def roots(self, *, by_hand: bool = False) -> list[bytes]:
        return list(self._roots)

    def status(self) -> list[TreeStatus]:
        return [
            {"root": root, "settled": True, "untracked": "no model is kept", "indexing": False, "restarts": 0}  # type: ignore[misc]
            | {"directories": 0, "files": 0, "unsure": 0, "blind": [], "short_of_watches": False}
            | {"by_hand": True, "text": 0}
            for root in self._roots
        ]

    def watches(self) -> tuple[int, int]:
        return 0, 0

    def memory(self) -> tuple[int, int]:
        return 0, 0

    def child_ended(self, process: int) -> None:
        pass

    def close(self) -> None:
        pass
