"""Turns many alternatives into a trie, so that a step of the automaton need not try each of them.

That changes which alternative is preferred, which does not matter when the longest match wins.
"""

from dejafind.match.nodes import Choice, Concat, Node, OneOf, Text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_DEEPEST = 24  # levels of choices. Each costs a few frames of Python's stack.


def factored(branches: "Sequence[Node]") -> Node:
    """A node that matches the same text as their alternation."""
    return _trie([_parts(branch) for branch in branches], _DEEPEST)


def _parts(node: Node) -> list[Node]:
    return list(node.parts) if isinstance(node, Concat) else [node]


def _start_of(row: list[Node]) -> object:
    """Equal for rows that start with the same character, or the same set."""
    first = row[0] if row else None
    if isinstance(first, Text):
        return first.data.decode()[0] if first.unicode else first.data[0], first.unicode
    return first.members if isinstance(first, OneOf) else getattr(first, "name", first)


def _trie(rows: list[list[Node]], levels: int) -> Node:
    groups: dict[object, list[list[Node]]] = {}
    for row in rows:
        groups.setdefault(_start_of(row) if levels else id(row), []).append(row)
    branches = [
        Concat(group[0]) if len(group) == 1 or not group[0] else _with_shared_start(group, levels - 1)
        for group in groups.values()
    ]
    return branches[0] if len(branches) == 1 else Choice(branches)


def _with_shared_start(rows: list[list[Node]], levels: int) -> Node:
    first = rows[0][0]
    if not isinstance(first, Text):
        return Concat([first, _trie([row[1:] for row in rows], levels)])
    texts = [row[0].data for row in rows if isinstance(row[0], Text)]
    least, greatest = min(texts), max(texts)
    shared = least[: next((at for at, byte in enumerate(least) if byte != greatest[at]), None)]
    shared = shared.decode(errors="ignore").encode() if first.unicode else shared
    rests = [
        [Text(text[len(shared) :], first.caseless, first.unicode)] * (text != shared) + row[1:]
        for text, row in zip(texts, rows, strict=True)
    ]
    return Concat([Text(shared, first.caseless, first.unicode), _trie(rests, levels)])
