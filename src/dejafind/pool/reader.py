"""The format, and all that a reader needs, in one module because every search imports it.

A pool is two root slots and then bytes that are only ever appended. A commit overwrites the older slot, so
the newer is whole whatever happens, and opening is just choosing a slot: no lock and no recovery pass.
A slot may also open a short window past its data, for small commits that carry their own roots.
"""

import os
import stat

import dejafind
from dejafind import _native
from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from dejafind.pool.writer import Transaction, Writer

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
    """One state of the pool. `slot` is the offset of the slot that holds it, or whose window does."""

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
    """A descriptor of the regular file at `path`, if it is this user's."""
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
        # A slot may only look torn because a writer is at it.
        if header == previous:
            if whole := first or second:
                return whole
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
    """Move `commit` on past each small commit that is whole."""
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
    commit = _newer_slot(descriptor, path)
    # Measured after the slots were read, since a writer grows the file before it writes a slot.
    file_size = os.lseek(descriptor, 0, os.SEEK_END)
    if commit.window_end > file_size:
        raise PoolDamaged(f"{path}: the pool is cut short, to {file_size} of {commit.window_end} bytes")
    if commit.window_end > commit.end:
        _follow_window(commit, memoryview(os.pread(descriptor, commit.window_end - commit.end, commit.end)))
    return commit


class Pool:
    """An unchanging view of one commit, until a transaction begun on this very object moves it on."""

    root: bytes
    data: memoryview
    size: int
    generation: int

    def __init__(self, path: str, flush: str | None, commit: Commit, view: memoryview, dax: bool) -> None:
        self.path = path
        self._forced = flush
        self._idle: list[Writer] = []  # at most one; in a list so that only one thread can take it
        self._closed = False
        self._show(commit, view, dax)

    def _show(self, commit: Commit, view: memoryview, dax: bool) -> None:
        self.data = view[: commit.end]
        self.size = commit.end
        self.root = commit.root
        self.generation = commit.generation
        self._dax = dax

    @property
    def flush_method(self) -> str:
        return self._forced or (_native.flush_methods()[0] if self._dax else "msync")

    def read(self, extent: Extent) -> memoryview:
        self._check_open()
        start, end = extent.offset, extent.offset + extent.length
        data = self.data
        if not DATA_START <= start <= end <= len(data):
            raise PoolDamaged(f"{self.path}: bytes {start} to {end} lie outside the pool's data")
        view = data[start:end]
        if _native.checksum(view) != extent.checksum:
            raise PoolDamaged(f"{self.path}: bytes {start} to {end} fail their checksum")
        return view

    def transaction(self, *, wait: bool = False) -> "Transaction":
        """Append to the latest commit of the file that now has this pool's path."""
        self._check_open()
        return dejafind.pool.Transaction(self, wait)

    def rewrite(self, *, wait: bool = False) -> "Transaction":
        """A transaction that fills a new file, and puts it in the place of the old one."""
        from dejafind.pool.writer import Rewrite

        self._check_open()
        return Rewrite(self, wait)

    def close(self) -> None:
        """Let go of the file. Views that are still held keep their mapping."""
        self._closed = True
        self._idle.clear()
        self.data = memoryview(b"")

    def _check_open(self) -> None:
        if self._closed:
            raise PoolError(f"{self.path}: the pool is closed")

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(
    path: "str | bytes | os.PathLike[str] | os.PathLike[bytes]",
    *,
    create: bool = False,
    flush: str | None = None,
) -> Pool:
    """The latest commit of the pool at `path`. `flush` forces a method of persisting: it runs or fails."""
    if flush not in (None, "msync") and flush not in _native.flush_methods():
        known = ", ".join([*_native.flush_methods(), "msync"])
        raise PoolError(f"this CPU has no flush method {flush!r}; it has {known}")
    name = os.fsdecode(path)
    if not name.startswith("/"):  # a transaction opens it again, perhaps after a chdir
        name = os.path.join(os.getcwd(), name)
    try:
        descriptor = open_own_file(name, os.O_RDONLY)
    except FileNotFoundError:
        if not create:
            raise
        from dejafind.pool.writer import create_pool

        create_pool(name, flush)
        descriptor = open_own_file(name, os.O_RDONLY)
    try:
        commit = latest_commit(descriptor, name)
        mapping, dax = _native.map_file(descriptor, commit.end, False)
    finally:
        os.close(descriptor)
    return Pool(name, flush, commit, memoryview(mapping), dax)
