"""Transactions.

A commit is: append, barrier, write the older slot, barrier. A run of small commits drops the first barrier,
which halves their cost: the slot then carries a checksum of the appended bytes, its tail, and a reader passes
over a slot whose tail did not arrive. That is sound only if the commit to fall back on, and the file's size,
are known to be durable, so only the writer that made the last commit may do it.
"""

import fcntl
import os

from dejafind import _native
from dejafind.pool import files
from dejafind.pool.media import Medium, medium_for
from dejafind.pool.reader import (
    DATA_START,
    MAX_ROOT,
    ROOT_START,
    SLOT_SIZE,
    Commit,
    Extent,
    Pool,
    PoolError,
    latest_commit,
    read_slots,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

ALIGNMENT = 64
# Smaller appends are gathered into one write.
_GATHER = 256 << 10
# Every reader checksums the tail on opening; this much takes a few microseconds.
_MAX_TAIL = 32 << 10
# Zeros written ahead of a run of small commits: syncing a file that has grown costs a journal commit as well.
_SLACK = 256 << 10


class Transaction:
    """The one writer of a pool. As a context manager it commits on a clean exit, and else leaves no trace."""

    base: Pool
    _lock: files.Descriptor | None = None

    def __init__(self, pool: Pool, wait: bool) -> None:
        self._pool = pool
        self._pending = bytearray()
        self._size_to_restore: int | None = None
        self._lock, self._file = files.lock_pool(pool.path, wait)
        try:
            self._begin()
        except BaseException:
            self._end()
            raise

    @property
    def root(self) -> bytes:
        return self._root

    @root.setter
    def root(self, root: "ReadableBuffer") -> None:
        self._check_active()
        view = memoryview(root)
        if view.nbytes > MAX_ROOT:
            raise ValueError(f"a root holds at most {MAX_ROOT} bytes, not {view.nbytes}")
        self._root = bytes(view)

    def append(self, *buffers: "ReadableBuffer") -> Extent:
        """Add the buffers, joined, at the next multiple of 64 bytes."""
        self._check_active()
        views = [view.cast("B") for buffer in buffers if (view := memoryview(buffer)).nbytes]
        length = sum(map(len, views))
        self._pending += bytes(-(self._written + len(self._pending)) % ALIGNMENT)
        offset = self._written + len(self._pending)
        if length < _GATHER:
            joined = b"".join(views)
            self._add(joined)
            return Extent(offset, length, _native.checksum(joined))
        for view in views:
            self._add(view)
        self._drain()
        whole = views[0] if len(views) == 1 else self._medium.view[offset : offset + length]
        return Extent(offset, length, _native.checksum(whole))

    def __enter__(self) -> "Transaction":
        self._check_active()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self._check_active()
                commit = self._commit()
                if not self._pool._closed:
                    self._pool._show(commit, self._medium.view, self._medium.dax)
                    self._pool._medium = self._medium
        finally:
            self._end()

    def __del__(self) -> None:
        self._end()

    def _begin(self) -> None:
        pool, descriptor = self._pool, self._file.number
        self._slots = read_slots(descriptor, pool.path)
        self._last = latest_commit(self._slots, descriptor, pool.path)
        medium = pool._medium
        if medium is None or medium.identity != self._file.identity:
            medium = medium_for(descriptor, pool._forced)
        medium.descriptor = descriptor
        medium.file_size = os.lseek(descriptor, 0, os.SEEK_END)
        medium.map(medium.file_size)
        self.base = Pool(pool.path, pool._forced, self._last, medium.view, medium.dax)
        self._root = self._last.root
        self._prepare(medium)

    def _prepare(self, medium: Medium) -> None:
        self._medium = medium
        self._written = self._last.end
        self._size_to_restore = medium.file_size
        self._settled = medium.settled == (self._last.generation, medium.file_size)
        if not self._settled:
            files.remove_draft(self._pool.path)
        if self._slots[0] is not self._last:
            # A slot whose tail was lost would come back to life if we happened to append the same bytes.
            medium.write(self._slots[0].slot_offset + 16, bytes(8))
            medium.barrier()

    def _add(self, data: bytes | memoryview) -> None:
        if len(data) >= _GATHER:
            self._drain()
            self._write(data)
        else:
            self._pending += data
            if len(self._pending) >= _GATHER:
                self._drain()

    def _drain(self) -> None:
        if self._pending:
            self._write(self._pending)
            self._pending = bytearray()

    def _write(self, data: bytes | bytearray | memoryview) -> None:
        self._medium.write(self._written, data)
        self._written += len(data)

    def _commit(self) -> Commit:
        medium, last = self._medium, self._last
        commit = Commit(last.generation + 1, self._written + len(self._pending), self._root)
        if commit.end == last.end and commit.root == last.root:
            return last
        in_a_run = self._settled and self._written == last.end and len(self._pending) <= _MAX_TAIL
        if in_a_run and commit.end <= medium.file_size:
            commit.tail_length, commit.tail_checksum = len(self._pending), _native.checksum(self._pending)
            self._drain()
        else:
            self._drain()
            if in_a_run:
                self._write_slack()
            if not self._settled:
                self._adopt_last_commit()
            medium.barrier()
        self._size_to_restore = None  # from here on a reader may see the commit
        medium.write(commit.slot_offset, bytes(commit))
        medium.barrier()
        medium.settled = (commit.generation, medium.file_size)
        return commit

    def _write_slack(self) -> None:
        try:
            self._medium.write(self._written, bytes(_SLACK))
        except OSError:  # no room for it; the commit itself has fitted
            os.ftruncate(self._file.number, self._written)
            self._medium.file_size = self._written

    def _adopt_last_commit(self) -> None:
        """Its writer may have been killed before its last barrier, and we will overwrite the other slot."""
        last = self._last
        self._medium.adopt(last.slot_offset, ROOT_START + len(last.root))
        self._medium.adopt(last.end - last.tail_length, last.tail_length)
        if self._slots[-1].generation == last.generation:  # the file's first commit: its name is new too
            files.persist_name(self._pool.path)

    def _check_active(self) -> None:
        if self._lock is None or self._lock.number < 0:
            raise PoolError(f"{self._pool.path}: the transaction has ended, or belongs to the parent process")

    def _end(self) -> None:
        if self._lock is None or self._lock.number < 0:
            return
        try:
            self._clean_up()
        except OSError:  # bytes past the last commit are harmless, and the first error is the one to report
            pass
        finally:
            self._file.close(unlock=False)
            self._lock.close()

    def _clean_up(self) -> None:
        size = self._size_to_restore
        if size is not None and os.lseek(self._file.number, 0, os.SEEK_END) > size:
            os.ftruncate(self._file.number, size)


class Rewrite(Transaction):
    """Compaction. Readers of the old file keep it until they close it."""

    _draft: files.Draft | None = None

    def _prepare(self, medium: Medium) -> None:
        path = self._pool.path
        files.remove_draft(path)
        self._draft = files.Draft.nameless(path) or files.Draft.named(path)
        self._medium = medium_for(self._draft.number, self._pool._forced)
        self._written = DATA_START

    def _commit(self) -> Commit:
        assert self._draft
        self._drain()
        commit = Commit(self._last.generation + 1, self._written, self._root)
        _seal(self._medium, commit)
        # If the pool was removed meanwhile it stays so, as it does after any other transaction.
        if self._file.is_at(self._pool.path):
            self._draft.replace()
            files.persist_name(self._pool.path)
            self._medium.settled = (commit.generation, self._medium.file_size)
        return commit

    def _clean_up(self) -> None:
        if self._draft:
            self._draft.discard()


def _seal(medium: Medium, commit: Commit) -> None:
    """Make a new file whole and durable. Nobody can see it yet, so one barrier is enough."""
    medium.write(0, bytes(commit).ljust(SLOT_SIZE, b"\0") * 2)
    medium.barrier()


def create_pool(path: str, flush: str | None) -> None:
    """Put an empty pool at `path`, unless another process is first. Its first commit persists its name."""
    empty = Commit(0, DATA_START, b"")
    if draft := files.Draft.nameless(path):
        try:
            _seal(medium_for(draft.number, flush), empty)
            draft.link(path)
        except FileExistsError:
            pass
        finally:
            draft.close()
        return
    # Creators take turns at the one name that a draft can have.
    directory = files.open_directory_of(path)
    try:
        fcntl.flock(directory.number, fcntl.LOCK_EX)
        if not os.path.lexists(path):
            draft = files.Draft.named(path)
            _seal(medium_for(draft.number, flush), empty)
            draft.replace()
    finally:
        if draft:
            draft.discard()
        directory.close()
