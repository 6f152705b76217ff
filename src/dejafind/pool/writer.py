"""Transactions.

A commit is: append, barrier, write the older slot, barrier. In a run of small commits that is twice the
waiting it need be, and writes in two places. So a writer that commits a second time opens a window of zeros
past the data, and each small commit that fits there is one write, of a head, its data and its root under one
checksum, and one barrier. A reader stops at the first that is not whole. This is sound only if all before it
is durable, so only the writer that made the last commit may do it.
"""

import fcntl
import os

from dejafind import _native
from dejafind.pool import files
from dejafind.pool.media import Medium, medium_for
from dejafind.pool.reader import (
    ALIGNMENT,
    DATA_START,
    MAGIC,
    MAX_ROOT,
    ROOT_START,
    SLOT_SIZE,
    VERSION,
    Commit,
    Extent,
    Pool,
    PoolError,
    latest_commit,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Smaller appends are gathered into one write.
_GATHER = 256 << 10
# Room for 128 commits of 100 bytes. Opening a pool costs a few microseconds for each commit in its window.
_WINDOW = 32 << 10


def _words(a: int, b: int, c: int = 0, d: int = 0) -> bytes:
    """Four little-endian words. `struct` would add 0.5 ms of importing to every search that saves."""
    return (a | b << 64 | c << 128 | d << 192).to_bytes(32, "little")


def _slot(commit: Commit) -> bytes:
    fields = _words(commit.generation, commit.end, commit.window_end, len(commit.root))
    covered = fields + bytes(8) + commit.root
    return MAGIC + _words(VERSION, _native.checksum(covered))[:16] + covered


class Writer:
    """What a Pool keeps between its transactions, so that the next need not open, map or parse anything."""

    last: Commit
    settled = False  # `last` is this writer's own, and so is known to be durable

    def __init__(self, pool: Pool) -> None:
        self._path = pool.path
        self.file = files.PoolFile(pool.path)
        self.medium = medium_for(self.file.data.number, pool._forced)
        # The two slots' checksums, as they are now and as this writer left them.
        self._slots = self.medium.view[16:DATA_START].cast("Q")[:: SLOT_SIZE // 8]
        self._slots_as_left: list[int] = []

    def lock(self, wait: bool) -> bool:
        """Take the lock and find the latest commit; False if the file was replaced."""
        size, medium = self.file.lock(wait), self.medium
        if size is None:
            return False
        # Any other writer's first commit changes a slot.
        if not (self.settled and size == medium.file_size and self._slots_as_left == self._slots.tolist()):
            self.settled = False
            medium.file_size = size
            medium.map(size)
            self.last = latest_commit(medium.descriptor, self._path)
        return True

    def write_slot(self, commit: Commit) -> None:
        self.settled = False
        self.medium.write(commit.slot, _slot(commit))
        self.medium.barrier()
        self.last, self._slots_as_left, self.settled = commit, self._slots.tolist(), True

    def write_small(self, commit: Commit, record: bytearray) -> None:
        self.settled = False
        self.medium.write(self.last.end, record)
        self.medium.barrier()
        self.last, self.settled = commit, True


class Transaction:
    """The one writer of a pool. As a context manager it commits on a clean exit, and else leaves no trace."""

    _writer: Writer | None = None
    _size_to_restore: int | None = None

    def __init__(self, pool: Pool, wait: bool) -> None:
        self._pool = pool
        self._pending = bytearray()
        try:
            writer = pool._idle.pop()
        except IndexError:
            writer = Writer(pool)
        try:
            while not writer.lock(wait):
                writer.file.close()
                writer = Writer(pool)
            self._writer = writer
            self._last, self._root = writer.last, writer.last.root
            self._base_medium = self._medium = writer.medium
            self._prepare(writer)
        except BaseException:
            self._end()
            writer.file.close()
            raise

    @property
    def base(self) -> Pool:
        medium = self._base_medium
        return Pool(self._pool.path, self._pool._forced, self._last, medium.view, medium.dax)

    @property
    def root(self) -> bytes:
        return self._root

    @root.setter
    def root(self, root: "ReadableBuffer") -> None:
        self._check_active()
        if type(root) is not bytes:
            root = bytes(memoryview(root))
        if len(root) > MAX_ROOT:
            raise ValueError(f"a root holds at most {MAX_ROOT} bytes, not {len(root)}")
        self._root = root

    def append(self, *buffers: "ReadableBuffer") -> Extent:
        """Add the buffers, joined, at the next multiple of 64 bytes."""
        self._check_active()
        length = 0
        for buffer in buffers:
            length += len(buffer) if type(buffer) is bytes else memoryview(buffer).nbytes
        offset = self._written + len(self._pending)
        if gap := -offset % ALIGNMENT:
            self._pending += bytes(gap)
            offset += gap
        if length < _GATHER:
            joined = b"".join(buffers)
            self._add(joined)
            return Extent(offset, length, _native.checksum(joined))
        views = [view.cast("B") for buffer in buffers if (view := memoryview(buffer)).nbytes]
        for view in views:
            self._add(view)
        self._drain()
        whole = views[0] if len(views) == 1 else self._medium.view[offset : offset + length]
        return Extent(offset, length, _native.checksum(whole))

    def __enter__(self) -> "Transaction":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        pool = self._pool
        try:
            if kind is None:
                commit = self._commit(self._check_active())
                if not pool._closed:
                    pool._show(commit, self._medium.view, self._medium.dax)
        finally:
            self._end()

    def __del__(self) -> None:
        if self._writer:
            self._end()

    def _prepare(self, writer: Writer) -> None:
        end = self._written = self._last.end
        self._size_to_restore = self._medium.file_size
        if end < self._last.window_end:
            # Readers look for a small commit's head here, so the caller's bytes must not pose as one.
            self._pending += bytes(-end % ALIGNMENT + ALIGNMENT)
        self._pending_at_first = len(self._pending)
        if not writer.settled:
            files.remove_draft(self._pool.path)

    def _add(self, data: bytes | memoryview) -> None:
        if len(data) >= _GATHER:
            self._drain()
            self._medium.write(self._written, data)
            self._written += len(data)
        else:
            self._pending += data
            if len(self._pending) >= _GATHER:
                self._drain()

    def _drain(self) -> None:
        if self._pending:
            self._medium.write(self._written, self._pending)
            self._written += len(self._pending)
            self._pending = bytearray()

    def _commit(self, writer: Writer) -> Commit:
        last, pending = self._last, self._pending
        all_pending = self._written == last.end
        if all_pending and len(pending) == self._pending_at_first and self._root == last.root:
            return last
        small = writer.settled and all_pending and len(pending) <= _WINDOW // 2
        end = self._written + len(pending)
        if small and self._pending_at_first and end + len(self._root) <= last.window_end:
            return self._commit_in_window(writer)
        self._drain()
        window_end = self._open_window() if small else end
        if not writer.settled:
            self._adopt_last_commit()
        self._medium.barrier()
        self._size_to_restore = None  # from here on a reader may see the commit
        commit = Commit(last.generation + 1, end, self._root, SLOT_SIZE - last.slot, end, window_end)
        writer.write_slot(commit)
        return commit

    def _commit_in_window(self, writer: Writer) -> Commit:
        last, record, root = self._last, self._pending, self._root
        record += root
        end, head = last.end + len(record), -last.end % ALIGNMENT
        commit = Commit(last.generation + 1, end, root, last.slot, last.window_start, last.window_end)
        record[head + 8 : head + 40] = _words(commit.generation, end, len(root))
        record[head : head + 8] = _native.checksum(record[head + 8 :]).to_bytes(8, "little")
        # An abandoned transaction may have left the caller's bytes where the next head would be.
        record += bytes(min(-end % ALIGNMENT + ALIGNMENT, last.window_end - end))
        self._size_to_restore = None
        writer.write_small(commit, record)
        return commit

    def _open_window(self) -> int:
        """Write its zeros now, since syncing a file that has grown costs a journal commit as well."""
        try:
            self._medium.write(self._written, bytes(_WINDOW))
        except OSError:  # no room for it; the commit itself has fitted
            return self._written
        return self._written + _WINDOW

    def _adopt_last_commit(self) -> None:
        """Its writer may have been killed before its last barrier, and we will overwrite the other slot."""
        last, view = self._last, self._medium.view
        self._medium.adopt(last.slot, SLOT_SIZE)
        self._medium.adopt(last.window_start, last.end - last.window_start)
        if view[:ROOT_START] == view[SLOT_SIZE:][:ROOT_START]:  # the file's first commit: its name is new too
            files.persist_name(self._pool.path)

    def _check_active(self) -> Writer:
        writer = self._writer
        if writer is None or writer.file.data.number < 0:
            raise PoolError(f"{self._pool.path}: the transaction has ended, or belongs to the parent process")
        return writer

    def _end(self) -> None:
        writer, self._writer = self._writer, None
        if writer is None or writer.file.data.number < 0:
            return
        try:
            self._clean_up(writer)
        except OSError:  # bytes past the last commit are harmless, and the first error is the one to report
            pass
        finally:
            if writer.file.data.number >= 0:  # a rewrite closes the old file, so that its space can be freed
                writer.file.unlock()
                self._pool._idle[:] = [] if self._pool._closed else [writer]

    def _clean_up(self, writer: Writer) -> None:
        size, descriptor = self._size_to_restore, self._medium.descriptor
        if size is not None and os.lseek(descriptor, 0, os.SEEK_END) > size:
            os.ftruncate(descriptor, size)


class Rewrite(Transaction):
    """Compaction. Readers of the old file keep it until they close it."""

    _draft: files.Draft | None = None

    def _prepare(self, writer: Writer) -> None:
        path = self._pool.path
        files.remove_draft(path)
        self._draft = files.Draft.nameless(path) or files.Draft.named(path)
        self._medium = medium_for(self._draft.number, self._pool._forced)
        self._written = DATA_START

    def _commit(self, writer: Writer) -> Commit:
        assert self._draft
        self._drain()
        end = self._written
        commit = Commit(self._last.generation + 1, end, self._root, 0, end, end)
        _seal(self._medium, commit)
        # If the pool was removed meanwhile it stays so, as it does after any other transaction.
        if writer.file.data.is_at(self._pool.path):
            self._draft.replace()
            files.persist_name(self._pool.path)
        return commit

    def _clean_up(self, writer: Writer) -> None:
        try:
            if self._draft:
                self._draft.discard()
        finally:
            writer.file.close()


def _seal(medium: Medium, commit: Commit) -> None:
    """Make a new file whole and durable. Nobody can see it yet, so one barrier is enough."""
    medium.write(0, _slot(commit).ljust(SLOT_SIZE, b"\0") * 2)
    medium.barrier()


def create_pool(path: str, flush: str | None) -> None:
    """Put an empty pool at `path`, unless another process is first. Its first commit persists its name."""
    empty = Commit(0, DATA_START, b"", 0, DATA_START, DATA_START)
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
