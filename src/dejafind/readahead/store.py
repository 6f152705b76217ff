"""What is held of a file, within a budget.

Extents leave in the order they came, read or not. Only then does the history that is left behind a stream
tell how long a block fetched ahead of it will last.
"""

from dataclasses import dataclass, replace

from dejafind.readahead.extents import Extent, ExtentMap, Reason, State, round_down, round_up

_GHOSTS = 4096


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


class Store:
    def __init__(self, size: int, budget: int) -> None:
        self.size = size
        self.budget = budget
        self.held = 0
        self.extents = ExtentMap()
        self.counters = Statistics()
        self._ghosts = ExtentMap()  # evicted with pages unread

    def admit(self, extent: Extent) -> bool:
        """Make room for the extent and add it, unless the room is all in use."""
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

    def admit_needed(self, start: int, end: int) -> Extent | None:
        """An extent for the hole at `start`, with no more than a read to `end` needs. None without room."""
        end = min(round_up(end), round_up(start + self.budget // 4), self.size)
        extent = Extent(*next(self.extents.holes(round_down(start), end)), Reason.STREAM)
        return extent if self.admit(extent) else None

    def split_failed(self, failed: Extent, start: int, end: int) -> Extent | None:
        """Replace a failed extent by what a read needs of it, which is returned, and the rest in two halves.

        Halving closes in on a bad spot in a few requests, and costs little if the fault has passed.
        """
        self.remove(failed)
        needed = self.admit_needed(start, min(end, failed.end))
        if needed:
            middle = round_down((needed.end + failed.end) // 2)
            for low, high in ((needed.end, middle), (middle, failed.end)):
                if needed.end <= low < high:
                    self.admit(Extent(low, high, failed.reason))
        return needed

    def note_request(self, start: int, end: int) -> bool:
        """Count a read as a hit or a miss, and tell whether the policy should see it."""
        if any(self.extents.holes(start, end)):
            self.counters.misses += 1
            return True
        self.counters.hits += 1
        return any(min(end, extent.end) > extent.mark for extent in self.extents.within(start, end))

    def fill(self, extent: Extent, data: memoryview | None) -> None:
        extent.data = data
        extent.state = State.READY
        self.counters.bytes_fetched += extent.size

    def remove(self, extent: Extent) -> None:
        if extent.state is State.READY:
            self.counters.bytes_wasted += extent.unread
        self.extents.remove(extent)
        self.held -= extent.size
        extent.state = State.GONE
        extent.data = extent.buffer = None

    def was_evicted_unread(self, offset: int) -> bool:
        ghost = self._ghosts.at(offset)
        return ghost is not None and not ghost.was_read(offset)

    def statistics(self) -> Statistics:
        unread = sum(each.unread for each in self.extents.oldest_first() if each.state is State.READY)
        return replace(self.counters, bytes_wasted=self.counters.bytes_wasted + unread)

    def _evict(self, old: Extent, successor: Extent) -> None:
        # Fresh memory costs a fault for each page, which is slower than a good disk.
        if old.data is not None and not old.data.readonly and old.size == successor.size:
            successor.buffer = old.data
        self.remove(old)
        for ghost in list(self._ghosts.within(old.start, old.end)):
            self._ghosts.remove(ghost)
        if old.unread:
            self._ghosts.add(old)
            if len(self._ghosts) > _GHOSTS:
                self._ghosts.remove(next(self._ghosts.oldest_first()))
