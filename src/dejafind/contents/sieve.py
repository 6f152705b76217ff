"""Takes out of each batch the files in which a search is known to find nothing."""

import os

from dejafind import _native
from dejafind.contents import queries
from dejafind.contents.segments import HAS_GRAMS, IS_BINARY, IS_LONG, IS_PLAIN, Contents, as_bytes, as_set
from dejafind.query import NO_MATCH, STAMP_SIZE, Entries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.match.pattern import Pattern, Requirement
    from dejafind.pool import Transaction
    from dejafind.store.manifest import Manifest

_SKIP, _READ, _PROBE, _UNKNOWN = range(4)
_NONZERO = b"\0" + b"\1" * 255
_PLAIN = bytes([bool(kind & IS_PLAIN) for kind in range(32)]) * 8

# Opening a file costs about as much as reading this much of it.
_FILE_COST = 8 << 10
# Saving a query takes two disk flushes, which is as long as reading this much.
WORTH_SAVING = 32 << 20
# A stat costs a fifth of a read, so a sieve that passes more than this share of the files loses.
_MOST_PASSED = 0.8
# Each literal costs up to 0.2 ms on 80,000 files, and thousands of alternatives pass most files anyway.
_MOST_LITERALS = 5000


def cost_of(stamps: bytes) -> int:
    """The work of reading some files, in bytes."""
    return _native.total_size(stamps) + len(stamps) // STAMP_SIZE * _FILE_COST


def _only(value: int) -> bytes:
    return bytes(value) + b"\1" + bytes(255 - value)


class Sieve:
    def __init__(
        self, contents: Contents, patterns: "Sequence[Pattern]", skips_binary: bool, exact: bool
    ) -> None:
        """With `exact`, only files whose every byte would be searched are ruled out."""
        self.store = contents.store
        self.contents = contents
        self._pattern = patterns[0]
        self._is_exact = exact
        self._literals_left = _MOST_LITERALS
        self.checked = self.ruled_out = self.ruled_out_bytes = self.by_pieces = self.unknown = 0
        self.unknown_cost = 0

        everything = b"\1" * contents.pieces
        requirements = [pattern.requirement() if contents.files else None for pattern in patterns]
        alive = [self._narrow(everything, requirement) for requirement in requirements]
        self._alive = alive[0]
        judged = contents.having(HAS_GRAMS | IS_PLAIN * exact)
        out = contents.having(IS_BINARY) if skips_binary and not exact else 0
        for pieces in alive:
            out |= judged & ~as_set(contents.index.weigh(pieces, 1 << 30).translate(_NONZERO))
        past = queries.recall(contents, self._pattern.key)
        self.recalled = past is not None
        self._barren = past or 0
        self._lessons: list[bytes] = []  # the numbers of files that had no match
        self._learned_cost = 0

        passed = as_set(b"\1" * contents.files) & ~(out | self._barren)
        probed = passed & contents.having(HAS_GRAMS | IS_PLAIN | IS_LONG) if requirements[0] else 0
        self._verdicts = as_bytes(passed + probed, contents.files) + bytes([_UNKNOWN])
        rules_out_enough = passed.bit_count() < _MOST_PASSED * contents.files
        # Where the grams say little of a regex, this search can teach the next one.
        self._teaches = (
            not (rules_out_enough or self.recalled or self._pattern.is_text) and contents.files > 0
        )
        self.pays = rules_out_enough or self._teaches

    def _narrow(self, alive: bytes, requirement: "Requirement | None") -> bytes:
        if requirement is None or self._literals_left <= 0 or 1 not in alive:
            return alive
        if isinstance(requirement, bytes):
            self._literals_left -= 1
            return self.contents.index.narrow(alive, requirement) if len(requirement) > 2 else alive
        operator, parts = requirement
        if operator == "and":
            for part in parts:
                alive = self._narrow(alive, part)
            return alive
        # Each alternative is asked only about the pieces that none before it has passed.
        left = alive
        for part in parts:
            if 1 in (passed := self._narrow(left, part)):
                left = as_bytes(as_set(left) ^ as_set(passed), len(alive))
        return as_bytes(as_set(alive) ^ as_set(left), len(alive))

    def sift(self, batch: Entries, numbers: bytes, table: _native.Paths | None = None) -> Entries:
        """`numbers` is what the index's `number` gives for the batch's stamps, and `table` holds its paths."""
        verdicts = bytearray(_native.gather(self._verdicts, numbers, 1))
        if _UNKNOWN in verdicts:
            self.unknown += verdicts.count(_UNKNOWN)
            unknown = bytes(verdicts.translate(_only(_UNKNOWN)))
            self.unknown_cost += cost_of(_native.compress(batch.stamps, unknown, STAMP_SIZE))
        kept, numbers = _subset(batch, numbers, bytes(verdicts), table)
        if _PROBE in verdicts:
            verdicts = verdicts.replace(bytes([_SKIP]), b"")
            self._probe(kept, memoryview(numbers).cast("I"), verdicts)
            kept, numbers = _subset(kept, numbers, bytes(verdicts))
        self.checked += batch.count
        self.ruled_out += batch.count - kept.count
        if self._is_exact:
            self.ruled_out_bytes += _native.total_size(batch.stamps) - _native.total_size(kept.stamps)
        stamps = kept.stamps
        kept.learn = lambda outcomes: self._learn(stamps, numbers, outcomes)
        return kept

    def _probe(self, batch: Entries, numbers: memoryview, verdicts: bytearray) -> None:
        """Where only a few pieces of a long file may match, look at those before anyone reads it all."""
        paths = _native.compress(batch.paths, bytes(verdicts.translate(_only(_PROBE))), 0).split(b"\0")
        at = -1
        for path in paths[:-1]:
            at = verdicts.index(_PROBE, at + 1)
            ranges, size = self.contents.ranges(numbers[at], self._alive)
            stamp = batch.stamps[at * STAMP_SIZE : (at + 1) * STAMP_SIZE]
            if 4 * sum(end - start for start, end in ranges) < size and self._lacks_match(
                path, stamp, ranges
            ):
                verdicts[at] = _SKIP
                self.by_pieces += 1

    def _lacks_match(self, path: bytes, stamp: bytes, ranges: list[tuple[int, int]]) -> bool:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            try:
                pieces = (os.pread(descriptor, end - start, start) for start, end in ranges)
                found = any(map(self._pattern.matcher.records, pieces))
                return not found and _native.stamp_at(descriptor, b"") == stamp
            finally:
                os.close(descriptor)
        except (OSError, ValueError):  # the search proper will meet it too, and report it
            return False

    def _learn(self, stamps: bytes, numbers: bytes, outcomes: bytes) -> None:
        known = as_set(_native.gather(self.contents.kinds, numbers, 1).translate(_PLAIN))
        barren = as_bytes(as_set(outcomes.translate(_only(NO_MATCH))) & known, len(outcomes))
        self._lessons.append(_native.compress(numbers, barren, 4))
        # Even that nothing can be ruled out is worth saving: the next such search will not stat in vain.
        self._learned_cost += cost_of(
            stamps if self._teaches else _native.compress(stamps, barren, STAMP_SIZE)
        )

    def has_learned(self) -> bool:
        return self._learned_cost >= WORTH_SAVING

    def take_learned(self) -> "Callable[[Transaction, Manifest], None]":
        """The change to the pool that remembers which files had no match."""
        found = bytearray(self.contents.files)
        for numbers in self._lessons:
            _native.scatter(found, numbers, b"\1" * (len(numbers) // 4), 1)
        self._lessons, self._learned_cost = [], 0
        self._barren |= as_set(found)
        return queries.remembering(self.contents, self._pattern.key, self._barren)


def _subset(
    batch: Entries, numbers: bytes, mask: bytes, table: _native.Paths | None = None
) -> tuple[Entries, bytes]:
    places = _native.positions(mask)
    paths = table.pick(places) if table else _native.compress(batch.paths, mask, 0)
    kinds, stamps = _native.gather(batch.kinds, places, 1), _native.gather(batch.stamps, places, STAMP_SIZE)
    return Entries(paths, len(kinds), kinds, stamps), _native.gather(numbers, places, 4)
