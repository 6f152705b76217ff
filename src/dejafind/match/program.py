"""Turns a tree into the instructions that nfa.c runs.

Look-around is left out and a back-reference stands for any text. The program for such a pattern matches too
much, and only picks the records that PCRE2 or backreferences.c must see.
"""

from dejafind._native import (
    INSTRUCTION_WORDS,
    OP_ASSERT,
    OP_BACKREFERENCE,
    OP_BYTE,
    OP_CHARACTER,
    OP_MATCH,
    OP_SAVE,
    OP_SPLIT,
    READS_CHARACTERS,
)
from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import (
    Assertion,
    Backreference,
    Choice,
    Concat,
    Group,
    Node,
    OneOf,
    Repeat,
    Text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind._native import ProgramPlan

MAX_INSTRUCTIONS = 2_000_000


def build_program(tree: Node, reads: int, keeps_backreferences: bool = False) -> "ProgramPlan":
    """The automaton for a tree. `reads` is the union of what its nodes' `reads` give.

    With `keeps_backreferences` it is for backreferences.c alone.
    """
    if _size(tree) > MAX_INSTRUCTIONS:
        raise PatternError(f"the regex is too large: written out, it has over {MAX_INSTRUCTIONS:,} steps")
    builder = _Builder(reads, keeps_backreferences)
    builder.build(Group(tree, 0), builder.emit(OP_MATCH, 0, 0))
    bounds: list[int] = []
    starts = [0]
    for members in builder.sets:
        bounds += members
        starts.append(len(bounds))
    return {"code": builder.code, "bounds": bounds, "starts": starts, "reads": reads}


def _size(node: Node) -> int:
    if isinstance(node, Text):
        return len(node.data)
    inside = 1 + sum(map(_size, node.parts))
    return inside * max(node.least, node.most or 1) if isinstance(node, Repeat) else inside


class _Builder:
    """Builds from the end backwards, so that each instruction knows the next."""

    def __init__(self, reads: int, keeps_backreferences: bool) -> None:
        self.keeps_backreferences = keeps_backreferences
        self.code: list[int] = []  # operation, argument and next, in a row
        self.sets: dict[sets.Set, int] = {}
        self.known: dict[object, tuple[int, int]] = {}  # the operation and argument of each set seen so far
        unicode = bool(reads & READS_CHARACTERS)
        self.anything = Repeat(OneOf(sets.complement((), unicode), unicode), 0, None, True)

    def emit(self, operation: int, argument: int, following: int) -> int:
        self.code += operation, argument, following
        return len(self.code) // INSTRUCTION_WORDS - 1

    def add_set(self, key: object, node: OneOf) -> tuple[int, int]:
        index = self.sets.setdefault(node.members, len(self.sets))
        return self.known.setdefault(key, (OP_CHARACTER if node.unicode else OP_BYTE, index))

    def build(self, node: Node, following: int) -> int:
        """Emits `node` so that it leads on to `following`, and returns where it starts."""
        if isinstance(node, Text):
            for code in reversed(node.codes()):
                key = code, node.caseless, node.unicode
                following = self.emit(*self.known.get(key) or self.add_set(key, node.one_of(code)), following)
        elif isinstance(node, OneOf):
            following = self.emit(*self.known.get(node) or self.add_set(node, node), following)
        elif isinstance(node, Assertion):
            following = self.emit(OP_ASSERT, node.mask, following)
        elif isinstance(node, Concat):
            for part in reversed(node.parts):
                following = self.build(part, following)
        elif isinstance(node, Choice):
            *entries, following = [self.build(part, following) for part in node.parts]
            for entry in reversed(entries):
                following = self.emit(OP_SPLIT, following, entry)
        elif isinstance(node, Group):
            following = self.build(node.parts[0], self.emit(OP_SAVE, 2 * node.number + 1, following))
            following = self.emit(OP_SAVE, 2 * node.number, following)
        elif isinstance(node, Repeat):
            following = self.repeat(node, following)
        elif isinstance(node, Backreference) and self.keeps_backreferences:
            following = self.emit(OP_BACKREFERENCE, int(node.group), following)
        elif isinstance(node, Backreference):
            following = self.repeat(self.anything, following)
        return following

    def repeat(self, node: Repeat, after: int) -> int:
        def split_targets(again: int) -> tuple[int, int]:
            """The argument and the next instruction of a split, which prefers the latter."""
            return (after, again) if node.greedy else (again, after)

        body, entry, copies = node.parts[0], after, node.least
        if node.most is None:
            # x* is built as (x+)?, which keeps the order of preference right where x can match nothing.
            loop = self.emit(OP_SPLIT, 0, 0)
            entry = self.build(body, loop)
            at = loop * INSTRUCTION_WORDS
            self.code[at : at + INSTRUCTION_WORDS] = OP_SPLIT, *split_targets(entry)
            if copies == 0:
                return self.emit(OP_SPLIT, *split_targets(entry))
            copies -= 1
        else:
            for _ in range(node.most - node.least):
                entry = self.emit(OP_SPLIT, *split_targets(self.build(body, entry)))
        if copies > 1 and isinstance(body, OneOf):  # each copy is an instruction that leads to the next
            entry = self.build(body, entry)
            operation, argument, _ = self.code[-INSTRUCTION_WORDS:]
            last = entry + copies - 1
            self.code += [word for before in range(entry, last) for word in (operation, argument, before)]
            return last
        for _ in range(copies):
            entry = self.build(body, entry)
        return entry
