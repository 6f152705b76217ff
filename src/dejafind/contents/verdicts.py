"""What the grams and past searches say of each indexed piece, for one search's patterns.

A set of pieces has a bit for each: see native/index/lookup.h.
"""

from dejafind import _native
from dejafind._native import difference, intersection, union
from dejafind.contents import queries
from dejafind.contents.segments import as_bytes
from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.contents.segments import ContentIndex
    from dejafind.match.pattern import Pattern, Requirement

# Each literal costs about 0.4 ms on 80,000 files, and thousands of alternatives pass most files anyway.
_MOST_LITERALS = 5000
_MOST_RECENT = 64  # each takes 2 bits a piece


class PieceVerdicts(Record):
    """What is known of the pieces of one index. Threads share it."""

    candidates: bytes  # those that may hold a match
    unasked: bytes  # those of them whose grams have not been looked at
    has_misses: bool  # an earlier search has taken out the files in which it found nothing


class Candidates:
    """Finds the pieces in which all of some patterns may match, and leaves them for later searches.

    With `by_file` a match may span lines, or the patterns may match in different ones. A file's pieces then
    pass or fail together.
    """

    def __init__(self, index: "ContentIndex", patterns: "Sequence[Pattern]", by_file: bool) -> None:
        self._index = index
        self._kernel = index.kernel
        self._patterns = patterns
        self._by_file = by_file
        self._key = by_file, *[pattern.key for pattern in patterns]
        self._requirement: Requirement | None = None
        self._literals_left = 0
        self.known: PieceVerdicts = index.recent_verdicts.get(self._key) or self._from_past_query()

    def _from_past_query(self) -> PieceVerdicts:
        index, pieces = self._index, self._index.all_pieces
        if (past := queries.recall(index, self._patterns[0].key)) is not None:
            pieces = difference(
                pieces, self._kernel.pieces_of(_native.positions(as_bytes(past, index.files)))
            )
        return PieceVerdicts(candidates=pieces, unasked=pieces, has_misses=past is not None)

    def among(self, pieces: bytes) -> bytes:
        """The candidates in a set of whole files' pieces. Only their grams are looked at."""
        asked = intersection(pieces, self.known.unasked)
        if asked != self._index.no_pieces:
            if self._requirement is None:
                needed = [pattern.requirement(edges=True) for pattern in self._patterns]
                self._requirement = "and", [requirement for requirement in needed if requirement]
            self._literals_left = _MOST_LITERALS
            self._learn(difference(asked, self._narrow(asked, self._requirement)), asked, False)
        return intersection(pieces, self.known.candidates)

    def rule_out(self, numbers: bytes) -> None:
        """Take out these files, in which a search found no match."""
        pieces = self._kernel.pieces_of(numbers)
        self._learn(pieces, pieces, True)

    def _learn(self, failed: bytes, asked: bytes, are_misses: bool) -> None:
        recent = self._index.recent_verdicts
        with self._index.lock:
            known = recent.pop(self._key, self.known)  # another thread may have learned more
            recent[self._key] = self.known = PieceVerdicts(
                candidates=difference(known.candidates, failed),
                unasked=difference(known.unasked, asked),
                has_misses=known.has_misses or are_misses,
            )
            if len(recent) > _MOST_RECENT:
                del recent[next(iter(recent))]

    def _narrow(self, pieces: bytes, requirement: "Requirement") -> bytes:
        """Those of the pieces whose grams may meet the requirement."""
        if self._literals_left <= 0 or pieces == self._index.no_pieces:
            return pieces
        operator, parts = ("or", [requirement]) if isinstance(requirement, bytes) else requirement
        if operator == "and":
            for part in parts:
                pieces = self._narrow(pieces, part)
            return pieces
        if self._by_file:
            parts = [*map(_line_by_line, parts)]
        literals = tuple([part for part in parts if isinstance(part, bytes)])
        self._literals_left -= len(literals)
        if self._literals_left < 0:
            return pieces
        passed = self._kernel.narrow(pieces, literals) if literals else self._index.no_pieces
        if self._by_file:
            passed = self._kernel.pieces_of(self._kernel.files_of(passed))
        # Each further alternative is asked only about the pieces that none before it has passed.
        for part in parts:
            if not isinstance(part, bytes):
                passed = union(passed, self._narrow(difference(pieces, passed), part))
        return passed


def _line_by_line(requirement: "Requirement") -> "Requirement":
    """The same, with a string that spans lines cut at their ends, since each may be in another piece."""
    if isinstance(requirement, bytes) and b"\n" in requirement[1:-1]:
        first, *others, last = requirement.split(b"\n")
        return "and", [first + b"\n", *[b"\n" + line + b"\n" for line in others], b"\n" + last]
    return requirement
