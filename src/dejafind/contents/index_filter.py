"""Takes out of each batch the files in which a search is known to find nothing."""

from dejafind import _native
from dejafind.contents import queries
from dejafind.contents.segments import IS_PLAIN, ContentIndex, as_bytes, as_set, kind_table
from dejafind.contents.verdicts import PROBE, READ, SKIP, UNKNOWN, FileVerdicts
from dejafind.query.inputs import ReadPlan
from dejafind.query.record import Record
from dejafind.query.stamps import STAMP_SIZE, cost_of, stamp_number
from dejafind.query.statistics import FilterStats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from dejafind.context import Context
    from dejafind.match.pattern import Pattern
    from dejafind.pool import Transaction
    from dejafind.query.inputs import Batch, LineRange
    from dejafind.store.manifest import Manifest

    class ContentFilter(Protocol):
        """Decides which files of a walk need reading, and learns from what the reading finds."""

        def plan(self, batch: Batch) -> ReadPlan:
            """The files of a batch with stamps that must be read, whole or in ranges."""

        def record(self, plan: ReadPlan, outcomes: bytes) -> None:
            """Take in how the search of each planned file ended, as scan/grep_file.py reports it."""


# Saving a query takes two disk flushes, which is as long as reading this much.
WORTH_SAVING = 32 << 20
# A stat costs a fifth of a read, so a filter that passes more than this share of the files loses.
_MOST_PASSED = 0.8
_MOST_RECENT_VERDICTS = 32  # each takes 3 bytes a file


class ContentQuery(Record):
    """Says that a file matters only if each of the patterns matches in one of its lines."""

    patterns: "tuple[Pattern, ...]"
    skips_binary: bool  # a file with an early NUL gives no output
    exact_totals: bool  # rule out only files whose every byte would be searched, and count those bytes
    lines_suffice: bool  # no line matters but those that the first pattern matches


class IndexFilter:
    """A ContentFilter that asks the grams and the past queries of one pool."""

    def __init__(self, index: ContentIndex, query: ContentQuery, ctx: "Context") -> None:
        self.index = index
        self._query = query
        self._cwd = ctx.cwd
        self.unknown_cost = 0  # of reading the files that the index does not have
        self._new_misses: list[bytes] = []  # the numbers of files that had no match
        self._learned_cost = 0
        self._files = files = _verdicts_for(index, query)
        self._stats = FilterStats()
        self._stats.used_past_query = files.no_match is not None
        ctx.stats.filters.append(self._stats)
        rules_out_enough = index.files - files.skipped < _MOST_PASSED * index.files
        # The grams say little of some regexes. This search then runs through the filter for the next one's
        # sake, so that its misses can be saved.
        self._is_for_next_search = index.files > 0 and not (
            rules_out_enough or self._stats.used_past_query or query.patterns[0].is_text
        )
        self.is_worth_using = rules_out_enough or self._is_for_next_search

    def plan(self, batch: "Batch") -> ReadPlan:
        """See ContentFilter."""
        stats, numbers = self._stats, self.index.numbers_of(batch)
        verdicts = _native.gather(bytes(self._files.verdicts), numbers, 1)
        if UNKNOWN in verdicts:
            stats.unknown += verdicts.count(UNKNOWN)
            unknown = _mask_of(UNKNOWN, verdicts)
            self.unknown_cost += cost_of(_native.compress(batch.stamps, unknown, STAMP_SIZE))
        kept, ranges = batch.subset(verdicts), dict[bytes, "list[LineRange]"]()
        if PROBE in verdicts:
            kept = self._probed(kept, _native.gather(numbers, _native.positions(verdicts), 4), ranges)
        stats.checked += batch.count
        stats.ruled_out += batch.count - kept.count
        if self._query.exact_totals:
            stats.ruled_out_bytes += _native.total_size(batch.stamps) - _native.total_size(kept.stamps)
        return ReadPlan(kept, ranges if self._query.lines_suffice else {})

    def _probed(self, batch: "Batch", numbers: bytes, ranges: "dict[bytes, list[LineRange]]") -> "Batch":
        """Drop the long files whose few candidate pieces hold no match, and put the others' in `ranges`."""
        from dejafind.contents.probing import from_first_match

        files, matcher, at = self._files, self._query.patterns[0].matcher, -1
        verdicts = bytearray(_native.gather(bytes(files.verdicts), numbers, 1))
        for path in _native.compress(batch.paths, _mask_of(PROBE, verdicts), 0).split(b"\0")[:-1]:
            at = verdicts.index(PROBE, at + 1)
            number = memoryview(numbers).cast("I")[at]
            if number not in files.ranges:
                candidates = self.index.ranges(number, files.candidates)
                left = from_first_match(self._cwd, path, stamp_number(batch.stamps, at), candidates, matcher)
                if left is None or len(left) == 1:
                    verdicts[at] = files.verdicts[number] = READ if left is None else SKIP
                    self._stats.by_probing += left is not None
                    continue
                files.ranges[number] = left
            ranges[path] = files.ranges[number]
        return batch.subset(bytes(verdicts)) if SKIP in verdicts else batch

    def record(self, plan: ReadPlan, outcomes: bytes) -> None:
        """See ContentFilter."""
        numbers = self.index.numbers_of(plan)
        plain = _native.gather(self.index.kinds, numbers, 1).translate(_IS_PLAIN)
        misses = as_bytes(as_set(_mask_of(_native.NO_MATCH, outcomes)) & as_set(plain), len(outcomes))
        self._new_misses.append(_native.compress(numbers, misses, 4))
        # Even that nothing can be ruled out is worth saving: the next such search will not stat in vain.
        self._learned_cost += cost_of(
            plan.stamps if self._is_for_next_search else _native.compress(plan.stamps, misses, STAMP_SIZE)
        )

    def is_worth_saving(self, factor: int = 1) -> bool:
        """Whether the new misses would spare a later search `factor` times what saving them costs."""
        return self._learned_cost >= factor * WORTH_SAVING

    def apply_misses(self) -> None:
        """Rule out the files that had no match, for as long as this index stays open."""
        for numbers in self._new_misses:
            self._files.rule_out(numbers)
        self._new_misses = []

    def take_misses(self) -> "Callable[[Transaction, Manifest], None]":
        """The change to the pool that remembers which files had no match."""
        self.apply_misses()
        self._learned_cost = 0
        key = self._query.patterns[0].key
        return queries.remembering(self.index, key, as_set(self._files.no_match or b""))


_IS_PLAIN = kind_table(lambda kind: bool(kind & IS_PLAIN))


def _mask_of(value: int, items: bytes | bytearray) -> bytes:
    """A 1 for each item that equals the value."""
    return bytes(items.translate(bytes(value) + b"\1" + bytes(255 - value)))


def _verdicts_for(index: ContentIndex, query: ContentQuery) -> FileVerdicts:
    """Reuse the verdicts of a recent search of the same open index, or work them out."""
    recent = index.recent_verdicts
    key = query.skips_binary, query.exact_totals, *[pattern.key for pattern in query.patterns]
    files: FileVerdicts = recent.pop(key, None) or FileVerdicts(
        index, query.patterns, query.skips_binary, query.exact_totals
    )
    recent[key] = files
    if len(recent) > _MOST_RECENT_VERDICTS:
        del recent[next(iter(recent))]
    return files
