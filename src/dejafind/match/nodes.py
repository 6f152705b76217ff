"""The tree of a parsed regex. Flags such as (?i) are already applied to each node."""

from dejafind._native import READS_BYTES, READS_CHARACTERS
from dejafind.match import sets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.match.sets import Set


class Node:
    parts: "Sequence[Node]" = ()

    def reads(self) -> int:
        """How it reads text beyond ASCII: READS_BYTES, READS_CHARACTERS, or 0 if either will do."""
        return 0

    def lengths(self) -> tuple[int, int | None]:
        """Bounds on a match's length, where Text counts its bytes and OneOf counts 1. None is no bound."""
        shortest, longest, is_bounded = 0, 0, True
        for part in self.parts:
            least, most = part.lengths()
            shortest, longest, is_bounded = (
                shortest + least,
                longest + (most or 0),
                is_bounded and most is not None,
            )
        return shortest, longest if is_bounded else None

    def walk(self) -> "list[Node]":
        """This node and all below it."""
        nodes: list[Node] = [self]
        for node in nodes:
            nodes += node.parts
        return nodes


class OneOf(Node):
    """One character of a set, or without `unicode` one byte."""

    def __init__(self, members: "Set", unicode: bool) -> None:
        self.members = members
        self.unicode = unicode

    def lengths(self) -> tuple[int, int | None]:
        return 1, 1

    def reads(self) -> int:
        if not self.members or self.members[-1] <= 128:
            return 0
        return READS_CHARACTERS if self.unicode else READS_BYTES


class Text(Node):
    """Literal text. A caseless one holds no letter beyond ASCII; with `unicode` it is valid UTF-8."""

    def __init__(self, data: bytes, caseless: bool, unicode: bool) -> None:
        self.data = data
        self.caseless = caseless
        self.unicode = unicode

    def lengths(self) -> tuple[int, int | None]:
        return len(self.data), len(self.data)

    def codes(self) -> "Sequence[int]":
        return self.data if self.data.isascii() or not self.unicode else [*map(ord, self.data.decode())]

    def one_of(self, code: int) -> OneOf:
        members: Set = (code, code + 1)
        return OneOf(sets.fold(members, self.unicode) if self.caseless else members, self.unicode)

    def reads(self) -> int:
        if not self.data.isascii():
            return READS_CHARACTERS if self.unicode else READS_BYTES
        wide = self.caseless and self.unicode and self.data.translate(None, b"KSks") != self.data
        return READS_CHARACTERS if wide else 0


class Assertion(Node):
    """An assertion about the two characters around a position: see assertions.py."""

    def __init__(self, name: str, mask: int, unicode: bool) -> None:
        self.name = name
        self.mask = mask
        self.unicode = unicode

    def reads(self) -> int:
        may_split_a_character = self.name in ("B", "start-half", "end-half")
        return READS_CHARACTERS if self.unicode else READS_BYTES if may_split_a_character else 0


class Concat(Node):
    def __init__(self, parts: "Sequence[Node]") -> None:
        self.parts = parts


class Choice(Node):
    def __init__(self, parts: "Sequence[Node]") -> None:
        self.parts = parts

    def lengths(self) -> tuple[int, int | None]:
        leasts, mosts = zip(*[part.lengths() for part in self.parts], strict=True)
        return min(leasts), None if None in mosts else max(mosts)


class Group(Node):
    def __init__(self, body: Node, number: int) -> None:
        self.parts = (body,)
        self.number = number


class Repeat(Node):
    def __init__(self, body: Node, least: int, most: int | None, greedy: bool) -> None:
        self.parts = (body,)
        self.least = least
        self.most = most
        self.greedy = greedy

    def lengths(self) -> tuple[int, int | None]:
        least, most = self.parts[0].lengths()
        return least * self.least, None if most is None or self.most is None else most * self.most


class LookAround(Node):
    """Look-ahead or look-behind. `opening` is what follows its "(?"."""

    def __init__(self, body: Node, opening: str) -> None:
        self.parts = (body,)
        self.opening = opening

    def lengths(self) -> tuple[int, int | None]:
        return 0, 0


class Backreference(Node):
    def __init__(self, group: int | str, caseless: bool) -> None:
        self.group = group
        self.caseless = caseless

    def lengths(self) -> tuple[int, int | None]:
        return 0, None


def concat(parts: list[Node]) -> Node:
    """The concatenation of the parts, with neighbouring Text nodes joined."""
    joined: list[Node] = []
    for part in parts:
        last = joined[-1] if joined else None
        if type(part) is type(last) is Text and (part.caseless, part.unicode) == (
            last.caseless,
            last.unicode,
        ):
            joined[-1] = Text(last.data + part.data, part.caseless, part.unicode)
        else:
            joined.append(part)
    return joined[0] if len(joined) == 1 else Concat(joined)


def choice(branches: list[Node]) -> Node:
    """The alternation of the branches. If all are single characters, they become a set, as in ripgrep."""
    if len(branches) == 1:
        return branches[0]
    singles = []
    for branch in branches:
        if isinstance(branch, Text) and len(branch.codes()) == 1:
            branch = branch.one_of(branch.codes()[0])
        if not isinstance(branch, OneOf):
            return Choice(branches)
        singles.append(branch)
    if len({single.unicode for single in singles}) > 1:
        return Choice(branches)
    return OneOf(sets.union(*(single.members for single in singles)), all(s.unicode for s in singles))
