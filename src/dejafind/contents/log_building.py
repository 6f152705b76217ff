"""Reads one log, section by section, and makes the filters of those sections that the pool lacks."""

import mmap
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from dejafind import _native
from dejafind.blocks.archives import DamagedArchive, RestartPoint, read_with_points
from dejafind.blocks.jobs import OpenFile
from dejafind.contents import logs
from dejafind.contents.building import BINARY_WITHIN
from dejafind.contents.logs import Entry, LogHead
from dejafind.errors import DejaError, is_shortage
from dejafind.pool import Extent
from dejafind.query.stamps import SIZE, field_of
from dejafind.store.store import Store
from dejafind.system.directory import AT_CWD

# A piece that passes in vain costs 0.1 ms, or 3 ms in an archive. Smaller ones would repeat more grams.
PIECE_BYTES = 256 << 10
SECTION_BYTES = _native.MOST_SECTION_PIECES * PIECE_BYTES
FILTER_SHARE = 0.08  # of the text
_SMALL_FILTER = (
    4 << 10
)  # a short text repeats few grams, so its filter may take this much, or a quarter of it
# Of a filter's bits, for each kind of gram in native/index/section.h. An id has many grams, and so needs
# less for each.
_SHARES = bytes([5, 6, 16, 20, 14, 34, 5])
POINT_SPACING = 2 << 20  # a point of gzip takes about 10 kB
_SHARE_OF_CAP = 0.9  # logs leave the rest to names and segments

_CHUNK_BYTES = 256 << 10
_COUNTING = _native.COUNT_WORDS | _native.COUNT_CHARS | _native.COUNT_UTF8
_SAMPLE_BYTES, _BYTES_AN_ID = 32 << 10, 1024
_ID = re.compile(rb"\b(?=[a-f.:-]{0,7}\d)[\da-f][\da-f.:-]{7,}", re.IGNORECASE)


def has_room(store: Store, text_size: int, unsaved: int = 0) -> bool:
    """Whether the cap leaves room for the filters of so much text, after some unsaved bytes."""
    used = (store.pool.size if store.pool else 0) + unsaved
    return used + text_size * FILTER_SHARE <= store.cache.settings.cap * _SHARE_OF_CAP


def open_log(path: bytes) -> OpenFile | None:
    """None if it cannot be opened, which a search will report."""
    try:
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOATIME
        return OpenFile(_native.open_below(AT_CWD, path, flags)) if len(path) < 4096 else None
    except OSError as error:
        if is_shortage(error):
            raise
        return None


def is_full_of_ids(path: bytes, size: int) -> bool:
    """Whether the middle of a file has many different long numbers, addresses or times.

    A segment's trigrams would pass every piece of such a file for any id.
    """
    try:
        sample = os.pread(file.number, _SAMPLE_BYTES, size // 2) if (file := open_log(path)) else b""
    except OSError as error:
        if is_shortage(error):
            raise
        return False
    return b"\0" not in sample and len(set(_ID.findall(sample))) >= _SAMPLE_BYTES // _BYTES_AN_ID


@dataclass
class NewSection:
    """A section of a log that is being built. Each part is an extent once a pool holds it."""

    digest: bytes
    size: int
    lines: int
    points: bytes | Extent
    filters: bytes | Extent | None = None  # until they are made


@dataclass
class Reusable:
    """What a pool holds that a new log can share. Threads may call these."""

    filters: Callable[[bytes], Extent | None]  # those for the text with this digest
    archive: Callable[[bytes, str], tuple[Entry, LogHead] | None]  # the record for this digest and format


class LogBuild:
    """One log on its way into a pool. One thread at a time calls `read_section`, until it is not `is_open`.

    `state` is then that of its entry, or None if it is to have none.
    """

    def __init__(self, path: bytes, stamp: bytes, format: str) -> None:
        """The path starts at the pool's tree."""
        self.path = path
        self.stamp = stamp
        self.format = format
        self.state: int | None = logs.UNFINISHED
        self.traits = 0
        self.digest = bytes(logs.DIGEST_SIZE)
        self.sections: list[NewSection] = []
        self.counts: tuple[int, ...] = (0,) * len(_native.TextCounts.__match_args__)
        self._file: OpenFile | None = None
        self._chunks: Iterator[bytes | RestartPoint] = iter(())
        self._carried = b""  # text that has been read, and belongs to the next section

    @property
    def is_open(self) -> bool:
        """Whether there is more to read."""
        return self.state == logs.UNFINISHED

    @property
    def size(self) -> int:
        """The bytes of text so far."""
        return sum(section.size for section in self.sections)

    def end(self, state: int | None) -> None:
        """Read no more."""
        self.state, self._file, self._chunks, self._carried = state, None, iter(()), b""

    def read_section(
        self, tree: bytes, buffer: mmap.mmap, reusable: Reusable, takes_lease: bool
    ) -> NewSection | None:
        """Read the next section into the buffer, and give it if it lacks filters."""
        section, state = None, self.state
        try:
            if self._file is None:
                state = self._begin(os.path.join(tree, self.path), reusable, takes_lease)
            if state == logs.UNFINISHED:
                section, state = self._fill(buffer)
        except DamagedArchive:
            state = logs.DAMAGED_ARCHIVE
        except (OSError, DejaError) as error:  # these are not of the file's bytes, so nothing is stored
            if is_shortage(error):
                raise
            state = None
        if state is not None and self._file and not self._has_its_stamp(self._file):
            state = logs.BEING_WRITTEN
        if section:
            section.filters = reusable.filters(section.digest)
            self.sections.append(section)
        if state != logs.UNFINISHED:  # only now, since another thread may store it at any moment
            self.end(state)
        return (
            section if section and not section.filters and state in (logs.UNFINISHED, logs.INDEXED) else None
        )

    def _has_its_stamp(self, file: OpenFile) -> bool:
        return _native.stamps_of_files(file.number, b"\0") == self.stamp

    def _begin(self, path: bytes, reusable: Reusable, takes_lease: bool) -> int | None:
        self._file = file = open_log(path)
        if file is None:
            return None
        if not (_native.has_no_writer(file.number, takes_lease) and self._has_its_stamp(file)):
            return logs.BEING_WRITTEN
        self._chunks = self._own_bytes(file)
        if not self.format:
            return logs.UNFINISHED
        digest = sha256()
        for chunk in self._own_bytes(file):
            digest.update(chunk)
        self.digest = digest.digest()
        if known := reusable.archive(self.digest, self.format):
            entry, head = known
            self.traits, self.counts = entry.traits, head.counts
            self.sections = [
                NewSection(one.digest, one.size, one.lines, one.points, one.filters)
                for one in head.sections()
            ]
            return logs.INDEXED
        self._chunks = read_with_points(file.number, self.format, POINT_SPACING)
        return logs.UNFINISHED

    def _own_bytes(self, file: OpenFile) -> Iterator[bytes]:
        offset, size = 0, field_of(self.stamp, SIZE)
        while chunk := os.pread(file.number, min(_CHUNK_BYTES, size - offset), offset):
            offset += len(chunk)
            yield chunk

    def _fill(self, buffer: mmap.mmap) -> tuple[NewSection | None, int]:
        """A section is as many whole lines as fit, so that the same text is always cut at the same places."""
        points, filled = [], 0
        item: bytes | RestartPoint | None = self._carried
        while item is not None:
            if isinstance(item, RestartPoint):
                points += [logs.pack_point(item.offset, item.data)] * bool(item.offset)
            else:
                taken = min(len(item), len(buffer) - filled)
                buffer[filled : filled + taken], self._carried = item[:taken], item[taken:]
                is_early = not self.sections and filled < BINARY_WITHIN
                filled += taken
                if is_early and _is_binary(buffer[: min(filled, BINARY_WITHIN)]):
                    return None, logs.BINARY
                if filled == len(buffer):
                    break
            item = next(self._chunks, None)
        state = logs.INDEXED if item is None else logs.UNFINISHED
        size = filled if item is None else buffer.rfind(b"\n") + 1
        if not size:
            return None, state if item is None else logs.LONG_LINE
        self._carried = buffer[size:filled] + self._carried
        with memoryview(buffer)[:size] as text:
            self.traits |= logs.HAS_NUL * (_native.first_nul(text) >= 0)
            self.traits |= logs.HAS_MARK * (not self.sections and buffer[:3] == b"\xef\xbb\xbf")
            lines_before, self.counts = self.counts[0], _native.count_text(self.counts, text, _COUNTING)
            return NewSection(
                sha256(text).digest(), size, self.counts[0] - lines_before, b"".join(points)
            ), state


def _is_binary(start: bytes) -> bool:
    """UTF-16 counts too, since it is searched after decoding."""
    return b"\0" in start or start.startswith((b"\xff\xfe", b"\xfe\xff"))


def make_filters(section: NewSection, buffer: mmap.mmap) -> None:
    """Give a section its filters. Its text is at the start of the buffer."""
    room = max(int(section.size * FILTER_SHARE), min(section.size // 4, _SMALL_FILTER))
    with memoryview(buffer)[: section.size] as text:
        section.filters = _native.build_section(text, PIECE_BYTES, room, _SHARES)
