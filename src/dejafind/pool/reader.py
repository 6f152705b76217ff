"""The format of a pool, and how to find its latest commit.

A pool is two root slots followed by data that is only ever appended. A commit overwrites the older slot, so
the newer one survives any crash. Opening a pool only chooses a slot, and needs no lock and no recovery pass.
A slot may also reserve a short window after its data, for small commits that carry their own roots.
"""

import os
import stat

from dejafind import _native
from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

MAGIC = b"DEJAPOOL"
VERSION = 1
SLOT_SIZE = 4096
DATA_START = 2 * SLOT_SIZE
ROOT_START = 64
ALIGNMENT = 64
MAX_ROOT = SLOT_SIZE - ROOT_START
MAX_WINDOW = 1 << 20


class PoolError(DejaError):
    """The pool cannot be used as asked."""


class PoolBusy(PoolError):
    """Another writer has the pool."""


class PoolDamaged(PoolError):
    """The file is not a pool, is cut short, or fails a checksum."""


class PoolTooNew(PoolError):
    """The file has a later format than this version reads."""


class Extent:
    """Where some appended bytes lie, and their checksum. Keep `bytes(extent)` in the root or other data."""

    __slots__ = ("checksum", "length", "offset")
    SIZE = 24

    def __init__(self, offset: int, length: int, checksum: int) -> None:
        self.offset = offset
        self.length = length
        self.checksum = checksum

    @classmethod
    def from_bytes(cls, buffer: "ReadableBuffer", at: int = 0) -> "Extent":
        """Unpack the extent at offset `at`. Raises PoolDamaged if the buffer is too short."""
        packed = memoryview(buffer).cast("B")[at : at + cls.SIZE]
        if at < 0 or len(packed) != cls.SIZE:
            raise PoolDamaged(f"no room for an extent at byte {at} of its record")
        return cls(*packed.cast("Q"))

    def __bytes__(self) -> bytes:
        return (self.offset | self.length << 64 | self.checksum << 128).to_bytes(self.SIZE, "little")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extent) and bytes(self) == bytes(other)

    def __hash__(self) -> int:
        return hash(bytes(self))

    def __repr__(self) -> str:
        return f"Extent({self.offset}, {self.length}, {self.checksum:#x})"


class Commit:
    """One state of the pool. `slot` is the offset of the slot that holds it or that reserved its window."""

    __slots__ = ("end", "generation", "root", "slot", "window_end", "window_start")

    def __init__(
        self, generation: int, end: int, root: bytes, slot: int, window_start: int, window_end: int
    ) -> None:
        self.generation = generation
        self.end = end
        self.root = root
        self.slot = slot
        self.window_start = window_start
        self.window_end = window_end


def _commit_in_slot(header: memoryview, at: int) -> Commit | None:
    """The commit in the slot at offset `at`, or None if the slot is not valid."""
    version, checksum, generation, end, window_end, root_length = header[at + 8 : at + 56].cast("Q")
    if header[at : at + 8] != MAGIC or version != VERSION or root_length > MAX_ROOT:
        return None
    covered = header[at + 24 : at + ROOT_START + root_length]
    if checksum != _native.checksum(covered) or generation >> 63:
        return None
    if not DATA_START <= end <= window_end <= end + MAX_WINDOW:
        return None
    return Commit(generation, end, bytes(covered[ROOT_START - 24 :]), at, end, window_end)


def open_own_file(path: str, access: int) -> int:
    """Open `path`. Raises PoolError unless it is a regular file of this user's."""
    try:
        descriptor = os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        if os.path.islink(path):
            raise PoolError(f"{path}: a pool must not be a symbolic link") from None
        raise
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
        return descriptor
    os.close(descriptor)
    cause = "belongs to another user" if stat.S_ISREG(status.st_mode) else "is not a regular file"
    raise PoolError(f"{path}: the pool {cause}")


def _newer_slot(descriptor: int, path: str) -> Commit:
    previous = None
    while True:
        header = os.pread(descriptor, DATA_START, 0)
        if len(header) < DATA_START:
            break
        view = memoryview(header)
        first, second = _commit_in_slot(view, 0), _commit_in_slot(view, SLOT_SIZE)
        if first and second:
            return first if first.generation >= second.generation else second
        # Read again until nothing changes: a slot also looks torn while a writer is writing it.
        if header == previous:
            if intact := first or second:
                return intact
            break
        previous = header
    marked = [at for at in (0, SLOT_SIZE) if header.startswith(MAGIC, at)]
    if not marked:
        raise PoolDamaged(f"{path}: not a pool")
    version = min(int.from_bytes(header[at + 8 : at + 16], "little") for at in marked)
    if version > VERSION:
        raise PoolTooNew(f"{path}: the pool has format {version}, and this dejafind reads {VERSION}")
    cause = "is cut short" if len(header) < DATA_START else "has no whole root"
    raise PoolDamaged(f"{path}: the pool {cause}")


def _follow_window(commit: Commit, window: memoryview) -> None:
    """Advance `commit` through the small commits in the window, up to the first that is not intact."""
    start = commit.window_start
    while (at := commit.end + -commit.end % ALIGNMENT - start) + ALIGNMENT <= len(window):
        checksum, generation, end, root_length = window[at : at + 32].cast("Q")
        if generation != commit.generation + 1 or root_length > MAX_ROOT:
            return
        stop = end - start
        if not at + ALIGNMENT + root_length <= stop <= len(window):
            return
        if checksum != _native.checksum(window[at + 8 : stop]):
            return
        commit.generation, commit.end, commit.root = generation, end, bytes(window[stop - root_length : stop])


def latest_commit(descriptor: int, path: str) -> Commit:
    """The latest intact commit of the open file. `path` is only for messages."""
    commit = _newer_slot(descriptor, path)
    # Take the size only after reading the slots, since a writer grows the file before it writes a slot.
    file_size = os.lseek(descriptor, 0, os.SEEK_END)
    if commit.window_end > file_size:
        raise PoolDamaged(f"{path}: the pool is cut short, to {file_size} of {commit.window_end} bytes")
    if commit.window_end > commit.end:
        _follow_window(commit, memoryview(os.pread(descriptor, commit.window_end - commit.end, commit.end)))
    return commit
