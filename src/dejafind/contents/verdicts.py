"""What the index and past searches say of each indexed file, for one search's patterns."""

from dejafind import _native
from dejafind.contents import queries
from dejafind.contents.segments import HAS_GRAMS, IS_BINARY, IS_LONG, IS_PLAIN, as_bytes, kind_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.contents.segments import ContentIndex
    from dejafind.match.pattern import Pattern, Requirement
    from dejafind.query.inputs import LineRange

# PROBE: a long file, of which a few pieces may be enough. UNKNOWN: a file that is not in the index.
SKIP, READ, PROBE, UNKNOWN = range(4)

# Each literal costs up to 0.2 ms on 80,000 files, and thousands of alternatives pass most files anyway.
_MOST_LITERALS = 5000


class FileVerdicts:
    """`verdicts` has one for each file in the index, and then UNKNOWN."""

    def __init__(
        self, index: "ContentIndex", patterns: "Sequence[Pattern]", skips_binary: bool, exact: bool
    ) -> None:
        self._kernel = index.kernel
        self._literals_left = _MOST_LITERALS
        everything = b"\1" * index.pieces
        requirements = [pattern.requirement() if index.files else None for pattern in patterns]
        candidates = [self._narrow(everything, requirement) for requirement in requirements]
        self.candidates = candidates[0]  # a 1 for each piece in which the first pattern may match

        # Few files pass, so they are kept as a list of numbers.
        passed = _native.positions(self._kernel.weigh(candidates[0], 1 << 30))
        for pieces in candidates[1:]:
            passed = _native.compress(
                passed, _native.gather(self._kernel.weigh(pieces, 1 << 30), passed, 1), 4
            )

        def verdict(kind: int, has_passed: bool) -> int:
            # The bits that a file needs for the grams to rule it out, and to be probed.
            judged, probed = HAS_GRAMS | IS_PLAIN * exact, HAS_GRAMS | IS_PLAIN | IS_LONG
            if (kind & IS_BINARY and skips_binary and not exact) or (
                kind & judged == judged and not has_passed
            ):
                return SKIP
            return PROBE if kind & probed == probed and requirements[0] else READ

        if_not = kind_table(lambda kind: verdict(kind, False))
        if_passed = kind_table(lambda kind: verdict(kind, True))
        self.verdicts = bytearray(index.kinds.translate(if_not) + bytes([UNKNOWN]))
        _native.scatter(self.verdicts, passed, _native.gather(index.kinds, passed, 1).translate(if_passed), 1)
        self.skipped = self.verdicts.count(SKIP)
        self.ranges: dict[int, list[LineRange]] = {}  # of the files in which probing found a match

        self.no_match: bytearray | None = None  # a 1 for each file in which a search found nothing
        if (past := queries.recall(index, patterns[0].key)) is not None:
            self.rule_out(_native.positions(as_bytes(past, index.files)))

    def rule_out(self, numbers: bytes) -> None:
        """Skip these files from now on: a search of them found no match."""
        count = len(numbers) // 4
        self.no_match = self.no_match or bytearray(len(self.verdicts) - 1)
        _native.scatter(self.no_match, numbers, b"\1" * count, 1)
        _native.scatter(self.verdicts, numbers, bytes([SKIP]) * count, 1)
        self.skipped = self.verdicts.count(SKIP) if count else self.skipped

    def _narrow(self, candidates: bytes, requirement: "Requirement | None") -> bytes:
        """Those of the candidate pieces whose grams may meet the requirement."""
        if requirement is None or self._literals_left <= 0 or 1 not in candidates:
            return candidates
        if isinstance(requirement, bytes):
            self._literals_left -= 1
            return self._kernel.narrow(candidates, requirement) if len(requirement) > 2 else candidates
        operator, parts = requirement
        if operator == "and":
            for part in parts:
                candidates = self._narrow(candidates, part)
            return candidates
        # Each alternative is asked only about the pieces that none before it has passed.
        left, passed = bytearray(candidates), bytearray(len(candidates))
        for part in parts:
            places = _native.positions(self._narrow(bytes(left), part))
            _native.scatter(left, places, bytes(len(places) // 4), 1)
            _native.scatter(passed, places, b"\1" * (len(places) // 4), 1)
        return bytes(passed)
