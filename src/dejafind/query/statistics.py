"""What the stages of one search count as they go. output/explain.py puts it into words."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_MOST_EXAMPLES = 3


class WalkStats:
    """How many paths had each event of a walk, with the first few of them."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.examples: dict[int, list[bytes]] = {}
        self.statted = 0

    def add(self, event: int, path: bytes) -> None:
        """Count one event."""
        self.counts[event] = self.counts.get(event, 0) + 1
        if self.counts[event] <= _MOST_EXAMPLES:
            self.examples.setdefault(event, []).append(path)

    def wants_example(self, event: int) -> bool:
        """Whether `add` would keep the path."""
        return self.counts.get(event, 0) < _MOST_EXAMPLES

    def add_all(self, other: "WalkStats") -> None:
        """Add what another walk counted."""
        for event in other.counts:
            self.counts[event] = self.counts.get(event, 0) + other.counts[event]
            self.examples[event] = [*self.examples.get(event, ()), *other.examples[event]][:_MOST_EXAMPLES]

    def total(self, events: "Iterable[int]") -> int:
        """How many paths had any of these events."""
        return sum([self.counts.get(event, 0) for event in events])


class PoolStats:
    """What became of one pool."""

    def __init__(self, path: bytes, tree: bytes) -> None:
        self.path = path
        self.tree = tree
        self.open_error: Exception | None = None
        self.save_error: Exception | None = None
        self.written = 0  # bytes


class FilterStats:
    """What one content filter made of the files that it was shown."""

    checked = 0
    ruled_out = 0
    ruled_out_bytes = 0  # counted only for a query with exact totals
    reported_unread = 0  # ruled out too, but left for the search to report and count
    unknown = 0  # of those read, because the index does not have them
    used_past_query = False


class LogStats:
    """What became of the files that have, or could have, a record as a log."""

    excerpted = ruled_out = 0
    dropped = 0  # of those ruled out, the ones that the search does not even report or count
    text_bytes = read_bytes = 0  # of all those

    def __init__(self) -> None:
        self.whole: dict[str, list[bytes]] = {}  # the paths of those that are read whole, by the reason

    def add(self, read_bytes: int, text_bytes: int, *, is_dropped: bool) -> None:
        """Count a log that is read in part, or not at all."""
        self.excerpted += read_bytes > 0
        self.ruled_out += not read_bytes
        self.dropped += is_dropped
        self.read_bytes += read_bytes
        self.text_bytes += text_bytes

    def read_whole(self, reason: str, path: bytes) -> None:
        """Count one that is not."""
        self.whole.setdefault(reason, []).append(path)


class Statistics:
    """The counts of one search. Those of the pools are there once it has closed."""

    def __init__(self, *, counts_walk: bool = False) -> None:
        """`counts_walk` asks for the walk's events, which slows it a little."""
        self.walk = WalkStats() if counts_walk else None
        self.pools: list[PoolStats] = []
        self.filters: list[FilterStats] = []
        self.logs = LogStats()
        self.notes: list[str] = []  # further lines for --explain

    def note_once(self, note: str) -> None:
        """Add a line for --explain, unless it is there already."""
        if note not in self.notes:
            self.notes.append(note)

    @property
    def ruled_out_files(self) -> int:
        """How many files were known to have no match, and so were not searched."""
        return sum([stats.ruled_out for stats in self.filters]) + self.logs.dropped

    @property
    def ruled_out_bytes(self) -> int:
        """The size of those files, if the query asked for exact totals."""
        return sum([stats.ruled_out_bytes for stats in self.filters])
