"""A crash-safe memory-mapped store that knows nothing of files or searches. See docs/python.md.

    reader  the format, and finding the latest commit
    writer  transactions
    media   writes and barriers, for the page cache and for persistent memory
    files   the writer's lock, and replacing the file

`Pool` joins the reader to the writer. It is here, and not in a module of its own, to spare every search an
import. Most searches only read, so the writer is imported on first use.
"""

import os

import dejafind
from dejafind import _native
from dejafind.pool.reader import (
    DATA_START,
    Commit,
    Extent,
    PoolBusy,
    PoolDamaged,
    PoolError,
    PoolTooNew,
    latest_commit,
    open_own_file,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.pool.writer import Transaction, Writer

__all__ = ["Extent", "Pool", "PoolBusy", "PoolDamaged", "PoolError", "PoolTooNew", "Transaction", "open"]


class Pool:
    """A view of one commit. It changes only when a transaction begun on this object commits."""

    root: bytes
    data: memoryview
    size: int
    generation: int
    _uncommitted: list[Extent]  # what the latest transaction appended, until it commits

    def __init__(self, path: str, flush: str | None, commit: Commit, view: memoryview, dax: bool) -> None:
        self.path = path
        self._forced_method = flush
        # Holds at most one. It is a list because `pop` is atomic, so only one thread can take the writer.
        self._idle_writers: list[Writer] = []
        self._closed = False
        self._move_to(commit, view, dax)

    def _move_to(self, commit: Commit, view: memoryview, dax: bool) -> None:
        self.data = view[: commit.end]
        self.size = commit.end
        self.root = commit.root
        self.generation = commit.generation
        self._dax = dax
        self._uncommitted = []

    def _at(self, commit: Commit, view: memoryview, dax: bool) -> "Pool":
        """Another view of the same pool, which shows `commit`."""
        other = Pool(self.path, self._forced_method, commit, view, dax)
        other._uncommitted = self._uncommitted
        return other

    @property
    def flush_method(self) -> str:
        """How a commit is made durable: by msync, or by the named cache-line instruction."""
        return self._forced_method or (_native.flush_methods()[0] if self._dax else "msync")

    def read(self, extent: Extent) -> memoryview:
        """The extent's bytes, uncopied. Raises PoolDamaged if they are out of bounds or corrupt.

        An extent that is not committed, or only since this view was taken, raises a plain PoolError.
        """
        self._check_open()
        start, end = extent.offset, extent.offset + extent.length
        data = self.data
        if not DATA_START <= start <= end <= len(data):
            raise self._unreadable(extent, "lie outside the pool's data")
        view = data[start:end]
        if _native.checksum(view) != extent.checksum:
            raise self._unreadable(extent, "fail their checksum")
        return view

    def _unreadable(self, extent: Extent, damage: str) -> PoolError:
        start, end = extent.offset, extent.offset + extent.length
        subject = f"{self.path}: bytes {start} to {end}"
        if self.size <= start <= end and self._is_committed_since(extent):
            return PoolError(f"{subject} were committed after this view was taken: open the pool again")
        if extent in self._uncommitted:
            return PoolError(f"{subject} are not committed: read them after their transaction has succeeded")
        return PoolDamaged(f"{subject} {damage}")

    def _is_committed_since(self, extent: Extent) -> bool:
        try:
            with open(self.path) as latest:
                view = latest.data[extent.offset : extent.offset + extent.length]
                return (
                    extent.offset + extent.length <= latest.size and _native.checksum(view) == extent.checksum
                )
        except (OSError, PoolError):
            return False

    def transaction(self, *, wait: bool = False) -> "Transaction":
        """Begin appending to the latest commit of the file that now has this pool's path.

        Raises PoolBusy if another writer has the pool, unless `wait` is true.
        """
        self._check_open()
        # An import statement here would cost microseconds, which shows in a commit to persistent memory.
        return dejafind.pool.Transaction(self, wait)

    def rewrite(self, *, wait: bool = False) -> "Transaction":
        """Begin a transaction that fills a new file, which replaces the old one when it commits."""
        from dejafind.pool.writer import Rewrite

        self._check_open()
        return Rewrite(self, wait)

    def close(self) -> None:
        """Release the file. Memory views that the caller still holds stay valid."""
        self._closed = True
        self._idle_writers.clear()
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
    """Open the pool at `path` at its latest commit. With `create`, a missing one is made.

    `flush` forces a method of making commits durable. Raises PoolError if this CPU lacks it.
    """
    if flush not in (None, "msync") and flush not in _native.flush_methods():
        known = ", ".join([*_native.flush_methods(), "msync"])
        raise PoolError(f"this CPU has no flush method {flush!r}; it has {known}")
    name = os.fsdecode(path)
    if not name.startswith("/"):  # a transaction opens it again, perhaps after a chdir
        name = os.path.join(os.getcwd(), name)  # noqa: TID251 (a library's paths are the process's)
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


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "Transaction":
            raise AttributeError(f"module 'dejafind.pool' has no attribute {name!r}")
        from dejafind.pool.writer import Transaction

        globals()[name] = Transaction
        return Transaction
