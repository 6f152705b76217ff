"""Decides what to fetch for a read. It does no I/O, has no clock, and keeps nothing for each stream.

After Wu Fengguang's context readahead. If H bytes just before a read were read and are still held, the read
belongs to a stream, and that stream gets through H bytes before they are evicted. So H bytes ahead of it are
safe to fetch. The window is from the read to there; the extents not yet reached are its asynchronous tail,
and each has a mark that brings the next read of it back here to top the window up.

Because the history is what was delivered, a read that is unaligned, repeated or retried changes nothing.
After thrashing the history is gone, so the window starts small and grows again by itself.

A miss without such a history may still belong to a stride or to a dense region. Otherwise it gets one small
request and nothing more.
"""

from collections import deque

from dejafind.readahead.costs import Costs
from dejafind.readahead.extents import NO_MARK, PAGE, CacheExtent, Reason, State, round_down, round_up
from dejafind.readahead.patterns import MIN_DENSE_MISSES, Region, Stride, find_dense_region, find_stride
from dejafind.readahead.store import ExtentStore

_LONE_REQUEST = 32 << 10
_LARGE_REQUESTS = (1 << 20, 4 << 20)  # the bounds of a full-sized request
_REMEMBERED_READS = 64


def _power_of_two_within(size: int) -> int:
    return 1 << max(size, PAGE).bit_length() - 1


class ContextPolicy:
    """Plans the requests of one file from what `store` holds and what `costs` has measured."""

    def __init__(self, store: ExtentStore, costs: Costs, connections: int) -> None:
        self._store = store
        self._costs = costs
        self._connections = connections
        self._jumps: deque[int] = deque(maxlen=_REMEMBERED_READS)  # candidates for a stride
        self._misses: deque[int] = deque(maxlen=_REMEMBERED_READS)  # the misses that had no history
        self._run_lengths: deque[int] = deque(maxlen=5)  # how many bytes were read on from each miss
        # Scales every prefetch that is not based on a stream's history. It falls when extents are
        # evicted unread.
        self._confidence = 1.0

    def plan(self, start: int, end: int) -> list[CacheExtent]:
        """Add extents to the store for a read that missed or passed a mark: its own, then prefetches."""
        extents = self._store.extents
        first_hole = next(extents.holes(start, end), None)
        missed = first_hole is not None
        if first_hole:
            thrashed = self._store.was_evicted_unread(first_hole[0])
            self._confidence = (
                max(self._confidence / 2, 1 / 1024) if thrashed else min(self._confidence * 1.1, 1.0)
            )
        entered = extents.at(end - 1)
        predicted = entered is not None and entered.reason is Reason.STRIDE and not entered.pages_read

        history = self._history(start)
        if history >= PAGE:
            reach = self._window_end(end, history, missed)
            plan = self._request(start, reach, Reason.STREAM)
        elif missed:
            reach, plan = self._plan_lone_read(start, end)
        else:
            reach, plan = end, []

        if missed or predicted:
            stride = find_stride(list(self._jumps), start, end - start)
            self._jumps.append(start)
            prefetches = self._plan_stride(stride, start, reach) if stride else []
            if not prefetches and missed and history < PAGE and (region := self._find_dense_region(start)):
                prefetches = self._plan_region(region, start)
            plan += prefetches
        self._move_marks(start, end)
        return plan

    # Sizes

    @property
    def _cheap_gap(self) -> int:
        return int(self._costs.round_trip_bytes * self._confidence)

    @property
    def _full_request(self) -> int:
        least, most = _LARGE_REQUESTS
        # Parallel requests hide each other's latency. With one connection only a larger request can.
        trips = 3 if self._connections > 1 else 8
        size = min(max(trips * self._costs.round_trip_bytes, least), most, self._store.budget // 8)
        return _power_of_two_within(size)

    @property
    def _full_window(self) -> int:
        return min((self._connections + 2) * self._full_request, self._store.budget // 2)

    # Streams

    def _history(self, offset: int) -> int:
        """How many bytes just before the offset were read through and are still held."""
        history = 0
        held_from = read_from = offset
        enough, cheap_gap = self._full_window, max(self._cheap_gap, _LONE_REQUEST)
        for extent in self._store.extents.before(offset):
            if held_from - extent.end > _LONE_REQUEST or extent.reason is Reason.DENSE:
                break
            held_from = extent.start
            if read_from - extent.read_to > cheap_gap:
                break
            if extent.pages_read and extent.read_from < offset:
                read_from = extent.read_from
                history += min(extent.end, offset) - read_from
                if history >= enough:
                    break
        return history

    def _window_end(self, end: int, history: int, missed: bool) -> int:
        """The offset up to which a stream with this history should be fetched."""
        store = self._store
        small = history * 4 <= store.budget * self._confidence / 256
        roomy = store.size <= store.budget or store.held + history * 4 <= store.budget * self._confidence / 2
        if small or roomy:
            window = max(history * 4, min(self._cheap_gap // 2, store.budget // 128))
        else:
            window = history  # this doubles the window, since the history includes the last one
        window = min(max(window, _LONE_REQUEST), self._full_window)
        tail_ends = next(store.extents.holes(end, end + window), (end + window,))[0]
        # Topping up by a little each time would make many small requests.
        unit = _power_of_two_within(min(window // 2, self._full_request))
        if not missed and end + window - tail_ends < unit:
            return end
        reach = round_down(end + window, unit) if unit == self._full_request else end + window
        if roomy:
            # A small gap left before the next held extent would cost a whole round trip later.
            small_gap = min(window, self._cheap_gap // 2)
            following = next(store.extents.within(reach, reach + small_gap), None)
            if following and following.start > reach:
                return following.start
        return reach

    def _move_marks(self, start: int, end: int) -> None:
        """Move each mark that the read passed to halfway through the rest of its extent."""
        for extent in self._store.extents.within(start, end):
            if extent.mark < end:
                left = extent.end - end
                extent.mark = end + left // 2 if left >= PAGE else NO_MARK

    # Reads without a history

    def _plan_lone_read(self, start: int, end: int) -> tuple[int, list[CacheExtent]]:
        """One request, as long as the runs that followed the last few jumps: an archive's members, say."""
        if self._misses:
            self._run_lengths.append(self._run_length(self._misses[-1]))
        self._misses.append(start)
        usual = sorted(self._run_lengths)[-2] if len(self._run_lengths) > 1 else 0
        usual = min(usual + usual // 2, self._cheap_gap // 4, self._store.budget // 32)
        least = min(max(_LONE_REQUEST, 4 * (end - start)), 2 * _LONE_REQUEST, self._store.budget // 16)
        if self._costs.latency:
            least = min(least, self._costs.round_trip_bytes // 8)
        reach = max(end, start + usual, round_down(start) + least)
        plan = self._request(start, reach, Reason.LONE)
        for extent in plan:
            extent.mark = start + usual if usual > max(least, end - start) else extent.start
        return reach, plan

    def _run_length(self, start: int) -> int:
        end = start
        for extent in self._store.extents.within(start, start + self._cheap_gap):
            if extent.start > end or not extent.was_read(max(start, extent.start)):
                break
            end = extent.read_to
        return end - start

    def _find_dense_region(self, offset: int) -> Region | None:
        gap = self._cheap_gap
        store = self._store
        widest = store.size if store.size <= store.budget else int(store.budget * self._confidence) // 3
        region = find_dense_region(list(self._misses), gap, widest, self._connections)
        if region:
            return region
        # Misses elsewhere can hide a dense region in the list of recent misses, so look in the cache too.
        radius = min(gap, store.budget // 32)
        near = store.extents.within(offset - radius, offset + radius)
        if sum(extent.reason is Reason.LONE for extent in near) >= MIN_DENSE_MISSES:
            return Region(offset - radius, offset + radius, advancing=False)
        return None

    def _plan_region(self, region: Region, offset: int) -> list[CacheExtent]:
        if region.advancing:
            return self._request(region.start, min(region.end, offset + self._full_window), Reason.STREAM)
        # Fetching a small extent again is cheaper than making two requests to go round it.
        for extent in list(self._store.extents.within(region.start, region.end)):
            small = extent.reason is Reason.LONE and extent.size <= self._cheap_gap // 8
            if small and extent.state is State.READY and not extent.waiters:
                self._store.remove(extent)
        return self._request(region.start, region.end, Reason.DENSE)

    def _plan_stride(self, stride: Stride, start: int, reach: int) -> list[CacheExtent]:
        length = reach - start
        room = min(self._full_window, int(self._store.budget * self._confidence) // 4)
        steps = 4 * (stride.repeats - 1)
        if abs(stride.step) <= 2 * length + self._cheap_gap // self._connections:
            # The gaps are cheap, so this is a stream. A backward one is found later as a dense region.
            if stride.step < 0:
                return []
            return self._request(start, reach + min(steps * stride.step, room), Reason.STREAM)
        plan = []
        for count in range(1, min(steps, 2 * self._connections) + 1):
            margin = min(int(stride.jitter * (1 + count**0.5)), length // 2)
            room -= length + 2 * margin
            if room < 0:
                break
            shift = count * stride.step
            plan += self._request(start + shift - margin, reach + shift + margin, Reason.STRIDE)
        return plan

    # Requests

    def _request(self, start: int, end: int, reason: Reason) -> list[CacheExtent]:
        """Add extents for what is not held of the range, enough of them to use the connections."""
        start, end = max(round_down(start), 0), min(round_up(end), self._store.size)
        worthwhile = max(self._costs.round_trip_bytes // 2, _LARGE_REQUESTS[0] // 2)
        share = _power_of_two_within(2 * max((end - start) // self._connections, worthwhile))
        size = min(share, self._full_request)
        admitted: list[CacheExtent] = []
        for hole_start, hole_end in list(self._store.extents.holes(start, end)):
            for low in range(hole_start, hole_end, size):
                mark = NO_MARK if reason is Reason.DENSE else low
                extent = CacheExtent(low, min(low + size, hole_end), reason, mark)
                if not self._store.admit(extent):
                    return admitted
                admitted.append(extent)
        return admitted
