"""Takes out of each batch the files, and the parts of files, in which a search is known to find nothing."""

from dejafind import _native
from dejafind.contents import queries
from dejafind.contents.segments import HAS_GRAMS, IS_BINARY, IS_PLAIN, ContentIndex, as_set, kind_table
from dejafind.contents.verdicts import Candidates
from dejafind.query.inputs import ExplicitPaths, NamedPlan, ReadPlan
from dejafind.query.record import Record
from dejafind.query.stamps import STAMP_SIZE, cost_of
from dejafind.query.statistics import FilterStats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from dejafind.context import Context
    from dejafind.match.pattern import Pattern
    from dejafind.pool import Transaction
    from dejafind.query.inputs import Batch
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

_SKIP, _READ, _UNKNOWN = range(3)  # what to do with a file; one that the index lacks is read too


class ContentQuery(Record):
    """Says that a file is worth reading only if each of the patterns matches in it."""

    patterns: "tuple[Pattern, ...]"
    by_file: bool  # they need not match in one line
    skips_binary: bool  # a file with an early NUL gives no output
    exact_totals: bool  # rule out only files whose every byte would be searched, and count those bytes
    reports_every_file: bool  # a file that is ruled out stays in the plan, with an empty range
    lines_suffice: bool  # no line need be read but those that may match

    # These concern logs alone.
    unpacks: bool = False  # an archive stands for its text
    detects_binary: bool = True  # a NUL anywhere in a file may change its output
    takes_excerpts: bool = False  # no line need be read but those that may match, and so many around them:
    before: int = 0
    after: int = 0
    output_file: tuple[int, int] = (0, 0)  # as in GrepQuery


class IndexFilter:
    """A ContentFilter that asks the grams and the past queries of one pool.

    Of a batch it reads only the count and the numbers, unless the totals must be exact. A model's batch is a
    whole tree, and takes longer to spell out than the search may.
    """

    def __init__(self, index: ContentIndex, query: ContentQuery, ctx: "Context") -> None:
        self.index = index
        self._query = query
        self.unknown_cost = 0  # of reading the files that the index does not have
        self._new_misses: list[bytes] = []  # the numbers of files that had no match
        self._learned_cost = 0
        self._is_for_next_search = False
        self._candidates = Candidates(index, query.patterns, query.by_file)
        self._whole_verdicts = b""
        self._stats = FilterStats()
        self._stats.used_past_query = self._candidates.known.has_misses
        ctx.stats.filters.append(self._stats)

    def is_worth_using(self, *, has_stamps: bool) -> bool:
        """Whether it would save time on all the indexed files. `has_stamps`: none of them needs a stat."""
        index = self.index
        self._whole_verdicts, passed = self._verdicts(index.all_pieces)
        if passed < _MOST_PASSED * index.files:
            return True
        if has_stamps and as_set(self._candidates.known.candidates).bit_count() < _MOST_PASSED * index.pieces:
            return True
        # The grams say little of some regexes. This search then runs through the filter for the next one's
        # sake, so that its misses can be saved.
        is_new_regex = not (self._stats.used_past_query or self._query.patterns[0].is_text)
        self._is_for_next_search = index.files > 0 and is_new_regex
        # Without the cost of the stats, it pays even to know which files are plain, and their line numbers.
        return self._is_for_next_search or has_stamps

    def _verdicts(self, pieces: bytes) -> tuple[bytes, int]:
        """A verdict for each indexed file and then _UNKNOWN, and about how many files are to be read.

        Only the verdicts for the files of `pieces` hold.
        """
        query = self._query
        only_plain = query.exact_totals or query.reports_every_file
        table = (
            _IF_NOT_PLAIN if only_plain else _IF_TEXT_WITHOUT_GRAMS if query.skips_binary else _IF_NO_GRAMS
        )
        verdicts, always_read = self.index.kinds_through(table, _UNKNOWN)
        passed = self.index.kernel.files_of(self._candidates.among(pieces))
        return _native.marked(verdicts, passed, _READ), always_read + len(passed) // 4

    def plan(self, batch: "Batch", archives: bytes = b"") -> ReadPlan:
        """See ContentFilter. `archives` has a 1 for each file whose own bytes are not what is searched."""
        index, query, stats = self.index, self._query, self._stats
        numbers = index.numbers_of(batch)
        if not self._whole_verdicts and 2 * batch.count > index.files:
            self._whole_verdicts, _ = self._verdicts(index.all_pieces)
        table = self._whole_verdicts or self._verdicts(index.kernel.pieces_of(numbers))[0]
        verdicts = _native.gather(table, numbers, 1)
        if archives:
            verdicts = _native.marked(verdicts, _native.positions(archives), _READ)
        kept = batch if query.reports_every_file else batch.subset(verdicts)
        stats.checked += batch.count
        stats.ruled_out += batch.count - kept.count
        stats.reported_unread += verdicts.count(_SKIP) if query.reports_every_file else 0
        if query.exact_totals:
            stats.ruled_out_bytes += _native.total_size(batch.stamps) - _native.total_size(kept.stamps)

        # The subset's stamps may be newer than the numbers, and ranges hold only for the stamps in the plan.
        numbers = index.kernel.number(kept.stamps)
        if 1 in (unknown := _native.gather(table, numbers, 1).translate(_IS_UNKNOWN)):
            stats.unknown += unknown.count(1)
            self.unknown_cost += cost_of(_native.compress(kept.stamps, unknown, STAMP_SIZE))
        ranges = index.kernel.ranges(self._candidates.known.candidates, numbers, self._are_plain(numbers))
        kind = NamedPlan if isinstance(batch, ExplicitPaths) else ReadPlan
        return kind(kept, ranges, needs_whole_files=not query.lines_suffice)

    def hand_over(self, stamps: bytes) -> None:
        """Leave out of the statistics some planned files, which another filter has taken on."""
        self._stats.checked -= len(stamps) // STAMP_SIZE
        self._stats.unknown -= self.index.lacks(self.index.kernel.number(stamps)).count(1)

    def _are_plain(self, numbers: bytes) -> bytes:
        return _native.gather(self.index.kinds_through(_IS_PLAIN)[0], numbers, 1)

    def record(self, plan: ReadPlan, outcomes: bytes) -> None:
        """See ContentFilter."""
        missed = outcomes.translate(_IS_MISS)
        if 1 in missed:
            stamps = _native.compress(plan.stamps, missed, STAMP_SIZE)
            numbers = self.index.kernel.number(stamps)
            plain = self._are_plain(numbers)
            self._new_misses.append(_native.compress(numbers, plain, 4))
            if not self._is_for_next_search:
                self._learned_cost += cost_of(_native.compress(stamps, plain, STAMP_SIZE))
        # Even that nothing can be ruled out is worth saving: the next such search will not stat in vain.
        if self._is_for_next_search:
            self._learned_cost += cost_of(plan.stamps)

    def is_worth_saving(self) -> bool:
        """Whether the new misses would spare a later search what saving them costs."""
        return self._learned_cost >= WORTH_SAVING

    def apply_misses(self) -> None:
        """Rule out the files that had no match, for as long as this index stays open."""
        if self._new_misses or self._learned_cost:
            self._candidates.rule_out(b"".join(self._new_misses))
        self._new_misses = []

    def take_misses(self) -> "Callable[[Transaction, Manifest], None]":
        """The change to the pool that remembers which files have no match."""
        self.apply_misses()
        self._learned_cost = 0
        index = self.index
        passed = index.kernel.files_of(self._candidates.known.candidates)
        no_match = _native.marked(index.kinds_through(_IS_PLAIN)[0], passed, 0)
        return queries.remembering(index, self._query.patterns[0].key, as_set(no_match))


def _mask_of(value: int) -> bytes:
    """A table for bytes.translate that gives a 1 for this value alone."""
    return bytes(value) + b"\1" + bytes(255 - value)


_IS_UNKNOWN, _IS_MISS = _mask_of(_UNKNOWN), _mask_of(_native.NO_MATCH)
_IS_PLAIN = kind_table(lambda kind: bool(kind & IS_PLAIN and kind & HAS_GRAMS))

# Which files are read even if they have no candidate piece.
_IF_NO_GRAMS = kind_table(lambda kind: _SKIP if kind & HAS_GRAMS else _READ)
_IF_TEXT_WITHOUT_GRAMS = kind_table(lambda kind: _SKIP if kind & (HAS_GRAMS | IS_BINARY) else _READ)
_IF_NOT_PLAIN = kind_table(lambda kind: _SKIP if _IS_PLAIN[kind] else _READ)
