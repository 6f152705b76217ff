"""The logs in a pool: the large, compressed or id-rich files, which have a record each.

A search finds a record by stamp, as it does a file in a segment. The indexer also finds its sections by the
digest of their text, so a file that was renamed, copied, compressed or added to is not indexed again.
See docs/internals/format.md.
"""

import os
import time

from dejafind import _native
from dejafind.contents.segments import TrustedKeys
from dejafind.pool import Extent
from dejafind.query.stamps import MTIME, SIZE, STAMP_SIZE, field_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.store.store import Store

# A plain file is a log if it is too large for a segment, or from this size on if it is full of ids.
WITH_IDS_FROM = 256 << 10
# Asking the logs of a pool takes a server about as long as scanning this much text in its memory.
ASKING_COST = 4 << 20
# A file that has changed under its name counts as growing until it has been left alone for so long.
QUIET_SECONDS = 60

# The state of an entry. Only in the first has it a whole index; the others say why not.
INDEXED, UNFINISHED, BEING_WRITTEN, BINARY, LONG_LINE, DAMAGED_ARCHIVE, NO_ROOM = range(7)
HAS_NUL, HAS_MARK = 1, 2  # traits of a text; the mark is that of UTF-8

DIGEST_SIZE = 32
_FILE_ID_SIZE = 16  # a stamp starts with the device and the inode
_KEY_SIZE = STAMP_SIZE + 16
_HEAD_SIZE = 32 + DIGEST_SIZE
_ROW_SIZE = _native.SECTION_ROW_SIZE


def _words(*numbers: int) -> bytes:
    return b"".join([number.to_bytes(8, "little") for number in numbers])


def key_of(stamp: bytes, format: str, trust_key: int) -> bytes:
    """What an entry is found by. `format` is that of an archive, or empty for a file's own bytes."""
    return stamp + format.encode().ljust(8, b"\0") + _words(trust_key)


class Entry:
    """A row of the pool's list of logs."""

    SIZE = _KEY_SIZE + 32 + Extent.SIZE

    def __init__(self, key: bytes, state: int, traits: int, since: int, size: int, head: Extent) -> None:
        self.key = key
        self.state = state
        self.traits = traits
        self.since = since  # when it was seen to be outdated or being written, in seconds since 1970; else 0
        self.size = size  # of the text; with NO_ROOM, of as much as had been read
        self.head = head

    @classmethod
    def at(cls, listed: bytes, start: int) -> "Entry":
        """The entry at an offset in the list."""
        state, traits, since, size, *head = memoryview(listed)[start + _KEY_SIZE : start + cls.SIZE].cast("Q")
        return cls(listed[start : start + _KEY_SIZE], state, traits, since, size, Extent(*head))

    def __bytes__(self) -> bytes:
        return self.key + _words(self.state, self.traits, self.since, self.size) + bytes(self.head)

    @property
    def stamp(self) -> bytes:
        """That of its file."""
        return self.key[:STAMP_SIZE]

    @property
    def file_id(self) -> bytes:
        """The device and inode."""
        return self.key[:_FILE_ID_SIZE]

    @property
    def format(self) -> bytes:
        """The name of the archive's format, or nothing."""
        return self.key[STAMP_SIZE : STAMP_SIZE + 8].rstrip(b"\0")


def entries_in(listed: memoryview | None) -> list[Entry]:
    """The entries of a pool's list; none if that is missing or malformed."""
    rows = bytes(listed) if listed and not len(listed) % Entry.SIZE else b""
    return [Entry.at(rows, start) for start in range(0, len(rows), Entry.SIZE)]


class Section:
    """A row of a log's table: some megabytes of whole lines."""

    def __init__(self, digest: bytes, size: int, lines: int, filters: Extent, points: Extent) -> None:
        self.digest = digest
        self.size = size
        self.lines = lines
        self.filters = filters
        self.points = points  # the restart points that were met while it was read

    def __bytes__(self) -> bytes:
        return self.digest + _words(self.size, self.lines) + bytes(self.filters) + bytes(self.points)


class LogHead:
    """The rest of a log's record."""

    def __init__(self, counts: "tuple[int, ...]", digest: bytes, rows: bytes, path: bytes) -> None:
        self.counts = counts  # lines, words and characters, by the rules of a UTF-8 locale
        self.digest = digest  # of an archive's own bytes
        self.rows = rows  # the table of sections
        self.path = path  # from the pool's tree

    @classmethod
    def parse(cls, data: memoryview | None) -> "LogHead | None":
        """None if it is missing or malformed."""
        if data is None or len(data) < _HEAD_SIZE:
            return None
        *counts, sections = data[:32].cast("Q")
        if (end := _HEAD_SIZE + sections * _ROW_SIZE) > len(data):
            return None
        return cls(tuple(counts), bytes(data[32:_HEAD_SIZE]), bytes(data[_HEAD_SIZE:end]), bytes(data[end:]))

    def __bytes__(self) -> bytes:
        return _words(*self.counts, len(self)) + self.digest + self.rows + self.path

    def __len__(self) -> int:
        return len(self.rows) // _ROW_SIZE

    def section(self, number: int) -> Section:
        """One row of the table."""
        row = self.rows[number * _ROW_SIZE : (number + 1) * _ROW_SIZE]
        size, lines, *places = memoryview(row)[DIGEST_SIZE:].cast("Q")
        return Section(row[:DIGEST_SIZE], size, lines, Extent(*places[:3]), Extent(*places[3:]))

    def sections(self) -> list[Section]:
        """All the rows."""
        return [*map(self.section, range(len(self)))]


def pack_point(offset: int, data: bytes) -> bytes:
    """A restart point as a section stores it. They lie end to end."""
    return _words(offset, len(data)) + data


def points_in(packed: memoryview | None) -> "Iterator[tuple[int, memoryview]]":
    """The offset in the text and the data of each of a section's restart points."""
    while packed and len(packed) >= 16:
        offset, length = packed[:16].cast("Q")
        yield offset, packed[16 : 16 + length]
        packed = packed[16 + length :]


class LogIndex:
    """The logs of one pool that this process may use."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        listed = store.read(store.manifest.logs)
        self._listed = rows = bytes(listed) if listed and not len(listed) % Entry.SIZE else b""
        self._starts = {rows[start : start + _KEY_SIZE]: start for start in range(0, len(rows), Entry.SIZE)}
        self._keys: TrustedKeys | None = None  # made at the first look-up, since that reads /proc
        self._by_file: dict[bytes, list[int]] = {}

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def text_size(self) -> int:
        """The bytes of text in all its logs, including those that are outdated."""
        return sum(memoryview(self._listed).cast("Q")[_KEY_SIZE // 8 + 3 :: Entry.SIZE // 8])

    @property
    def is_small(self) -> bool:
        """Whether it has some text, but too little to be worth asking about if that is in memory."""
        return 0 < self.text_size <= ASKING_COST

    @property
    def has_archives(self) -> bool:
        """Whether any entry is that of an archive."""
        return any(self._listed[STAMP_SIZE :: Entry.SIZE])

    def find(self, stamp: bytes, format: str = "") -> Entry | None:
        """The entry for the file with this stamp. `format` is that of an archive, if it is to be unpacked."""
        if not self._listed:
            return None
        self._keys = self._keys or TrustedKeys(self.store)
        for trust_key in self._keys.for_stamp(stamp):
            if (start := self._starts.get(key_of(stamp, format, trust_key))) is not None:
                entry = Entry.at(self._listed, start)
                is_void = entry.state == BEING_WRITTEN and abs(time.time() - entry.since) > QUIET_SECONDS
                return None if is_void or entry.state == UNFINISHED else entry
        return None

    def head_of(self, entry: Entry) -> LogHead | None:
        """None if it is damaged."""
        return LogHead.parse(self.store.read(entry.head))

    def counts(self, stamp: bytes, format: str = "") -> tuple[int, int, int, int] | None:
        """The lines, words, characters and bytes of a file's text, by the rules of a UTF-8 locale."""
        entry = self.find(stamp, format)
        if not entry or entry.state != INDEXED or (head := self.head_of(entry)) is None:
            return None
        lines, words, characters = head.counts
        return lines, words, characters, entry.size

    def is_growing(self, stamp: bytes, path: bytes) -> bool:
        """Whether the file is known under this name with another size, and was written to lately."""
        if abs(time.time() - field_of(stamp, MTIME) / 1e9) > QUIET_SECONDS:
            return False
        if not self._by_file:
            for key, start in self._starts.items():
                self._by_file.setdefault(key[:_FILE_ID_SIZE], []).append(start)
        for start in self._by_file.get(stamp[:_FILE_ID_SIZE], ()):
            entry = Entry.at(self._listed, start)
            head = self.head_of(entry) if field_of(entry.stamp, SIZE) != field_of(stamp, SIZE) else None
            if head is not None and os.path.basename(head.path) == os.path.basename(path):
                return True
        return False
