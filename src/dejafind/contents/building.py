"""What goes into a segment: which files, and how many bits each gram is worth."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from dejafind import _native
from dejafind.contents.index_filter import cost_of
from dejafind.contents.segments import ContentIndex, Head, credentials_key, is_of, segments_in
from dejafind.query import STAMP_SIZE
from dejafind.system import writers

# A segment is half a second's work, which is all that an interruption loses. Building it takes 50 MB.
SEGMENT_COST = 48 << 20
PIECE_BYTES = 64 << 10
MOST_TEXT = 128 << 20  # a larger file is searched live: its grams would take too much memory to hold
MOST_BINARY = 16 << 20  # a larger binary file is not read just to count it
BINARY_WITHIN = 32 << 10  # well inside what ripgrep reads first

# A trigram sets a bit for each of these shares of the segment's pieces that it stays under. So the rare ones,
# on which a short word depends, are nearly exact, and those that most pieces have cost nothing.
_RARITIES = (0.4, 0.2, 0.1, 0.06, 0.03, 0.02, 0.01, 0.005)
_LONG_WEIGHT = 3
_ROOM_FOR_A_BIT = 1.6  # leaves a filter just under half full
_ROWS = 1024

_MOST_DEAD = 0.3
_MOST_SMALL_SEGMENTS = 8

STAMP = struct.Struct("<QQQqq")


@dataclass
class Files:
    """The files for one segment. Paths start at the pool's tree."""

    paths: bytearray = field(default_factory=bytearray)
    stamps: bytearray = field(default_factory=bytearray)
    cost: int = 0
    whole_second_device: int = 0  # of all its files, if their ctimes are whole seconds; else none of them is

    def __len__(self) -> int:
        return len(self.stamps) // STAMP_SIZE


def each(paths: bytes, stamps: bytes) -> Iterator[tuple[bytes, bytes]]:
    starts = range(0, len(stamps), STAMP_SIZE)
    return zip(paths.split(b"\0"), (stamps[at : at + STAMP_SIZE] for at in starts), strict=False)


def place(groups: list[Files], path: bytes, stamp: bytes) -> None:
    cost = cost_of(stamp)
    device, *_, ctime = STAMP.unpack(stamp)
    kind = 0 if ctime % 10**9 else device
    group = next((group for group in reversed(groups) if group.whole_second_device == kind), None)
    if group is None or group.cost + cost > SEGMENT_COST:
        groups.append(group := Files(whole_second_device=kind))
    group.paths += path + b"\0"
    group.stamps += stamp
    group.cost += cost


def build(tree: bytes, files: Files, cancelled: bytearray, takes_leases: bool) -> tuple[list[bytes], bytes]:
    """The parts of a segment, and the stamps of the files that could be taken into it."""
    paths, stamps = bytes(files.paths), bytes(files.stamps)
    above = os.path.join(tree, b"")
    whole_paths = above + paths[:-1].replace(b"\0", b"\0" + above) + b"\0"
    limits = PIECE_BYTES, MOST_TEXT, MOST_BINARY, BINARY_WITHIN
    taken, *parts = _native.build_segment(whole_paths, stamps, limits, _weights, cancelled, takes_leases)
    return [*parts, _native.compress(paths, taken, 0)], _native.compress(stamps, taken, STAMP_SIZE)


def _weights(pieces: int) -> tuple[bytes, int, float]:
    # In a segment of a few pieces every gram looks common, yet their filters cost next to nothing.
    shares = [holders / (pieces + 100) for holders in range(pieces + 1)]
    by_holders = bytes(sum(share < rarity for rarity in _RARITIES) for share in shares)
    return by_holders, _LONG_WEIGHT, _ROOM_FOR_A_BIT / _ROWS


def damaged(contents: ContentIndex) -> list[int]:
    """The names of the segments that fail a checksum, are malformed, or were for an earlier mounting."""
    trust_key = credentials_key()
    store, usable = contents.store, {head.segment.name for head in contents.heads}
    return [
        segment.name
        for segment in segments_in(store.read(store.manifest.segments))
        if (segment.name not in usable and is_of(trust_key, segment))
        or any(store.read(part) is None for part in segment.parts)
    ]


def retire(contents: ContentIndex, root: int) -> tuple[list[int], Iterator[tuple[bytes, bytes]]]:
    """The names of the segments to build again, and their files that are still current.

    They are the largely outdated ones, and the small ones once they are many. `root` is a descriptor of the
    pool's tree.
    """
    small = [head for head in contents.heads if cost_of(bytes(head.stamps)) < SEGMENT_COST // 8]
    names, current = [], []
    for head in contents.heads:
        paths, stamps = _current(contents, head, root)
        crowded = len(small) > _MOST_SMALL_SEGMENTS and head in small
        if crowded or cost_of(stamps) < (1 - _MOST_DEAD) * cost_of(bytes(head.stamps)):
            names.append(head.segment.name)
            current.append(each(paths, stamps))
    return names, chain(*current)


def _current(contents: ContentIndex, head: Head, root: int) -> tuple[bytes, bytes]:
    """The paths and stamps of a segment's files that are unchanged, and in no later segment."""
    paths, stamps = bytes(contents.store.read(head.segment.paths) or b""), bytes(head.stamps)
    unchanged = _native.still_stamped(root, paths, stamps)
    numbers = memoryview(contents.index.number(stamps)).cast("I")
    mask = bytes(same and numbers[at] == head.first_file + at for at, same in enumerate(unchanged))
    return _native.compress(paths, mask, 0), _native.compress(stamps, mask, STAMP_SIZE)


def without_writers(groups: list[Files]) -> list[Files]:
    """The same files, less those that /proc shows to be open for writing."""
    inodes = {stamp[1] for group in groups for stamp in STAMP.iter_unpack(group.stamps)}
    written = writers.open_for_writing(inodes) if inodes else None
    if not written:
        return groups
    kept: list[Files] = []
    for group in groups:
        for path, stamp in each(bytes(group.paths), bytes(group.stamps)):
            if STAMP.unpack(stamp)[:2] not in written:
                place(kept, path, stamp)
    return kept
