"""The memory that holds the text of all models.

It is one mapping, cut into regions. Each model writes its files end to end into regions of its own, and text
is given up a region at a time. So there is no allocator to fragment, and freed memory goes straight back to
the kernel. Only the background thread changes it; searches only borrow.
"""

import mmap
import time
import weakref
from contextlib import suppress

from dejafind._native import PART_LENGTH, PART_START, PART_WORDS
from dejafind.model.tree_model import TreeModel
from dejafind.system import memory

# A region is a huge page, unless the budget is so small that there would be too few.
_LARGEST_REGION_SHIFT, _SMALLEST_REGION_SHIFT, _FEWEST_REGIONS = 21, 16, 128
_MOST_HEADROOM = 64 << 20  # left for the searches' own memory
_SECONDS_BETWEEN_LOADS = 60  # of one large file
_TOLERATED_WASTE = 2  # regions' worth of outdated text in a model, beyond as much as it has in use


class _EvictedRegion:
    """A region that is freed when the last reference to this goes, on whichever thread that is."""

    def __init__(self, store: "TextStore", region: int) -> None:
        self._store = store
        self._region = region

    def __del__(self) -> None:
        self._store._free(self._region)


class Loan:
    """Keeps the text of one block's parts whole, and no other, since its client may stall for hours."""

    __slots__ = ("__weakref__", "evicted", "parts")

    def __init__(self, parts: bytes) -> None:
        self.parts = parts
        self.evicted: list[_EvictedRegion] = []

    def regions(self, shift: int) -> set[int]:
        """Those that its text lies in."""
        words = memoryview(self.parts).cast("q")
        spans = zip(words[PART_START::PART_WORDS], words[PART_LENGTH::PART_WORDS], strict=True)
        return {one for at, length in spans for one in range(at >> shift, (at + length - 1 >> shift) + 1)}


class TextStore:
    """The text, within a budget for the memory of the whole process."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        shift = (budget // _FEWEST_REGIONS).bit_length() - 1
        self.shift = max(_SMALLEST_REGION_SHIFT, min(shift, _LARGEST_REGION_SHIFT))
        count = (min(budget, memory.limit()) >> self.shift) + 1
        self._mapping: mmap.mmap | None = None
        self.arena = memoryview(b"")
        self._is_taken = bytearray(count)
        self._owners: dict[int, TreeModel] = {}  # by region; an evicted one stays taken while it is borrowed
        self._room: dict[TreeModel, tuple[int, int]] = {}  # where each writes next, and where that run ends
        self.last_used = bytearray(8 * count)  # by region, the `searches` when it was last lent
        self.searches = 0
        self._loaded_at: dict[tuple[int, bytes], float] = {}  # by the id of a model, and a large file's slot
        self._loans: set[weakref.ref[Loan]] = set()  # unlike a WeakSet, it can be copied as others add to it

    def loan_of(self, parts: bytes) -> Loan:
        """Call it before releasing the lock under which a table gave these parts."""
        self._loans.add(weakref.ref(loan := Loan(parts), self._loans.discard))
        return loan

    def held_by(self, model: TreeModel | None = None) -> int:
        """The bytes of the regions of one model, or of all."""
        owners = list(self._owners.values())
        return (owners.count(model) if model else len(owners)) << self.shift

    def excess(self) -> int:
        """The bytes to give back, for the budget or the machine; below zero, how many are to spare."""
        headroom = min(self.budget // 16, _MOST_HEADROOM)
        return memory.shortfall() or memory.resident() + headroom - self.budget

    def may_load_again(self, model: TreeModel, slot: bytes) -> bool:
        """Whether a large file has not been loaded lately. If so, it counts as loaded now."""
        now, key = time.monotonic(), (id(model), slot)
        self._loaded_at = {
            one: at for one, at in self._loaded_at.items() if now - at < _SECONDS_BETWEEN_LOADS
        }
        if key in self._loaded_at:
            return False
        self._loaded_at[key] = now
        return True

    def reserve(self, model: TreeModel, size: int, *, may_evict: bool) -> tuple[int, int] | None:
        """Where a model may write at least so many bytes, and the end of that room. Then call `written`."""
        at, end = self._room.get(model, (0, 0))
        if end and size <= end - at:
            return at, end
        count = (size >> self.shift) + 1
        lacking = self.excess() + (count << self.shift)
        if lacking > 0 and not (may_evict and self._evict_unused(lacking, self.searches)):
            return None
        at, end = self._room.get(model, (0, 0))
        further = (size - (end - at) >> self.shift) + 1
        if end and self._is_taken.startswith(bytes(further), end >> self.shift):
            first, count = end >> self.shift, further
        elif (first := self._is_taken.find(bytes(count))) >= 0 and self._map():
            at = first << self.shift
        else:
            return None
        for region in range(first, first + count):
            self._is_taken[region], self._owners[region] = 1, model
            memoryview(self.last_used).cast("Q")[region] = self.searches
        self._room[model] = at, (first + count) << self.shift
        return self._room[model]

    def written(self, model: TreeModel, end: int) -> None:
        """The model has filled its room up to here."""
        self._room[model] = end, self._room[model][1]

    def _map(self) -> bool:
        if self._mapping is None:
            try:
                self._mapping = mmap.mmap(-1, len(self._is_taken) << self.shift, flags=mmap.MAP_PRIVATE)
            except OSError:
                return False
            self._mapping.madvise(mmap.MADV_DONTDUMP)  # a core file would put the text on disk
            is_huge = self.shift == _LARGEST_REGION_SHIFT
            with suppress(OSError):  # a kernel may lack huge pages, which fill five times as fast
                self._mapping.madvise(mmap.MADV_HUGEPAGE if is_huge else mmap.MADV_NOHUGEPAGE)
            self.arena = memoryview(self._mapping)
        return True

    def give_back_excess(self) -> None:
        """Evict what was used longest ago, until the process fits its budget and the machine has enough."""
        if self._owners and (excess := self.excess()) > 0:
            self._evict_unused(min(excess, self.held_by()), self.searches + 1)

    def _evict_unused(self, size: int, since: int) -> bool:
        """Evict so many bytes that no search has used since a time. If there are fewer, evict none."""
        used = memoryview(self.last_used).cast("Q")
        oldest = sorted([region for region in self._owners if used[region] < since], key=used.__getitem__)
        count = -(-size >> self.shift)
        if count <= len(oldest):
            self._evict(oldest[:count])
        return count <= len(oldest)

    def compact(self, model: TreeModel) -> bool:
        """Evict a model's regions that are mostly outdated text, if it has many. The rest is read again."""
        own = [region for region, owner in self._owners.items() if owner is model]
        with model.lock:
            in_use = memoryview(model.table.weigh_text(self.shift, len(self._is_taken))).cast("Q")
        if is_wasteful := len(own) > (2 * sum(in_use) >> self.shift) + _TOLERATED_WASTE:
            self._evict([region for region in own if 2 * in_use[region] < 1 << self.shift])
        return is_wasteful

    def drop(self, model: TreeModel) -> None:
        """Evict all of a model's text."""
        self._evict([region for region, owner in self._owners.items() if owner is model])

    def _evict(self, regions: list[int]) -> None:
        chosen = bytearray(len(self._is_taken))
        for region in regions:
            chosen[region] = 1
        for model in {self._owners.pop(region) for region in regions}:
            with model.lock:
                model.table.drop_text(self.shift, bytes(chosen))
            at, end = self._room.get(model, (0, 0))
            if 1 in chosen[min(at, end - 1) >> self.shift : end >> self.shift]:
                del self._room[model]
        evicted = {region: _EvictedRegion(self, region) for region in regions}
        for reference in self._loans.copy():
            if loan := reference():
                loan.evicted += [evicted[region] for region in loan.regions(self.shift) & evicted.keys()]

    def _free(self, region: int) -> None:
        assert self._mapping
        self._mapping.madvise(mmap.MADV_DONTNEED, region << self.shift, 1 << self.shift)
        self._is_taken[region] = 0
