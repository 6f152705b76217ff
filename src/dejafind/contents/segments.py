"""The segments in a pool that this process may use. See docs/internals/format.md.

Nothing here is found by path. A file is known if its stamp is, so no rename, link or spelling can make one
file pass for another, and a changed file is simply unknown.
"""

from _thread import allocate_lock

from dejafind import _native
from dejafind.pool import Extent
from dejafind.query import stamps
from dejafind.query.stamps import STAMP_SIZE
from dejafind.system import file_systems
from dejafind.system.credentials import credentials

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from dejafind.query.inputs import Batch
    from dejafind.store.store import Store

# What is known of a file, as bits: see native/index/segment.h.
HAS_GRAMS, IS_PLAIN, IS_BINARY = _native.HAS_GRAMS, _native.IS_PLAIN, _native.IS_BINARY
IS_COUNTED = _native.IS_COUNTED

MOST_TEXT = 32 << 20  # a larger file is only counted in a segment, and is a log: see logs.py
COUNTS_SIZE = _native.SEGMENT_COUNTS_SIZE
_HEADER_SIZE = _native.SEGMENT_HEADER_SIZE
_UNKNOWN_CREDENTIALS = -1  # equals no stored trust key
_MARK_BITS = 40
EVERY_MOUNTING = b"every"  # in place of a mounting, for a file system that the settings say to trust


class Segment:
    """Where the parts of a segment lie."""

    SIZE = 8 + 4 * Extent.SIZE

    def __init__(self, trust_key: int, head: Extent, rows: Extent, counts: Extent, paths: Extent) -> None:
        self.trust_key = trust_key
        self.head, self.rows, self.counts, self.paths = self.parts = head, rows, counts, paths
        self.name = head.checksum  # identifies it, even after a compaction has moved it

    def __bytes__(self) -> bytes:
        return self.trust_key.to_bytes(8, "little") + b"".join(map(bytes, self.parts))

    @property
    def size(self) -> int:
        """The bytes of all its parts."""
        return sum(part.length for part in self.parts)


def segments_in(listed: memoryview | None) -> list[Segment]:
    """The segments of a pool's list; none if that is missing or malformed."""
    if listed is None or len(listed) % Segment.SIZE:
        return []
    words = listed.cast("Q").tolist()
    return [
        Segment(words[at], *[Extent(*words[part : part + 3]) for part in range(at + 1, at + 13, 3)])
        for at in range(0, len(words), 13)
    ]


def indexed_files(store: "Store") -> int:
    """How many files a pool has indexed, worked out without opening a segment."""
    segments = segments_in(store.read(store.manifest.segments))
    return sum([segment.counts.length for segment in segments]) // COUNTS_SIZE


def has_size_of_a_log(files: bytes) -> bool:
    """Whether any of some stamps is that of a file too large to have grams in a segment."""
    return 1 in stamps.at_least(files, MOST_TEXT + 1)


def trust_key_of(identity: bytes) -> int:
    """The trust key of the segments that a process with these credentials builds."""
    return _native.checksum(identity)


def mark_of(mounting: bytes) -> int:
    """What is XORed into the trust key of a segment that holds for one mounting of its device alone."""
    return _native.checksum(mounting) % (1 << _MARK_BITS) | 1 if mounting else 0


def is_of(trust_key: int, segment: Segment) -> bool:
    """Whether a segment was stored under this trust key, with or without the mark of a mounting."""
    return (trust_key ^ segment.trust_key) >> _MARK_BITS == 0


def _current_mark(device: int) -> int:
    try:
        return mark_of(file_systems.mounting_of(device))
    except OSError:
        return 0


def credentials_key() -> int:
    """A hash of our user, groups and capabilities.

    Segments built under another hash are ignored, so that the index cannot hide a permission error.
    """
    try:
        return trust_key_of(credentials())
    except OSError:
        return _UNKNOWN_CREDENTIALS


class TrustedKeys:
    """The trust keys under which this process may use what a pool holds."""

    def __init__(self, store: "Store") -> None:
        self.own = credentials_key()
        self._every = [mark_of(EVERY_MOUNTING)] if store.cache.settings.extra_trusted else []
        self._marks: dict[int, int] = {}  # by device

    def for_stamp(self, stamp: bytes) -> list[int]:
        """Those that a file's stamp counts under."""
        device = stamps.whole_second_device(stamp)
        keys = [self.own ^ mark for mark in self.marks_of(device)] if device else [self.own]
        return keys if self.own != _UNKNOWN_CREDENTIALS else []

    def marks_of(self, device: int) -> list[int]:
        """The marks under which a device's whole-second stamps count."""
        if device not in self._marks:
            self._marks[device] = _current_mark(device)
        return [mark for mark in (*self._every, self._marks[device]) if mark]

    def is_current(self) -> bool:
        """False once a device that was asked about has been mounted afresh."""
        return all(_current_mark(device) == mark for device, mark in self._marks.items())


class Head:
    """The files of an intact segment, with the number of the first in the whole index."""

    def __init__(self, segment: Segment, data: memoryview, first_file: int, mark: int = 0) -> None:
        self.segment = segment
        self.mark = mark
        self.query_name = segment.name ^ mark  # two images can give equal heads for different text
        self.first_file = first_file
        self.files, self.pieces = data[:8].cast("I")
        self.stamps = data[_HEADER_SIZE : _HEADER_SIZE + self.files * STAMP_SIZE]
        self.kinds = data[len(data) - self.files :]


class ContentIndex:
    """The usable segments of one pool, open for look-ups. Threads may share it.

    Files are numbered through all segments. The number `files` stands for an unknown file.
    """

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.heads: list[Head] = []
        self.files = self.pieces = 0
        self.recent_verdicts: dict[object, Any] = {}  # for verdicts.py, so that they last while this is open
        self.lock = allocate_lock()  # held to change those
        self._translated_kinds: dict[tuple[bytes, int], tuple[bytes, int]] = {}
        self._keys = TrustedKeys(store)
        trust_key = self._keys.own
        for segment in segments_in(store.read(store.manifest.segments)):
            data = store.read(segment.head) if is_of(trust_key, segment) else None
            if data is None or len(data) < _HEADER_SIZE:
                continue
            if mark := segment.trust_key ^ trust_key:  # all its files are on the device of the first
                first = bytes(data[_HEADER_SIZE:][:STAMP_SIZE]).ljust(STAMP_SIZE)
                if mark not in self._keys.marks_of(stamps.field_of(first, stamps.DEVICE)):
                    continue
            self.heads.append(head := Head(segment, data, self.files, mark))
            self.files += head.files
            self.pieces += head.pieces
        places = [
            (one.head.offset, one.head.length, one.rows.offset, one.rows.length)
            for one in [head.segment for head in self.heads]
        ]
        # An older pool may hold whole-second stamps without a mark, and those do not count.
        whole_seconds = bytes([bool(head.mark) for head in self.heads])
        try:
            self.kernel = _native.Index(store.pool.data if store.pool else b"", places, whole_seconds)
        except ValueError:
            self.heads, self.files, self.pieces, self.kernel = [], 0, 0, _native.Index(b"", [])
        self.kinds = b"".join([head.kinds for head in self.heads])
        self.all_pieces = self.kernel.all_pieces()
        self.no_pieces = bytes(len(self.all_pieces))

    def prepare(self) -> None:
        """Check every row and build the tables, without the GIL, so that no search has to."""
        self.kernel.prepare()

    @property
    def bytes_held(self) -> int:
        """The memory that it takes, besides the pages of the pool, which the kernel can drop."""
        sets = 2 + 2 * len(self.recent_verdicts)
        tables = 1 + len(self._translated_kinds)
        return self.kernel.bytes_held() + sets * len(self.all_pieces) + tables * self.files

    def is_current(self) -> bool:
        """False once a device that a segment depends on has been mounted afresh."""
        return self._keys.is_current()

    @property
    def is_damaged(self) -> bool:
        """Whether a look-up has met a row that fails its checksum."""
        return self.kernel.met_damage()

    def numbers_of(self, batch: "Batch") -> bytes:
        """The 32-bit number of each file of a batch with stamps."""
        return batch.numbered(self.kernel.number)

    def kind_of(self, stamp: bytes) -> int | None:
        """The bits that are known of one file; None if it is unknown."""
        number = memoryview(self.kernel.number(stamp)).cast("I")[0]
        return self.kinds[number] if number < self.files else None

    def lacks(self, numbers: bytes) -> bytes:
        """A 1 for each number that stands for an unknown file."""
        return _native.gather(bytes(self.files) + b"\1", numbers, 1)

    def kinds_through(self, table: bytes, unknown: int = 0) -> tuple[bytes, int]:
        """What a `kind_table` makes of each file, and then `unknown`; and for how many files it is not 0."""
        if (key := (table, unknown)) not in self._translated_kinds:
            values = self.kinds.translate(table)
            self._translated_kinds[key] = values + bytes([unknown]), self.files - values.count(0)
        return self._translated_kinds[key]


def kind_table(value_of: "Callable[[int], int]") -> bytes:
    """A table for bytes.translate that turns the bits known of each file into a value."""
    return bytes(map(value_of, range(_native.FILE_KINDS))) * (256 // _native.FILE_KINDS)


def as_set(members: bytes | bytearray) -> int:
    """A byte of 0 or 1 for each file, as one big number, on which & and | run in C."""
    return int.from_bytes(members, "little")


def as_bytes(members: int, count: int) -> bytes:
    """The reverse of `as_set`."""
    return members.to_bytes(count, "little")
