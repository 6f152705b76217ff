"""What goes into a segment: which files, and how many bits each gram is worth."""

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from dejafind import _native
from dejafind.contents.segments import MOST_TEXT, ContentIndex, Head, credentials_key, is_of, segments_in
from dejafind.query.stamps import DEVICE, INODE, STAMP_SIZE, column, cost_of, field_of, whole_second_device
from dejafind.system import writers

# A segment is half a second's work, which is all that an interruption loses. Building it takes 50 MB.
SEGMENT_COST = 48 << 20
# Smaller pieces leave less to scan, but the pool is larger and takes longer to build. For the Linux
# tree it is 10.9% of the text, and would be 11.8% with 12 KiB.
PIECE_BYTES = 16 << 10
MOST_BINARY = 16 << 20  # a larger binary file is not read just to count it
BINARY_WITHIN = 32 << 10  # well inside what ripgrep reads first

# A trigram sets a bit for each of these shares of the segment's pieces that it stays under. So the rare ones,
# on which a short word depends, are nearly exact, and those that most pieces have cost nothing.
_RARITIES = (0.4, 0.2, 0.1, 0.06, 0.03, 0.02, 0.01, 0.005)
_LONG_WEIGHT = 3
_ROOM_FOR_A_BIT = 1.6  # leaves a filter just under half full

_MOST_OUTDATED = 0.3  # the share of a segment's cost that may have changed before it is built again
_MOST_SMALL_SEGMENTS = 8


@dataclass
class SegmentFiles:
    """The files for one segment. Paths start at the pool's tree."""

    paths: bytearray = field(default_factory=bytearray)
    stamps: bytearray = field(default_factory=bytearray)
    cost: int = 0
    whole_second_device: int = 0  # if not 0, all its files are on this device and have whole-second ctimes

    def __len__(self) -> int:
        return len(self.stamps) // STAMP_SIZE


class BuiltSegment(NamedTuple):
    """A segment that is ready to be stored."""

    parts: list[bytes]  # the head, the rows, the counts and the paths
    stamps: bytes  # of the files that could be taken into it


def each(paths: bytes, stamps: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Packed paths and stamps, pair by pair."""
    starts = range(0, len(stamps), STAMP_SIZE)
    return zip(paths.split(b"\0"), (stamps[at : at + STAMP_SIZE] for at in starts), strict=False)


def place(groups: list[SegmentFiles], path: bytes, stamp: bytes) -> None:
    """Add a file to the last group of its kind, or to a new one if that is full."""
    cost = cost_of(stamp)
    kind = whole_second_device(stamp)
    group = groups[-1] if groups else None
    if group is not None and group.whole_second_device != kind:
        group = next((group for group in reversed(groups) if group.whole_second_device == kind), None)
    if group is None or group.cost + cost > SEGMENT_COST:
        groups.append(group := SegmentFiles(whole_second_device=kind))
    group.paths += path + b"\0"
    group.stamps += stamp
    group.cost += cost


def build(
    tree: bytes, files: SegmentFiles, cancelled: bytearray, takes_leases: bool, logs: Container[bytes] = ()
) -> BuiltSegment:
    """Read the files into a segment. Another thread ends it early by setting the byte in `cancelled`.

    The files whose stamps are in `logs` have their grams elsewhere, and are only counted.
    """
    paths, stamps = bytes(files.paths), bytes(files.stamps)
    above = os.path.join(tree, b"")
    whole_paths = above + paths[:-1].replace(b"\0", b"\0" + above) + b"\0"
    limits = PIECE_BYTES, MOST_TEXT, MOST_BINARY, BINARY_WITHIN
    are_logs = bytes([stamp in logs for _, stamp in each(paths, stamps)])
    taken, *parts = _native.build_segment(
        whole_paths, stamps, are_logs, limits, _weights, cancelled, takes_leases
    )
    return BuiltSegment(
        [*parts, _native.compress(paths, taken, 0)], _native.compress(stamps, taken, STAMP_SIZE)
    )


def _weights(pieces: int) -> tuple[bytes, int, float]:
    """The bits for a trigram by how many pieces hold it, those for a long gram, and the columns a bit."""
    # In a segment of a few pieces every gram looks common, yet their filters cost next to nothing.
    shares = [holders / (pieces + 100) for holders in range(pieces + 1)]
    by_holders = bytes(sum(share < rarity for rarity in _RARITIES) for share in shares)
    return by_holders, _LONG_WEIGHT, _ROOM_FOR_A_BIT / _native.FILTER_ROWS


def damaged(index: ContentIndex) -> list[int]:
    """The names of the segments that fail a checksum, are malformed, or were for an earlier mounting."""
    trust_key = credentials_key()
    store, usable = index.store, {head.segment.name for head in index.heads}
    return [
        segment.name
        for segment in segments_in(store.read(store.manifest.segments))
        if (segment.name not in usable and is_of(trust_key, segment))
        or any(store.read(part) is None for part in segment.parts)
    ]


def outdated(index: ContentIndex, root: int) -> tuple[list[int], Iterator[tuple[bytes, bytes]]]:
    """The names of the segments to build again, and their files that are still current.

    They are the largely outdated ones, and the small ones once they are many. `root` is a descriptor of the
    pool's tree.
    """
    small = [head for head in index.heads if cost_of(bytes(head.stamps)) < SEGMENT_COST // 8]
    names, current = [], []
    for head in index.heads:
        paths, stamps = _current(index, head, root)
        crowded = len(small) > _MOST_SMALL_SEGMENTS and head in small
        if crowded or cost_of(stamps) < (1 - _MOST_OUTDATED) * cost_of(bytes(head.stamps)):
            names.append(head.segment.name)
            current.append(each(paths, stamps))
    return names, chain(*current)


def _current(index: ContentIndex, head: Head, root: int) -> tuple[bytes, bytes]:
    """The paths and stamps of a segment's files that are unchanged, and in no later segment."""
    paths, stamps = bytes(index.store.read(head.segment.paths) or b""), bytes(head.stamps)
    unchanged = _native.still_stamped(root, paths, stamps)
    numbers = memoryview(index.kernel.number(stamps)).cast("I")
    mask = bytes(same and numbers[at] == head.first_file + at for at, same in enumerate(unchanged))
    return _native.compress(paths, mask, 0), _native.compress(stamps, mask, STAMP_SIZE)


def without_writers(groups: list[SegmentFiles]) -> list[SegmentFiles]:
    """The same files, less those that /proc shows to be open for writing."""
    inodes = {inode for group in groups for inode in column(bytes(group.stamps), INODE)}
    written = writers.open_for_writing(inodes) if inodes else None
    if not written:
        return groups
    kept: list[SegmentFiles] = []
    for group in groups:
        for path, stamp in each(bytes(group.paths), bytes(group.stamps)):
            if (field_of(stamp, DEVICE), field_of(stamp, INODE)) not in written:
                place(kept, path, stamp)
    return kept
