"""Takes the indexed logs out of each batch, and puts in their place the parts that a search must read."""

from _bisect import bisect_left, bisect_right

from dejafind import _native
from dejafind.contents import logs
from dejafind.contents.logs import Entry, LogHead, LogIndex
from dejafind.contents.narrowing import Narrowing, requirement_of
from dejafind.contents.segments import IS_BINARY, MOST_TEXT, as_bytes, as_set
from dejafind.query.inputs import Excerpts, Run, was_walked
from dejafind.query.stamps import ARCHIVE_COST, DEVICE, INODE, SIZE, at_least, cost_of, field_of, stamp_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.contents.index_filter import ContentQuery
    from dejafind.contents.segments import ContentIndex
    from dejafind.match.pattern import Requirement
    from dejafind.query.inputs import Batch, LineRange
    from dejafind.query.statistics import LogStats
    from dejafind.store.store import Store

_MOST_PASSED = 0.5  # of a file's pieces. All of it is read faster than more of them.
_PIECES_A_BLOCK = 8
_LONGEST_RUN = 16 << 20  # of an archive's text for one thread, if it has restart points for others

_WHY_READ = {
    logs.BEING_WRITTEN: "being written",
    logs.BINARY: "not text, or UTF-16",
    logs.LONG_LINE: "with a line of over 16 MiB",
    logs.DAMAGED_ARCHIVE: "damaged or cut short",
    logs.NO_ROOM: "left out for lack of room under the cap",
}


class LogFilter:
    """Asks the logs of one pool for one search."""

    def __init__(self, store: "Store", query: "ContentQuery", stats: "LogStats", *, is_served: bool) -> None:
        self._is_served = is_served
        self.index = LogIndex(store)
        self._query = query
        self._stats = stats
        self._requirement: Requirement | None = None
        # What the indexer would spare a search, beyond the cost of the files that the segments lack.
        self.unindexed_cost = 0
        self.is_damaged = bool(store.manifest.logs) and not self.index  # a list is never stored empty

    def known_cost(self, batch: "Batch") -> int:
        """The cost of those files of a batch that have an entry, or are archives."""
        found = candidates(batch, unpacks=self._query.unpacks)
        return sum([cost_of(stamp) for _, _, stamp, format in found if format or self.index.find(stamp)])

    def take_logs(self, batch: "Batch", segments: "ContentIndex | None") -> "dict[int, Excerpts | None]":
        """By its place, what to read in place of each log that need not be read whole; None for nothing.

        `segments` are those that the batch has been through.
        """
        taken: dict[int, Excerpts | None] = {}
        walked, stats = was_walked(batch), self._stats
        for place, path, stamp, format in _large_or_packed(batch, self._query.unpacks):
            if format is None:
                stats.read_whole("unpacked by another program", path)
                continue
            kind = segments.kind_of(stamp) if segments else 0
            entry = self.index.find(stamp, format) if field_of(stamp, INODE) else None
            if kind is None:
                self.unindexed_cost -= cost_of(stamp)
            if entry is None:
                self._note_unknown(path, stamp, format, kind)
            elif entry.state != logs.INDEXED:
                stats.read_whole(_WHY_READ.get(entry.state, "not indexed"), path)
            elif walked and (field_of(stamp, DEVICE), field_of(stamp, INODE)) == self._query.output_file:
                stats.read_whole("the output", path)
            elif isinstance(runs := self._runs(entry), str):
                stats.read_whole(runs, path)
            else:
                is_reported = runs or self._query.reports_every_file or self._query.exact_totals
                excerpts = Excerpts(path, stamp, format, runs, entry.size, walked=walked)
                taken[place] = excerpts if is_reported else None
                stats.add(excerpts.bytes_to_read, entry.size, is_dropped=not is_reported)
        return taken

    def _note_unknown(self, path: bytes, stamp: bytes, format: str, kind: int | None) -> None:
        is_log = format or (field_of(stamp, SIZE) > MOST_TEXT and not (kind or 0) & IS_BINARY)
        if self.index.is_growing(stamp, path):
            self._stats.read_whole("still growing", path)
        elif is_log:
            is_trusted = field_of(stamp, INODE)
            self._stats.read_whole(
                "new, changed or not indexed" if is_trusted else "with an untrusted stamp", path
            )
            self.unindexed_cost += cost_of(stamp) * (ARCHIVE_COST if format else 1)
        elif kind is None:
            self.unindexed_cost += cost_of(stamp)

    def _runs(self, entry: Entry) -> list[Run] | str:
        """What to read of a log, or else why it must be read whole."""
        query, pool = self._query, self.index.store.pool
        is_plain = not entry.traits & (logs.HAS_MARK | logs.HAS_NUL * query.detects_binary)
        if not (is_plain and query.takes_excerpts) and (query.reports_every_file or query.exact_totals):
            return "all of which this search reports"
        if pool is None or (head := self.index.head_of(entry)) is None:
            return self._damaged()
        try:
            return self._runs_in(pool.data, entry, head, is_plain=is_plain)
        finally:  # the pages that look-ups touch would come to push a server's text out of its budget
            for section in head.sections() if self._is_served else ():
                for part in (section.filters, section.points):
                    _native.release_pages(pool.data[part.offset :][: part.length])

    def _runs_in(self, pool: memoryview, entry: Entry, head: LogHead, *, is_plain: bool) -> list[Run] | str:
        query, passed = self._query, self._passed(pool, head)
        if not as_set(passed):
            return []
        if not (is_plain and query.takes_excerpts):
            return "which may match" + (", with these flags" if is_plain else ", and has a NUL or a BOM")
        if (pieces := _native.pieces_of_sections(pool, head.rows, passed)) is None:
            return self._damaged()
        edges, chosen = memoryview(pieces[0]).cast("Q"), pieces[1]
        if chosen.count(1) > _MOST_PASSED * len(chosen):
            return "of which most may match"
        ranges = _ranges(chosen, edges[::2], edges[1::2], query.before, query.after)
        return (
            self._from_restart_points(head, ranges) if entry.format else [(0, b"", [one]) for one in ranges]
        )

    def _damaged(self) -> str:
        self.is_damaged = True
        return "whose index is damaged"

    def _passed(self, pool: memoryview, head: LogHead) -> bytes:
        """The set of a log's pieces that may hold a match."""
        if self._requirement is None:
            self._requirement = requirement_of(self._query.patterns, edges=False)
        every, by_file = b"\xff" * 8 * len(head), self._query.by_file

        def ask(pieces: bytes, literals: tuple[bytes, ...]) -> bytes:
            in_line = tuple([max(literal.split(b"\n"), key=len) for literal in literals])
            passed, is_damaged = _native.narrow_sections(pool, head.rows, pieces, in_line)
            self.is_damaged |= is_damaged
            return every if by_file and as_set(passed) else passed

        return Narrowing(ask, by_file=by_file).narrow(every, self._requirement)

    def _from_restart_points(self, head: LogHead, ranges: "list[LineRange]") -> list[Run]:
        """Group the ranges of an archive by the restart point to reach them from."""
        points = _RestartPoints(self.index, head)
        runs: list[Run] = []
        for one in ranges:
            offset, data = points.before(one[0])
            if not runs or offset > min(runs[-1][2][-1][1], runs[-1][0] + _LONGEST_RUN):
                runs.append((offset, bytes(data), []))
            runs[-1][2].append(one)
        self.is_damaged |= points.is_damaged
        return runs


class _RestartPoints:
    """Those of one archive. Only the sections that are asked about have theirs read and checked."""

    def __init__(self, index: LogIndex, head: LogHead) -> None:
        self._store = index.store
        self._sections = head.sections()
        self._starts = [0]
        for section in self._sections:
            self._starts.append(self._starts[-1] + section.size)
        self._points: dict[int, list[tuple[int, memoryview]]] = {}
        self.is_damaged = False

    def before(self, offset: int) -> tuple[int, bytes | memoryview]:
        """The offset and data of the last point that is not past an offset in the text."""
        for number in reversed(range(bisect_right(self._starts, offset, hi=len(self._sections)))):
            if not (extent := self._sections[number].points).length:
                continue
            if number not in self._points:
                packed = self._store.read(extent)
                self.is_damaged |= packed is None
                self._points[number] = [*logs.points_in(packed)]
            if earlier := [point for point in self._points[number] if point[0] <= offset]:
                return earlier[-1]
        return 0, b""


def _ranges(
    chosen: bytes, offsets: memoryview, lines: memoryview, before: int, after: int
) -> "list[LineRange]":
    """The chosen pieces, with enough others for so many lines around them, in ranges of about a block."""
    ranges: list[LineRange] = []
    ended, done, end = chosen + b"\0", 0, 0
    while (first := chosen.find(1, end)) >= 0:
        end = ended.index(0, first)
        start = max(done, bisect_right(lines, lines[first] - before, hi=first + 1) - 1)
        done = bisect_left(lines, lines[end] + after, lo=end, hi=len(chosen))
        for at in range(start, done, _PIECES_A_BLOCK):
            ranges.append((offsets[at], offsets[min(at + _PIECES_A_BLOCK, done)], lines[at]))
    return ranges


def candidates(batch: "Batch", *, unpacks: bool) -> "Iterator[tuple[int, bytes, bytes, str]]":
    """The place, path, stamp and format of each file of a batch with stamps that may be a log."""
    return (
        (place, path, stamp, format)
        for place, path, stamp, format in _large_or_packed(batch, unpacks)
        if format is not None
    )


def _large_or_packed(batch: "Batch", unpacks: bool) -> "Iterator[tuple[int, bytes, bytes, str | None]]":
    """The same, and with the format None, the archives that only another program can unpack."""
    archives = b""
    if unpacks:
        from dejafind.blocks.archives.formats import format_of
        from dejafind.blocks.conversions import archives_in

        archives = archives_in(batch)
    mask = as_bytes(as_set(at_least(batch.stamps, logs.WITH_IDS_FROM)) | as_set(archives), batch.count)
    paths = _native.compress(batch.paths, mask, 0).split(b"\0") if 1 in mask else []
    for place, path in zip(memoryview(_native.positions(mask)).cast("I"), paths, strict=False):
        yield (
            place,
            path,
            stamp_number(batch.stamps, place),
            format_of(path) if archives and archives[place] else "",
        )
