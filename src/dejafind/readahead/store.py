"""What is held of a file, within a budget.

Extents are evicted in the order in which they were added, whether they were read or not. The policy relies on
that: the history still held behind a stream tells how long an extent fetched ahead of it will be held.
"""

from dataclasses import dataclass, replace

from dejafind.readahead.extents import CacheExtent, ExtentMap, Reason, State, round_down, round_up

_MAX_EVICTED = 4096  # how many evicted extents are remembered


@dataclass
class Statistics:
    """Counters of one open file."""

    hits: int = 0
    """Reads whose bytes were all held, or on their way."""
    misses: int = 0
    requests: int = 0
    """Requests made of the source, failed ones included."""
    bytes_fetched: int = 0
    bytes_wasted: int = 0
    """Fetched and so far not read, counted in pages of 4 KiB."""
    peak_memory: int = 0


class ExtentStore:
    """The extents held of a file of `size` bytes. Together they never exceed `budget` bytes."""

    def __init__(self, size: int, budget: int) -> None:
        self.size = size
        self.budget = budget
        self.held = 0
        self.extents = ExtentMap()
        self.counters = Statistics()
        self._evicted_unread = ExtentMap()  # the ranges of extents that were evicted with pages unread

    def admit(self, extent: CacheExtent) -> bool:
        """Add the extent, evicting the oldest to make room. Return False if too many of them are in use."""
        excess = self.held + extent.size - self.budget
        victims = []
        for old in self.extents.oldest_first():
            if excess <= 0:
                break
            if old.state is not State.FETCHING and not old.waiters:
                victims.append(old)
                excess -= old.size
        if excess > 0:
            return False
        for old in victims:
            self._evict(old, extent)
        self.extents.add(extent)
        self.held += extent.size
        self.counters.peak_memory = max(self.counters.peak_memory, self.held)
        return True

    def admit_needed(self, start: int, end: int) -> CacheExtent | None:
        """An extent for the hole at `start`, with no more than a read to `end` needs. None without room."""
        end = min(round_up(end), round_up(start + self.budget // 4), self.size)
        extent = CacheExtent(*next(self.extents.holes(round_down(start), end)), Reason.STREAM)
        return extent if self.admit(extent) else None

    def split_failed(self, failed: CacheExtent, start: int, end: int) -> CacheExtent | None:
        """Replace a failed extent by what a read needs of it, which is returned, and the rest in two halves.

        Halving isolates a bad range in a few requests, and costs little if the fault has passed.
        """
        self.remove(failed)
        needed = self.admit_needed(start, min(end, failed.end))
        if needed:
            middle = round_down((needed.end + failed.end) // 2)
            for low, high in ((needed.end, middle), (middle, failed.end)):
                if needed.end <= low < high:
                    self.admit(CacheExtent(low, high, failed.reason))
        return needed

    def note_request(self, start: int, end: int) -> bool:
        """Count a read as a hit or a miss, and tell whether the policy should see it."""
        if any(self.extents.holes(start, end)):
            self.counters.misses += 1
            return True
        self.counters.hits += 1
        return any(min(end, extent.end) > extent.mark for extent in self.extents.within(start, end))

    def fill(self, extent: CacheExtent, data: memoryview | None) -> None:
        """Record that the extent's bytes have arrived. A simulation gives None for them."""
        extent.data = data
        extent.state = State.READY
        self.counters.bytes_fetched += extent.size

    def remove(self, extent: CacheExtent) -> None:
        if extent.state is State.READY:
            self.counters.bytes_wasted += extent.unread
        self.extents.remove(extent)
        self.held -= extent.size
        extent.state = State.GONE
        extent.data = extent.buffer = None

    def was_evicted_unread(self, offset: int) -> bool:
        evicted = self._evicted_unread.at(offset)
        return evicted is not None and not evicted.was_read(offset)

    def statistics(self) -> Statistics:
        """A copy of the counters, with the bytes that are held and unread counted as wasted."""
        unread = sum(each.unread for each in self.extents.oldest_first() if each.state is State.READY)
        return replace(self.counters, bytes_wasted=self.counters.bytes_wasted + unread)

    def _evict(self, old: CacheExtent, successor: CacheExtent) -> None:
        # Reuse the buffer: new memory costs a fault for each page, which is slower than a good disk.
        if old.data is not None and not old.data.readonly and old.size == successor.size:
            successor.buffer = old.data
        self.remove(old)
        for evicted in list(self._evicted_unread.within(old.start, old.end)):
            self._evicted_unread.remove(evicted)
        if old.unread:
            self._evicted_unread.add(old)
            if len(self._evicted_unread) > _MAX_EVICTED:
                self._evicted_unread.remove(next(self._evicted_unread.oldest_first()))
