"""The segments in a pool that this process may use. See docs/format.md.

Nothing here is found by path. A file is known if its stamp is, so no rename, link or spelling can make one
file pass for another, and a changed file is simply unknown.
"""

from dejafind import _native
from dejafind.pool import Extent
from dejafind.query import STAMP_SIZE
from dejafind.tree import freshness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.contents.verdicts import FileVerdicts
    from dejafind.query import LineRange
    from dejafind.store.store import Store

# What is known of a file, as in native/index/segment.h.
HAS_GRAMS, IS_PLAIN, IS_BINARY, IS_COUNTED, IS_LONG = 1, 2, 4, 8, 16

COUNTS_SIZE = 24
_UNKNOWN_CREDENTIALS = -1  # equals no stored warrant
_MARK_BITS = 40
_HEADER_SIZE = 16
_PIECE_WORDS = 4  # the file, the start, the column and the lines before


class Segment:
    """Where the parts of a segment lie."""

    SIZE = 8 + 4 * Extent.SIZE

    def __init__(self, trust_key: int, head: Extent, rows: Extent, counts: Extent, paths: Extent) -> None:
        self.trust_key = trust_key
        self.head, self.rows, self.counts, self.paths = self.parts = head, rows, counts, paths
        self.name = head.checksum  # survives compaction

    def __bytes__(self) -> bytes:
        return self.trust_key.to_bytes(8, "little") + b"".join(map(bytes, self.parts))

    @property
    def size(self) -> int:
        return sum(part.length for part in self.parts)


def segments_in(listed: memoryview | None) -> list[Segment]:
    if listed is None or len(listed) % Segment.SIZE:
        return []
    words = listed.cast("Q").tolist()
    return [
        Segment(words[at], *[Extent(*words[part : part + 3]) for part in range(at + 1, at + 13, 3)])
        for at in range(0, len(words), 13)
    ]


def indexed_files(store: "Store") -> int:
    """Known without opening a segment."""
    segments = segments_in(store.read(store.manifest.segments))
    return sum([segment.counts.length for segment in segments]) // COUNTS_SIZE


def trust_key_of(credentials: bytes) -> int:
    return _native.checksum(credentials)


def mark_of(mounting: bytes) -> int:
    """What is XORed into the warrant of a segment that holds for one mounting of its device alone."""
    return _native.checksum(mounting) % (1 << _MARK_BITS) | 1 if mounting else 0


def is_of(trust_key: int, segment: Segment) -> bool:
    """Whether a segment was stored under this warrant, with or without the mark of a mounting."""
    return (trust_key ^ segment.trust_key) >> _MARK_BITS == 0


def _current_mark(device: int) -> int:
    try:
        return mark_of(freshness.mounting_of(device))
    except OSError:
        return 0


def credentials_key() -> int:
    """A process that may not read a file must get the error, so it uses only what its like indexed."""
    try:
        return trust_key_of(freshness.credentials())
    except OSError:
        return _UNKNOWN_CREDENTIALS


class Head:
    """The files and pieces of an intact segment, with the numbers of the first of each in the whole index."""

    def __init__(
        self, segment: Segment, data: memoryview, first_file: int, first_piece: int, mark: int = 0
    ) -> None:
        self.segment = segment
        self.mark = mark
        self.query_name = segment.name ^ mark  # two images can give equal heads for different text
        self.first_file = first_file
        self.first_piece = first_piece
        self.files, self.pieces = data[:8].cast("I")
        end = _HEADER_SIZE + self.files * STAMP_SIZE
        self.stamps = data[_HEADER_SIZE:end]
        self.piece_table = data[end : end + (self.pieces + 1) * 4 * _PIECE_WORDS]
        self.kinds = data[len(data) - self.files :]


class ContentIndex:
    """Files and pieces are numbered through all segments. The number `files` stands for an unknown file."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.heads: list[Head] = []
        self.files = self.pieces = 0
        self.recent_verdicts: dict[object, FileVerdicts] = {}  # of the latest searches, the last one last
        self._marks: dict[int, int] = {}  # by device
        trust_key = credentials_key()
        for segment in segments_in(store.read(store.manifest.segments)):
            data = store.read(segment.head) if is_of(trust_key, segment) else None
            if data is None or len(data) < _HEADER_SIZE:
                continue
            if mark := segment.trust_key ^ trust_key:  # then all its files are on the device of the first
                device = int.from_bytes(data[_HEADER_SIZE : _HEADER_SIZE + 8], "little")
                if device not in self._marks:
                    self._marks[device] = _current_mark(device)
                if mark != self._marks[device]:
                    continue
            self.heads.append(head := Head(segment, data, self.files, self.pieces, mark))
            self.files += head.files
            self.pieces += head.pieces
        places = [
            (one.head.offset, one.head.length, one.rows.offset, one.rows.length)
            for one in [head.segment for head in self.heads]
        ]
        # An older pool may hold whole-second stamps without a mark. Only an admitted file system needs none.
        whole_seconds = bytes([bool(head.mark or store.home.extra_trusted) for head in self.heads])
        try:
            self.index = _native.Index(store.pool.data if store.pool else b"", places, whole_seconds)
        except ValueError:
            self.heads, self.files, self.pieces, self.index = [], 0, 0, _native.Index(b"", [])
        self.kinds = b"".join([head.kinds for head in self.heads])

    def is_current(self) -> bool:
        """False once a device that a segment depends on has been mounted afresh."""
        return all(_current_mark(device) == mark for device, mark in self._marks.items())

    def having(self, bits: int, lacking: int = 0) -> int:
        """The files with all of `bits` and none of `lacking`."""
        table = bytes([kind & bits == bits and not kind & lacking for kind in range(32)]) * 8
        return as_set(self.kinds.translate(table))

    def excerpts(self, file: int, alive: bytes) -> "list[LineRange]":
        """The alive pieces of a long file, and an empty one for its end."""
        from _bisect import bisect_left

        head = next(head for head in reversed(self.heads) if head.first_file <= file)
        file -= head.first_file
        table = head.piece_table.cast("I")
        files, starts, lines = table[::_PIECE_WORDS], table[1::_PIECE_WORDS], table[3::_PIECE_WORDS]
        first, last = bisect_left(files, file), bisect_left(files, file + 1)
        size = head.stamps.cast("Q")[5 * file + 2]
        chosen = _native.positions(alive[head.first_piece + first : head.first_piece + last])
        places = [first + at for at in memoryview(chosen).cast("I")]
        pieces = [(starts[at], starts[at + 1] if at + 1 < last else size, lines[at]) for at in places]
        return [*pieces, (size, size, 0)]


# A set of files or pieces is a byte each, 0 or 1. As one big number, Python's & and | work on it in C.
def as_set(members: bytes | bytearray) -> int:
    return int.from_bytes(members, "little")


def as_bytes(members: int, count: int) -> bytes:
    return members.to_bytes(count, "little")
