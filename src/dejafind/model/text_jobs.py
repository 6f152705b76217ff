"""Feeds the pipeline from a model's text, without a copy, and from the disk where the model has none."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dejafind import _native
from dejafind.blocks.block import Block
from dejafind.blocks.jobs import Job, Reading
from dejafind.blocks.text_sources import SmallFiles
from dejafind.model.slots import WIDTH
from dejafind.model.text_store import Loan, TextStore
from dejafind.model.tree_model import TreeModel
from dejafind.query.inputs import Batch, ReadPlan
from dejafind.query.stamps import STAMP_SIZE

# A block costs some Python under the GIL. So there are few, but enough for the threads to share.
_BLOCKS_A_BATCH = 4
_SMALLEST_BLOCK, _LARGEST_BLOCK = 3 << 20, 8 << 20
_FILE_WEIGHT = 2 << 10  # starting on a file costs as much as scanning this many bytes

_SHORTEST_RUN = b"\1" * 6  # fewer files than this are read from the disk in the time that a block costs
_LOCK_WITHIN_SECONDS = 0.05


class ModelText:
    """The KeptText of some slots."""

    def __init__(self, model: TreeModel, store: TextStore, slots: bytes) -> None:
        self.model = model
        self.store = store
        self.slots = slots

    def picked(self, places: bytes) -> "ModelText":
        """See KeptText."""
        return ModelText(self.model, self.store, _native.gather(self.slots, places, WIDTH))

    def jobs(self, given: Batch, reading: Reading) -> Iterator[Job]:
        """See KeptText."""
        if given.count:
            ranges = given.ranges if isinstance(given, ReadPlan) else b""
            costs = memoryview(_native.running_costs(given.stamps, ranges, _FILE_WEIGHT)).cast("Q")
            size = max(_SMALLEST_BLOCK, min(costs[-1] // _BLOCKS_A_BATCH + 1, _LARGEST_BLOCK))
            yield _KeptFiles(self, reading, given, partial(_files_within, costs, size), 0, 0, given.count)


def _files_within(costs: Sequence[int], size: int, index: int) -> int:
    """How many files from `index` on make a block of this size."""
    return bisect_left(costs, costs[index] + size, index) - index


class _KeptBlock(Block):
    has_planned_stamps = True
    loan: Loan | None = None

    def size(self) -> int:
        """`data` is the text of every model, of which it holds only its own files."""
        return sum(memoryview(self.parts).cast("q")[_native.PART_LENGTH :: _native.PART_WORDS])

    def release(self) -> None:
        self.loan = None


class _KeptFiles(Job):
    """Lends the text of `count` files of a batch. The first is number `index`, and starts at byte `at`."""

    def __init__(
        self,
        text: ModelText,
        reading: Reading,
        batch: Batch,
        most: Callable[[int], int],
        index: int,
        at: int,
        count: int,
    ) -> None:
        self._shared = text, reading, batch, most
        self._index = index
        self._at = at
        self._count = count

    def split(self) -> Job | None:
        most = self._shared[3](self._index)
        if self._count <= most:
            return None
        rest = self._after(most)
        self._count = most
        return rest

    def _after(self, taken: int) -> "_KeptFiles":
        at = _native.skip_names(self._shared[2].paths, self._at, taken)
        return _KeptFiles(*self._shared, self._index + taken, at, self._count - taken)

    def read(self) -> tuple[Block | None, Sequence[Job]]:
        (text, reading, batch, _), index, count = self._shared, self._index, self._count
        model, store = text.model, text.store
        names = batch.paths[self._at : _native.skip_names(batch.paths, self._at, count)]
        held, parts, loan = bytes(count), b"", None
        model.last_used = time.monotonic()
        if model.lock.acquire(_LOCK_WITHIN_SECONDS):
            try:
                slots = text.slots[index * WIDTH : (index + count) * WIDTH]
                stamps = batch.stamps[index * STAMP_SIZE : (index + count) * STAMP_SIZE]
                held, parts = model.table.lend(
                    slots, stamps, names, store.shift, store.last_used, store.searches
                )
                loan = store.loan_of(parts)
            finally:
                model.lock.release()

        following: list[Job] = []
        if (lent := held.find(0)) < 0:
            lent = count
        else:
            rest, resumed = self._after(lent), held.find(_SHORTEST_RUN, lent)
            from_disk = (count if resumed < 0 else resumed) - lent
            following.append(SmallFiles(reading, batch, rest._index, rest._at, from_disk))
            following += [rest._after(from_disk)] * (resumed >= 0)
            names = names[: rest._at - self._at]
        if not lent:
            return None, following
        block = _KeptBlock(store.arena, lent, parts, names, batch, index)
        block.loan = loan
        return block, following
