"""Works a pattern's requirement through an index that can be asked about literals alone."""

from dejafind._native import difference, union

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.match.pattern import Pattern, Requirement

# Each literal costs about 0.4 ms on 80,000 files, and thousands of alternatives pass most files anyway.
_MOST_LITERALS = 5000


def requirement_of(patterns: "Sequence[Pattern]", *, edges: bool) -> "Requirement":
    """What a text holds if all the patterns match in it. Pattern.requirement explains `edges`."""
    needed = [pattern.requirement(edges=edges) for pattern in patterns]
    return "and", [requirement for requirement in needed if requirement]


class Narrowing:
    """One look-up. A set of pieces has a bit for each.

    `ask` gives those of some pieces that may hold one of some literals. With `by_file` a literal may span
    lines, each of which may be in another piece.
    """

    def __init__(self, ask: "Callable[[bytes, tuple[bytes, ...]], bytes]", *, by_file: bool) -> None:
        self._ask = ask
        self._by_file = by_file
        self._literals_left = _MOST_LITERALS

    def narrow(self, pieces: bytes, requirement: "Requirement") -> bytes:
        """Those of the pieces whose grams may meet the requirement."""
        none = bytes(len(pieces))
        if self._literals_left <= 0 or pieces == none:
            return pieces
        operator, parts = ("or", [requirement]) if isinstance(requirement, bytes) else requirement
        if operator == "and":
            for part in parts:
                pieces = self.narrow(pieces, part)
            return pieces
        if self._by_file:
            parts = [*map(_line_by_line, parts)]
        literals = tuple([part for part in parts if isinstance(part, bytes)])
        self._literals_left -= len(literals)
        if self._literals_left < 0:
            return pieces
        passed = self._ask(pieces, literals) if literals else none
        # Each further alternative is asked only about the pieces that none before it has passed.
        for part in parts:
            if not isinstance(part, bytes):
                passed = union(passed, self.narrow(difference(pieces, passed), part))
        return passed


def _line_by_line(requirement: "Requirement") -> "Requirement":
    """The same, with a string that spans lines cut at their ends."""
    if isinstance(requirement, bytes) and b"\n" in requirement[1:-1]:
        first, *others, last = requirement.split(b"\n")
        return "and", [first + b"\n", *[b"\n" + line + b"\n" for line in others], b"\n" + last]
    return requirement
