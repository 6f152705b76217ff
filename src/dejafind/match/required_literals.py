"""Finds strings that a record must hold to match a regex. A record that holds them may still not match."""

from dejafind._native import MAX_SIMD_LITERALS
from dejafind.match import sets
from dejafind.match.nodes import Assertion, Backreference, Choice, LookAround, Node, OneOf, Repeat, Text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeAlias

    # A condition on a record: it holds one string of the set, or it meets every clause of one of the lists.
    Clause: TypeAlias = "frozenset[str] | list[list[Clause]]"
    # Strings, whether they ignore ASCII case, and whether k and s also match U+212A and U+017F.
    Literals: TypeAlias = tuple[list[bytes], bool, bool]

_EMPTY = frozenset([""])
_LARGEST_CLASS = 10  # a larger class is not expanded into its characters
_MAX_COPIES = 16  # of a repeated part that are expanded
# The share of positions at which literals may be found before it is quicker to run the DFA over everything.
_BREAK_EVEN = 0.016


class _Facts:
    """Every match of a node starts with one of `left`, ends with one of `right`, and meets all of `inner`.

    If `exact`, it is one of `left`, and `right` is the same. Bytes that are not UTF-8 are surrogates.
    """

    def __init__(self, left: frozenset[str], right: frozenset[str] | None, inner: "list[Clause]") -> None:
        self.exact = right is None
        self.left = left if self.exact or "" not in left else _EMPTY
        self.right = left if right is None else right if "" not in right else _EMPTY
        self.inner = inner

    def clauses(self) -> "list[Clause]":
        ends: list[Clause] = [self.left] if self.left == self.right else [self.left, self.right]
        return [clause for clause in ends + self.inner if "" not in clause]


class _Finder:
    """Works out the facts of a node from those of its parts."""

    def __init__(self, lower: bool, in_record: bool, most: int, edges: bool) -> None:
        self.lower = lower
        self.edges = edges  # whether a line feed stands for an assertion that cannot hold inside a word
        self.in_record = in_record  # whether look-around sees only the record of the match
        self.most = most  # the limit on the strings in a cross product

    def normalized(self, data: bytes) -> str:
        return (data.lower() if self.lower else data).decode(errors="surrogateescape")

    def facts(self, node: Node) -> _Facts:
        if isinstance(node, Text):
            return _Facts(frozenset([self.normalized(node.data)]), None, [])
        if isinstance(node, OneOf) and 0 < len(node.members) <= 2 * _LARGEST_CLASS >= 2 * sets.size(
            node.members
        ):
            codes = [code for start, end in sets.ranges(node.members) for code in range(start, end)]
            strings = (
                self.normalized(chr(code).encode() if node.unicode else bytes([code])) for code in codes
            )
            return _Facts(frozenset(strings), None, [])
        if isinstance(node, OneOf | Backreference):
            return _Facts(_EMPTY, _EMPTY, [])
        if isinstance(node, Assertion) and self.edges and node.name != "B":
            return _Facts(frozenset(["\n"]), None, [])
        parts = [*map(self.facts, node.parts)]
        if isinstance(node, LookAround):
            return _Facts(_EMPTY, None, parts[0].clauses() if self.in_record and "=" in node.opening else [])
        if isinstance(node, Choice):
            return self.either(parts)
        if isinstance(node, Repeat):
            return self.repeated(parts[0], node.least, node.most)
        return parts[0] if len(parts) == 1 else self.concatenated(parts)

    def either(self, branches: list[_Facts]) -> _Facts:
        left = frozenset().union(*(branch.left for branch in branches))
        exact = all(branch.exact for branch in branches)
        if exact and not any(branch.inner for branch in branches):
            return _Facts(left, None, [])
        right = frozenset().union(*(branch.right for branch in branches))
        clauses = [branch.clauses() for branch in branches]
        if len(branches) > self.most:
            left = right = _EMPTY
        return _Facts(left, right, [clauses] if all(clauses) else [])

    def repeated(self, body: _Facts, least: int, most: int | None) -> _Facts:
        if least == 0:
            optional = most == 1 and body.exact
            return _Facts(body.left | _EMPTY, None, []) if optional else _Facts(_EMPTY, _EMPTY, [])
        if body.left is body.right is _EMPTY and not body.exact:
            return body
        bare = _Facts(body.left, None if body.exact else body.right, [])
        row = self.concatenated([body] + [bare] * (min(least, _MAX_COPIES) - 1))
        return row if least == most and least <= _MAX_COPIES else _Facts(row.left, row.right, row.inner)

    def concatenated(self, parts: list[_Facts]) -> _Facts:
        run = _EMPTY  # the match so far ends with one of these
        closed: list[frozenset[str]] = []
        inner: list[Clause] = []
        for part in parts:
            inner += part.inner
            if len(run) * len(part.left) > max(self.most, len(run), len(part.left)):
                closed.append(run)
                run = _suffixes(run, self.most // len(part.left) // 2)
            if part.left is not _EMPTY:
                run = (
                    part.left
                    if run is _EMPTY
                    else frozenset([head + tail for head in run for tail in part.left])
                )
            if not part.exact:
                closed.append(run)
                run = part.right
        if not closed:
            return _Facts(run, None, inner)
        return _Facts(closed[0], run, [*inner, *dict.fromkeys(closed[1:])])


def _suffixes(strings: frozenset[str], most: int) -> frozenset[str]:
    """The strings' suffixes, cut to the longest length that leaves at most `most` different ones."""
    for length in (6, 4, 3, 2, 1):
        if len(tails := frozenset([string[-length:] for string in strings])) <= most:
            return tails
    return _EMPTY


def required_clauses(tree: Node, lower: bool, in_record: bool, edges: bool = False) -> "list[Clause]":
    """The clauses that every matching record meets.

    With `lower` they speak of the record in lower case, and a caseless k or s may stand for U+212A or U+017F.
    Without it, the tree must have no caseless text.
    """
    return _facts(tree, lower, in_record, edges).clauses()


def _facts(tree: Node, lower: bool, in_record: bool, edges: bool = False) -> _Facts:
    most = max(4, min(32, 4000 // len(tree.walk())))
    return _Finder(lower, in_record, most, edges).facts(tree)


def has_wide_letters(tree: Node) -> bool:
    """Whether a k or an s in the tree may match U+212A or U+017F."""
    return any(isinstance(node, Text) and node.caseless and node.unicode for node in tree.walk())


def _cost(strings: "Iterable[str]", frequencies: bytes) -> float:
    """Estimates the share of positions at which a string is found, plus the cost of searching for many."""
    total, count = 0.0, 0
    for string in strings:
        share = 1.0
        # Letters come together far more often than by chance.
        for frequency in sorted(string.encode(errors="surrogateescape").translate(frequencies))[:8]:
            share *= frequency / (1000 if share == 1 else 250)
        total += share
        count += 1
    return total + (count * 1e-5 if count <= MAX_SIMD_LITERALS else _BREAK_EVEN / 2)


def _rarest(clauses: "list[Clause]", frequencies: bytes) -> frozenset[str]:
    """The cheapest set of strings of which a record that meets the clauses holds one."""
    options = [
        clause
        if isinstance(clause, frozenset)
        else frozenset().union(*[_rarest(part, frequencies) for part in clause])
        for clause in clauses
    ]
    return options[0] if len(options) == 1 else min(options, key=lambda strings: _cost(strings, frequencies))


def choose_prefilter(tree: Node, in_record: bool, frequencies: bytes) -> "tuple[Literals, int] | None":
    """The strings that best pick out the text worth matching; None if none are rare enough.

    With them comes the most bytes that a match may hold before one of them, or -1 for any number.
    """
    caseless = any(isinstance(node, Text) and node.caseless for node in tree.walk())
    facts = _facts(tree, caseless, in_record)
    if not (clauses := facts.clauses()):
        return None
    best = _rarest(clauses, frequencies)
    if _cost(best, frequencies) > _BREAK_EVEN:
        return None
    longest = 0 if best == facts.left else tree.lengths()[1]
    wide = caseless and has_wide_letters(tree)
    if wide:
        if any("\udc80" <= character <= "\udcff" for character in set("".join(best))):
            return None  # part of a character could be part of a wide letter, which the search reads whole
        best = frozenset(string.replace("\u212a", "k").replace("\u017f", "s") for string in best)
    strings = [string.encode(errors="surrogateescape") for string in best]
    return (strings, caseless, wide), -1 if longest is None else 4 * longest
