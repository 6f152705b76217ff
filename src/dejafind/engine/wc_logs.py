"""The counts that a pool holds of its logs, which include those of the text in archives."""

from dejafind import _native
from dejafind.blocks.conversions import archives_in
from dejafind.contents.counts import hold_for_any_text
from dejafind.contents.log_filter import candidates
from dejafind.contents.logs import LogIndex
from dejafind.query.stamps import ARCHIVE_COST, INODE, cost_of, field_of
from dejafind.scan.wc import BYTES, CHARS, COLUMNS, LINES, WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.query.inputs import Batch
    from dejafind.store.store import Store


class LogCounts:
    """Those that hold under some rules of counting. With `unpacks`, an archive's are those of its text."""

    def __init__(self, store: "Store", rules: int, *, unpacks: bool) -> None:
        self._index = LogIndex(store)
        self._needs_ascii = not hold_for_any_text(rules)
        self._unpacks = unpacks
        self.unindexed_cost = 0  # of the archives that have no entry

    def look_up(self, batch: "Batch", rows: bytearray, unknown: bytearray, lacking: bytearray) -> None:
        """Correct what the segments say of a batch with stamps: its rows, and two masks.

        `unknown` has a 1 for each file that must be read, and `lacking` for each that is worth indexing.
        """
        archives = archives_in(batch) if self._unpacks else b""
        for place in memoryview(_native.positions(archives)).cast("I"):
            unknown[place], lacking[place] = 1, 0
        cells = memoryview(rows).cast("Q")
        for place, path, stamp, format in candidates(batch, unpacks=self._unpacks):
            if not (unknown[place] and field_of(stamp, INODE)):
                continue
            if self._index.find(stamp, format) or self._index.is_growing(stamp, path):
                lacking[place] = 0
            elif format:
                self.unindexed_cost += cost_of(stamp) * ARCHIVE_COST
            counts = self._index.counts(stamp, format)
            if counts and not (self._needs_ascii and counts[2] != counts[3]):
                unknown[place] = 0
                for column, count in zip((LINES, WORDS, CHARS, BYTES), counts, strict=True):
                    cells[place * len(COLUMNS) + column] = count
