"""Ranges of a file, and an ordered map of them.

The kernel keeps a record for each page. In Python that would cost more than reading the page, so there is
one record for each request, with a bit for each page that was read.
"""

import enum
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator

PAGE_BITS = 12
PAGE = 1 << PAGE_BITS
NO_MARK = 1 << 63


def round_down(offset: int, unit: int = PAGE) -> int:
    """The last multiple of `unit` at or before the offset."""
    return offset - offset % unit


def round_up(offset: int, unit: int = PAGE) -> int:
    """The first multiple of `unit` at or after the offset."""
    return offset + -offset % unit


class Reason(enum.Enum):
    """Why an extent was fetched."""

    LONE = enum.auto()  # a read that belongs to no known pattern
    STREAM = enum.auto()
    STRIDE = enum.auto()
    DENSE = enum.auto()


class State(enum.Enum):
    """How far the fetching of an extent has come."""

    QUEUED = enum.auto()
    FETCHING = enum.auto()
    READY = enum.auto()
    FAILED = enum.auto()  # kept in the map, so that it is not prefetched again and again
    GONE = enum.auto()


class CacheExtent:
    """The bytes of one request. It starts on a page, and ends on one or at the end of the file."""

    __slots__ = ("buffer", "data", "end", "mark", "pages_read", "reason", "start", "state", "waiters")

    def __init__(self, start: int, end: int, reason: Reason, mark: int = NO_MARK) -> None:
        self.start = start
        self.end = end
        self.reason = reason
        self.mark = mark  # a read that ends past this offset calls the policy, to read further ahead
        self.state = State.QUEUED
        self.data: memoryview | None = None
        self.buffer: memoryview | None = None  # an evicted extent's memory, to fetch into
        self.pages_read = 0
        self.waiters = 0

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def read_from(self) -> int:
        """Where the first page that was read starts."""
        return self.start + ((self.pages_read & -self.pages_read).bit_length() - 1) * PAGE

    @property
    def read_to(self) -> int:
        """Where the last page that was read ends."""
        return self.start + self.pages_read.bit_length() * PAGE

    @property
    def unread(self) -> int:
        """How many of its bytes lie in pages that were not read."""
        past_the_end = max(0, self.read_to - self.end)
        return self.size - self.pages_read.bit_count() * PAGE + past_the_end

    def note_read(self, start: int, end: int) -> None:
        """Record that the pages of this range were read."""
        first = (start - self.start) >> PAGE_BITS
        last = (end - 1 - self.start) >> PAGE_BITS
        self.pages_read |= ((2 << (last - first)) - 1) << first

    def was_read(self, offset: int) -> bool:
        return bool(self.pages_read >> ((offset - self.start) >> PAGE_BITS) & 1)


class ExtentMap:
    """Extents that do not overlap, in order of offset and in order of age."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._by_start: OrderedDict[int, CacheExtent] = OrderedDict()

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, extent: CacheExtent) -> None:
        self._starts.insert(bisect_right(self._starts, extent.start), extent.start)
        self._by_start[extent.start] = extent

    def remove(self, extent: CacheExtent) -> None:
        del self._starts[bisect_right(self._starts, extent.start) - 1]
        del self._by_start[extent.start]

    def oldest_first(self) -> Iterator[CacheExtent]:
        return iter(self._by_start.values())

    def at(self, offset: int) -> CacheExtent | None:
        """The extent that holds the offset, if any."""
        index = bisect_right(self._starts, offset)
        if index:
            extent = self._by_start[self._starts[index - 1]]
            if offset < extent.end:
                return extent
        return None

    def before(self, offset: int) -> Iterator[CacheExtent]:
        """The extents that start before the offset, nearest first."""
        for index in range(bisect_right(self._starts, offset - 1) - 1, -1, -1):
            yield self._by_start[self._starts[index]]

    def within(self, start: int, end: int) -> Iterator[CacheExtent]:
        """The extents that overlap the range, in order."""
        for index in range(max(0, bisect_right(self._starts, start) - 1), len(self._starts)):
            extent = self._by_start[self._starts[index]]
            if extent.start >= end:
                return
            if extent.end > start:
                yield extent

    def holes(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of the range that no extent covers."""
        for extent in self.within(start, end):
            if extent.start > start:
                yield start, extent.start
            start = extent.end
        if start < end:
            yield start, end
