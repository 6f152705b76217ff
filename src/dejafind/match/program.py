"""Turns a tree into the instructions that nfa.c runs.

Look-around is left out and a back-reference stands for any text. The program for such a pattern matches too
much, and only picks the records that PCRE2 must see.
"""

from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import (
    READS_CHARACTERS,
    Backreference,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    OneOf,
    Repeat,
    Text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind._native import ProgramPlan

MOST_INSTRUCTIONS = 2_000_000
_MATCH, _BYTE, _CHARACTER, _SPLIT, _LOOK, _SAVE = range(6)  # as in nfa.h


def build_program(tree: Node, reads: int) -> "ProgramPlan":
    if _size(tree) > MOST_INSTRUCTIONS:
        raise PatternError(f"the regex is too large: written out, it has over {MOST_INSTRUCTIONS:,} steps")
    builder = _Builder(reads)
    builder.build(Group(tree, 0), builder.emit(_MATCH, 0, 0))
    bounds: list[int] = []
    starts = [0]
    for members in builder.sets:
        bounds += members
        starts.append(len(bounds))
    return builder.code, bounds, starts, reads


def _size(node: Node) -> int:
    if isinstance(node, Text):
        return len(node.data)
    inside = 1 + sum(map(_size, node.parts))
    return inside * max(node.least, node.most or 1) if isinstance(node, Repeat) else inside


class _Builder:
    """Builds from the end backwards, so that each instruction knows the next."""

    def __init__(self, reads: int) -> None:
        self.code: list[int] = []  # operation, argument and next, in a row
        self.sets: dict[sets.Set, int] = {}
        self.known: dict[object, tuple[int, int]] = {}  # the operation and argument for what was read before
        unicode = bool(reads & READS_CHARACTERS)
        self.anything = Repeat(OneOf(sets.complement((), unicode), unicode), 0, None, True)

    def emit(self, operation: int, argument: int, following: int) -> int:
        self.code += operation, argument, following
        return len(self.code) // 3 - 1

    def learn(self, key: object, node: OneOf) -> tuple[int, int]:
        index = self.sets.setdefault(node.members, len(self.sets))
        return self.known.setdefault(key, (_CHARACTER if node.unicode else _BYTE, index))

    def build(self, node: Node, following: int) -> int:
        """Emits `node` so that it leads on to `following`, and returns where it starts."""
        if isinstance(node, Text):
            for code in reversed(node.codes()):
                key = code, node.caseless, node.unicode
                following = self.emit(*self.known.get(key) or self.learn(key, node.one_of(code)), following)
        elif isinstance(node, OneOf):
            following = self.emit(*self.known.get(node) or self.learn(node, node), following)
        elif isinstance(node, Look):
            following = self.emit(_LOOK, node.mask, following)
        elif isinstance(node, Concat):
            for part in reversed(node.parts):
                following = self.build(part, following)
        elif isinstance(node, Choice):
            *entries, following = [self.build(part, following) for part in node.parts]
            for entry in reversed(entries):
                following = self.emit(_SPLIT, following, entry)
        elif isinstance(node, Group):
            following = self.build(node.parts[0], self.emit(_SAVE, 2 * node.number + 1, following))
            following = self.emit(_SAVE, 2 * node.number, following)
        elif isinstance(node, Repeat):
            following = self.repeat(node, following)
        elif isinstance(node, Backreference):
            following = self.repeat(self.anything, following)
        return following

    def repeat(self, node: Repeat, after: int) -> int:
        def again_or_on(again: int) -> tuple[int, int]:
            return (after, again) if node.greedy else (again, after)

        body, entry, copies = node.parts[0], after, node.least
        if node.most is None:
            # x* is built as (x+)?, which keeps the order of preference right where x can match nothing.
            loop = self.emit(_SPLIT, 0, 0)
            entry = self.build(body, loop)
            self.code[3 * loop + 1 : 3 * loop + 3] = again_or_on(entry)
            if copies == 0:
                return self.emit(_SPLIT, *again_or_on(entry))
            copies -= 1
        else:
            for _ in range(node.most - node.least):
                entry = self.emit(_SPLIT, *again_or_on(self.build(body, entry)))
        for _ in range(copies):
            entry = self.build(body, entry)
        return entry
