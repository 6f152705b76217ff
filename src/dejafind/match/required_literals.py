"""Finds strings that a record must hold to match a regex. They may pass too much, never too little."""

from dejafind.match import sets
from dejafind.match.nodes import Around, Backreference, Choice, Node, OneOf, Repeat, Text
from dejafind.match.pattern import FREQUENCY, MOST_FOR_SIMD, literal_plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeAlias

    from dejafind._native import LiteralPlan

    # One of these strings; or else, for one of these lists, everything in it.
    Need: TypeAlias = "frozenset[str] | list[list[Need]]"

_NOTHING = frozenset([""])
_LARGEST_CLASS = 10  # that is spelled out
_MOST_COPIES = 16  # of what is repeated
# The share of positions at which literals may be found before it is quicker to run the DFA over everything.
_BREAK_EVEN = 0.016


class _Facts:
    """Every match of a node starts with one of `left`, ends with one of `right`, and meets `inner`.

    If `exact`, it is one of `left`, and `right` is the same. Bytes that are not UTF-8 are surrogates.
    """

    def __init__(self, left: frozenset[str], right: frozenset[str] | None, inner: "list[Need]") -> None:
        self.exact = right is None
        self.left = left if self.exact or "" not in left else _NOTHING
        self.right = left if right is None else right if "" not in right else _NOTHING
        self.inner = inner

    def needs(self) -> "list[Need]":
        ends: list[Need] = [self.left] if self.left == self.right else [self.left, self.right]
        return [need for need in ends + self.inner if "" not in need]


class _Finder:
    def __init__(self, lower: bool, in_record: bool, most: int) -> None:
        self.lower = lower
        self.in_record = in_record  # look-around sees only the record of the match
        self.most = most  # strings in a cross product

    def spell(self, data: bytes) -> str:
        return (data.lower() if self.lower else data).decode(errors="surrogateescape")

    def facts(self, node: Node) -> _Facts:
        if isinstance(node, Text):
            return _Facts(frozenset([self.spell(node.data)]), None, [])
        if isinstance(node, OneOf) and 0 < len(node.members) <= 2 * _LARGEST_CLASS >= 2 * sets.size(
            node.members
        ):
            codes = [code for start, end in sets.ranges(node.members) for code in range(start, end)]
            spelled = (self.spell(chr(code).encode() if node.unicode else bytes([code])) for code in codes)
            return _Facts(frozenset(spelled), None, [])
        if isinstance(node, OneOf | Backreference):
            return _Facts(_NOTHING, _NOTHING, [])
        parts = [*map(self.facts, node.parts)]
        if isinstance(node, Around):
            return _Facts(_NOTHING, None, parts[0].needs() if self.in_record and "=" in node.opening else [])
        if isinstance(node, Choice):
            return self.either(parts)
        if isinstance(node, Repeat):
            return self.repeated(parts[0], node.least, node.most)
        return parts[0] if len(parts) == 1 else self.in_a_row(parts)

    def either(self, branches: list[_Facts]) -> _Facts:
        left = frozenset().union(*(branch.left for branch in branches))
        exact = all(branch.exact for branch in branches)
        if exact and not any(branch.inner for branch in branches):
            return _Facts(left, None, [])
        right = frozenset().union(*(branch.right for branch in branches))
        needs = [branch.needs() for branch in branches]
        if len(branches) > self.most:
            left = right = _NOTHING
        return _Facts(left, right, [needs] if all(needs) else [])

    def repeated(self, body: _Facts, least: int, most: int | None) -> _Facts:
        if least == 0:
            optional = most == 1 and body.exact
            return _Facts(body.left | _NOTHING, None, []) if optional else _Facts(_NOTHING, _NOTHING, [])
        bare = _Facts(body.left, None if body.exact else body.right, [])
        row = self.in_a_row([body] + [bare] * (min(least, _MOST_COPIES) - 1))
        return row if least == most and least <= _MOST_COPIES else _Facts(row.left, row.right, row.inner)

    def in_a_row(self, parts: list[_Facts]) -> _Facts:
        run = _NOTHING  # the match so far ends with one of these
        closed: list[frozenset[str]] = []
        inner: list[Need] = []
        for part in parts:
            inner += part.inner
            if len(run) * len(part.left) > max(self.most, len(run), len(part.left)):
                closed.append(run)
                run = _tails(run, self.most // len(part.left) // 2)
            run = frozenset([head + tail for head in run for tail in part.left])
            if not part.exact:
                closed.append(run)
                run = part.right
        if not closed:
            return _Facts(run, None, inner)
        return _Facts(closed[0], run, [*inner, *dict.fromkeys(closed[1:])])


def _tails(strings: frozenset[str], most: int) -> frozenset[str]:
    """The longest ends of the strings of which there are at most so many."""
    for length in (6, 4, 3, 2, 1):
        if len(tails := frozenset([string[-length:] for string in strings])) <= most:
            return tails
    return _NOTHING


def find_needs(tree: Node, lower: bool, in_record: bool) -> "list[Need]":
    """All of these are met. With `lower` that is so of the text in lower case, and a caseless k or s may
    stand for U+212A or U+017F; without, the tree must have no caseless text.
    """
    most = max(4, min(32, 4000 // len(tree.walk())))
    return _Finder(lower, in_record, most).facts(tree).needs()


def has_wide_letters(tree: Node) -> bool:
    return any(isinstance(node, Text) and node.caseless and node.unicode for node in tree.walk())


def _cost(strings: "Iterable[str]") -> float:
    """About how often the strings are found, plus something for the trouble of looking for many."""
    total, count = 0.0, 0
    for string in strings:
        share = 1.0
        # Letters come together far more often than by chance.
        for frequency in sorted(string.encode(errors="surrogateescape").translate(FREQUENCY))[:8]:
            share *= frequency / (1000 if share == 1 else 250)
        total += share
        count += 1
    return total + (count * 1e-5 if count <= MOST_FOR_SIMD else _BREAK_EVEN / 2)


def _rarest(needs: "list[Need]") -> frozenset[str]:
    options = [
        need if isinstance(need, frozenset) else frozenset().union(*map(_rarest, need)) for need in needs
    ]
    return options[0] if len(options) == 1 else min(options, key=_cost)


def plan_prefilter(tree: Node, in_record: bool) -> "LiteralPlan | None":
    """The search for literals that best picks the records worth matching, if there is a good one."""
    caseless = any(isinstance(node, Text) and node.caseless for node in tree.walk())
    needs = find_needs(tree, caseless, in_record)
    if not needs:
        return None
    best = _rarest(needs)
    if _cost(best) > _BREAK_EVEN:
        return None
    wide = caseless and has_wide_letters(tree)
    if wide:
        if any("\udc80" <= character <= "\udcff" for character in set("".join(best))):
            return None  # part of a character could be part of a wide letter, which the search reads whole
        best = frozenset(string.replace("\u212a", "k").replace("\u017f", "s") for string in best)
    return literal_plan([string.encode(errors="surrogateescape") for string in best], caseless, wide)
