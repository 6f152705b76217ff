"""What the grams and past searches say of each indexed piece, for one search's patterns.

A set of pieces has a bit for each: see native/index/lookup.h.
"""

from dejafind import _native
from dejafind._native import difference, intersection
from dejafind.contents import queries
from dejafind.contents.narrowing import Narrowing, requirement_of
from dejafind.contents.segments import as_bytes
from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.contents.segments import ContentIndex
    from dejafind.match.pattern import Pattern, Requirement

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
                self._requirement = requirement_of(self._patterns, edges=True)
            passed = Narrowing(self._ask, by_file=self._by_file).narrow(asked, self._requirement)
            self._learn(difference(asked, passed), asked, False)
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

    def _ask(self, pieces: bytes, literals: tuple[bytes, ...]) -> bytes:
        passed = self._kernel.narrow(pieces, literals)
        return self._kernel.pieces_of(self._kernel.files_of(passed)) if self._by_file else passed
