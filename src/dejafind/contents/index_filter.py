"""Takes out of each batch the files in which a search is known to find nothing."""

import os

from dejafind import _native
from dejafind.contents import queries
from dejafind.contents.segments import IS_PLAIN, ContentIndex, as_bytes, as_set
from dejafind.contents.verdicts import PROBE, READ, SKIP, UNKNOWN, FileVerdicts
from dejafind.query import NO_MATCH, STAMP_SIZE, Batch, LineRange

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.match.pattern import Pattern
    from dejafind.pool import Transaction
    from dejafind.store.manifest import Manifest

_PLAIN = bytes([bool(kind & IS_PLAIN) for kind in range(32)]) * 8

# Opening a file costs about as much as reading this much of it.
FILE_COST = 8 << 10
# Saving a query takes two disk flushes, which is as long as reading this much.
WORTH_SAVING = 32 << 20
# A stat costs a fifth of a read, so a sieve that passes more than this share of the files loses.
_MOST_PASSED = 0.8
_MOST_JUDGEMENTS = 32  # each takes 3 bytes a file


def cost_of(stamps: bytes) -> int:
    """The work of reading some files, in bytes."""
    return _native.total_size(stamps) + len(stamps) // STAMP_SIZE * FILE_COST


def _only(value: int) -> bytes:
    return bytes(value) + b"\1" + bytes(255 - value)


class IndexFilter:
    def __init__(
        self, contents: ContentIndex, patterns: "Sequence[Pattern]", skips_binary: bool, exact: bool
    ) -> None:
        """With `exact`, only files whose every byte would be searched are ruled out."""
        self.store = contents.store
        self.contents = contents
        self._pattern = patterns[0]
        self._is_exact = exact
        self.checked = self.ruled_out = self.ruled_out_bytes = self.by_pieces = self.unknown = 0
        self.unknown_cost = 0
        self._new_misses: list[bytes] = []  # the numbers of files that had no match
        self._learned_cost = 0

        key = skips_binary, exact, *[pattern.key for pattern in patterns]
        known = contents.recent_verdicts.pop(key, None)
        self._file_verdicts = contents.recent_verdicts[key] = known or FileVerdicts(
            contents, patterns, skips_binary, exact
        )
        if len(contents.recent_verdicts) > _MOST_JUDGEMENTS:
            del contents.recent_verdicts[next(iter(contents.recent_verdicts))]
        file_verdicts = self._file_verdicts
        self.recalled = file_verdicts.no_match is not None
        rules_out_enough = contents.files - file_verdicts.skipped < _MOST_PASSED * contents.files
        # Where the grams say little of a regex, this search can teach the next one.
        self._teaches = contents.files > 0 and not (
            rules_out_enough or self.recalled or self._pattern.is_text
        )
        self.is_worth_using = rules_out_enough or self._teaches

    def plan(self, batch: Batch, numbers: bytes, table: _native.Paths | None = None) -> Batch:
        """`numbers` are the files' numbers in the index, and `table` holds their paths."""
        verdicts = _native.gather(bytes(self._file_verdicts.verdicts), numbers, 1)
        if UNKNOWN in verdicts:
            self.unknown += verdicts.count(UNKNOWN)
            unknown = verdicts.translate(_only(UNKNOWN))
            self.unknown_cost += cost_of(_native.compress(batch.stamps, unknown, STAMP_SIZE))
        kept, numbers = _subset(batch, numbers, verdicts, table)
        if PROBE in verdicts:
            kept, numbers = self._probe(kept, numbers)
        self.checked += batch.count
        self.ruled_out += batch.count - kept.count
        if self._is_exact:
            self.ruled_out_bytes += _native.total_size(batch.stamps) - _native.total_size(kept.stamps)
        stamps = kept.stamps
        kept.learn = lambda outcomes: self._learn(stamps, numbers, outcomes)
        return kept

    def _probe(self, batch: Batch, numbers: bytes) -> tuple[Batch, bytes]:
        """Where only a few pieces of a long file may match, look at those before anyone reads it all."""
        file_verdicts, excerpts, at = self._file_verdicts, {}, -1
        verdicts = bytearray(_native.gather(bytes(file_verdicts.verdicts), numbers, 1))
        paths = _native.compress(batch.paths, bytes(verdicts.translate(_only(PROBE))), 0).split(b"\0")
        for path in paths[:-1]:
            at = verdicts.index(PROBE, at + 1)
            number = memoryview(numbers).cast("I")[at]
            if number not in file_verdicts.excerpts:
                stamp = batch.stamps[at * STAMP_SIZE : (at + 1) * STAMP_SIZE]
                left = self._from_first_match(
                    path, stamp, self.contents.excerpts(number, file_verdicts.alive)
                )
                if left is None or len(left) == 1:
                    verdicts[at] = file_verdicts.verdicts[number] = READ if left is None else SKIP
                    self.by_pieces += left is not None
                    continue
                file_verdicts.excerpts[number] = left
            excerpts[path] = file_verdicts.excerpts[number]
        if SKIP in verdicts:
            batch, numbers = _subset(batch, numbers, bytes(verdicts))
        batch.excerpts = excerpts
        return batch, numbers

    def _from_first_match(
        self, path: bytes, stamp: bytes, excerpts: list[LineRange]
    ) -> list[LineRange] | None:
        """Drops the excerpts before it, but never the empty last. None if the file is better read whole."""
        if 4 * sum([end - start for start, end, _ in excerpts]) >= excerpts[-1][0]:
            return None
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            try:
                texts = (os.pread(descriptor, end - start, start) for start, end, _ in excerpts[:-1])
                first = next((at for at, text in enumerate(texts) if self._pattern.matcher.records(text)), -1)
                return excerpts[first:] if _native.stamp_at(descriptor, b"") == stamp else None
            finally:
                os.close(descriptor)
        except (OSError, ValueError):  # the search proper will meet it too, and report it
            return None

    def _learn(self, stamps: bytes, numbers: bytes, outcomes: bytes) -> None:
        known = as_set(_native.gather(self.contents.kinds, numbers, 1).translate(_PLAIN))
        no_match = as_bytes(as_set(outcomes.translate(_only(NO_MATCH))) & known, len(outcomes))
        self._new_misses.append(_native.compress(numbers, no_match, 4))
        # Even that nothing can be ruled out is worth saving: the next such search will not stat in vain.
        self._learned_cost += cost_of(
            stamps if self._teaches else _native.compress(stamps, no_match, STAMP_SIZE)
        )

    def has_learned(self, times: int = 1) -> bool:
        return self._learned_cost >= times * WORTH_SAVING

    def apply_misses(self) -> None:
        """Rule out, for as long as these contents are open, the files that had no match."""
        for numbers in self._new_misses:
            self._file_verdicts.rule_out(numbers)
        self._new_misses = []

    def take_learned(self) -> "Callable[[Transaction, Manifest], None]":
        """The change to the pool that remembers which files had no match."""
        self.apply_misses()
        self._learned_cost = 0
        return queries.remembering(
            self.contents, self._pattern.key, as_set(self._file_verdicts.no_match or b"")
        )


def _subset(
    batch: Batch, numbers: bytes, mask: bytes, table: _native.Paths | None = None
) -> tuple[Batch, bytes]:
    places = _native.positions(mask)
    paths = table.pick(places) if table else _native.compress(batch.paths, mask, 0)
    kinds, stamps = _native.gather(batch.kinds, places, 1), _native.gather(batch.stamps, places, STAMP_SIZE)
    return Batch(paths, len(kinds), kinds, stamps), _native.gather(numbers, places, 4)
