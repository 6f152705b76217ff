"""Transactions.

A commit appends its data, passes a barrier, writes the older slot, and passes another barrier.

A run of small commits can do with half of that. A writer that commits a second time reserves a window of
zeros after the data. Each small commit that fits there is one write and one barrier: its header, data and
root go under one checksum, and a reader stops at the first that is not intact. This is sound only if
everything before it is durable, so only the writer that made the last commit may use the window.
"""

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
    PoolError,
    latest_commit,
)
from dejafind.system import locks, unnamed_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from dejafind.pool import Pool

# Smaller appends are gathered into one write.
_BUFFER_SIZE = 256 << 10
# Room for 128 commits of 100 bytes. Opening a pool costs a few microseconds for each commit in its window.
_WINDOW = 32 << 10


def _words(a: int, b: int, c: int = 0, d: int = 0) -> bytes:
    """Pack four little-endian words. Importing `struct` would add 0.5 ms to every search that saves."""
    return (a | b << 64 | c << 128 | d << 192).to_bytes(32, "little")


def _slot(commit: Commit) -> bytes:
    fields = _words(commit.generation, commit.end, commit.window_end, len(commit.root))
    covered = fields + bytes(8) + commit.root
    return MAGIC + _words(VERSION, _native.checksum(covered))[:16] + covered


class Writer:
    """What a Pool keeps between its transactions, so that the next need not open, map or parse anything."""

    last: Commit
    owns_last = False  # this writer made `last`, and so knows that it is durable

    def __init__(self, pool: "Pool") -> None:
        self._path = pool.path
        self.file = files.PoolFile(pool.path)
        self.medium = medium_for(self.file.data.number, pool._forced_method)
        # The two slots' checksums, as they are now and as this writer left them.
        self._slots = self.medium.view[16:DATA_START].cast("Q")[:: SLOT_SIZE // 8]
        self._slots_as_left: list[int] = []

    def lock(self, wait: bool) -> bool:
        """Take the lock and find the latest commit; False if the file was replaced."""
        size, medium = self.file.lock(wait), self.medium
        if size is None:
            return False
        # Read the file again only if another writer has been here. Its first commit always changes a slot.
        if not (self.owns_last and size == medium.file_size and self._slots_as_left == self._slots.tolist()):
            self.owns_last = False
            medium.file_size = size
            medium.map(size)
            self.last = latest_commit(medium.descriptor, self._path)
        return True

    def write_slot(self, commit: Commit) -> None:
        self.owns_last = False
        self.medium.write(commit.slot, _slot(commit))
        self.medium.barrier()
        self.last, self._slots_as_left, self.owns_last = commit, self._slots.tolist(), True

    def write_small(self, commit: Commit, record: bytearray) -> None:
        self.owns_last = False
        self.medium.write(self.last.end, record)
        self.medium.barrier()
        self.last, self.owns_last = commit, True


class Transaction:
    """A change to a pool, which holds the writer's lock.

    As a context manager it commits on a clean exit, and discards everything on an exception.
    """

    _writer: Writer | None = None
    _size_to_restore: int | None = None
    _appended: list[Extent]

    def __init__(self, pool: "Pool", wait: bool) -> None:
        self._pool = pool
        self._pending = bytearray()
        try:
            writer = pool._idle_writers.pop()
        except IndexError:
            writer = Writer(pool)
        try:
            while not writer.lock(wait):
                writer.file.close()
                writer = Writer(pool)
            self._writer = writer
            self._appended = pool._uncommitted = []
            self._last, self._root = writer.last, writer.last.root
            self._base_medium = self._medium = writer.medium
            self._prepare(writer)
        except BaseException:
            self._end()
            writer.file.close()
            raise

    @property
    def base(self) -> "Pool":
        """The pool as it was when the transaction began."""
        return self._pool._at(self._last, self._base_medium.view, self._base_medium.dax)

    @property
    def root(self) -> bytes:
        """The root to commit. It starts as that of `base`, and may be set to at most 4,032 bytes."""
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
        """Add the buffers, joined, at the next multiple of 64 bytes. They can be read after the commit."""
        self._check_active()
        length = 0
        for buffer in buffers:
            length += len(buffer) if type(buffer) is bytes else memoryview(buffer).nbytes
        offset = self._written + len(self._pending)
        if gap := -offset % ALIGNMENT:
            self._pending += bytes(gap)
            offset += gap
        if length < _BUFFER_SIZE:
            joined: bytes | memoryview = b"".join(buffers)
            self._add(joined)
        else:
            views = [view.cast("B") for buffer in buffers if (view := memoryview(buffer)).nbytes]
            for view in views:
                self._add(view)
            self._write_pending()
            joined = views[0] if len(views) == 1 else self._medium.view[offset : offset + length]
        extent = Extent(offset, length, _native.checksum(joined))
        self._appended.append(extent)
        return extent

    def __enter__(self) -> "Transaction":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        pool = self._pool
        try:
            if kind is None:
                commit = self._commit(self._check_active())
                if not pool._closed:
                    pool._move_to(commit, self._medium.view, self._medium.dax)
        finally:
            self._end()

    def __del__(self) -> None:
        if self._writer:
            self._end()

    def _prepare(self, writer: Writer) -> None:
        end = self._written = self._last.end
        self._size_to_restore = self._medium.file_size
        if end < self._last.window_end:
            # Leave zeros where readers look for a small commit, so that no data is mistaken for one.
            self._pending += bytes(-end % ALIGNMENT + ALIGNMENT)
        self._pending_at_first = len(self._pending)
        if not writer.owns_last:
            files.remove_staged_file(self._pool.path)

    def _add(self, data: bytes | memoryview) -> None:
        if len(data) >= _BUFFER_SIZE:
            self._write_pending()
            self._medium.write(self._written, data)
            self._written += len(data)
        else:
            self._pending += data
            if len(self._pending) >= _BUFFER_SIZE:
                self._write_pending()

    def _write_pending(self) -> None:
        if self._pending:
            self._medium.write(self._written, self._pending)
            self._written += len(self._pending)
            self._pending = bytearray()

    def _commit(self, writer: Writer) -> Commit:
        last, pending = self._last, self._pending
        all_pending = self._written == last.end
        if all_pending and len(pending) == self._pending_at_first and self._root == last.root:
            return last
        small = writer.owns_last and all_pending and len(pending) <= _WINDOW // 2
        end = self._written + len(pending)
        if small and self._pending_at_first and end + len(self._root) <= last.window_end:
            return self._commit_in_window(writer)
        self._write_pending()
        window_end = self._reserve_window() if small else end
        if not writer.owns_last:
            self._flush_last_commit()
        self._medium.barrier()
        self._size_to_restore = None  # from here on a reader may see the commit
        commit = Commit(last.generation + 1, end, self._root, SLOT_SIZE - last.slot, end, window_end)
        writer.write_slot(commit)
        return commit

    def _commit_in_window(self, writer: Writer) -> Commit:
        last, record, root = self._last, self._pending, self._root
        record += root
        end, header = last.end + len(record), -last.end % ALIGNMENT
        commit = Commit(last.generation + 1, end, root, last.slot, last.window_start, last.window_end)
        record[header + 8 : header + 40] = _words(commit.generation, end, len(root))
        record[header : header + 8] = _native.checksum(record[header + 8 :]).to_bytes(8, "little")
        # Zero the place of the next header, where an abandoned transaction may have left data.
        record += bytes(min(-end % ALIGNMENT + ALIGNMENT, last.window_end - end))
        self._size_to_restore = None
        writer.write_small(commit, record)
        return commit

    def _reserve_window(self) -> int:
        """Write the window's zeros, and return its end.

        The file grows now and not with each small commit, because syncing a new size costs a journal commit.
        """
        try:
            self._medium.write(self._written, bytes(_WINDOW))
        except OSError:  # the disk is full, but the commit needs no window
            return self._written
        return self._written + _WINDOW

    def _flush_last_commit(self) -> None:
        """Make another writer's commit durable before we overwrite the other slot.

        That writer may have been killed before its last barrier.
        """
        last, view = self._last, self._medium.view
        self._medium.flush_existing(last.slot, SLOT_SIZE)
        self._medium.flush_existing(last.window_start, last.end - last.window_start)
        # Equal slots mean that the file is new, so its name may not be durable either.
        if view[:ROOT_START] == view[SLOT_SIZE:][:ROOT_START]:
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
                self._pool._idle_writers[:] = [] if self._pool._closed else [writer]

    def _clean_up(self, writer: Writer) -> None:
        size, descriptor = self._size_to_restore, self._medium.descriptor
        if size is not None and os.lseek(descriptor, 0, os.SEEK_END) > size:
            os.ftruncate(descriptor, size)


class Rewrite(Transaction):
    """A transaction that replaces the file, for compaction. Readers keep the old one until they close it."""

    _staged: files.StagedFile | None = None

    def _prepare(self, writer: Writer) -> None:
        path = self._pool.path
        files.remove_staged_file(path)
        self._staged = files.StagedFile.unnamed(path) or files.StagedFile.named(path)
        self._medium = medium_for(self._staged.number, self._pool._forced_method)
        self._written = DATA_START

    def _commit(self, writer: Writer) -> Commit:
        assert self._staged
        self._write_pending()
        end = self._written
        commit = Commit(self._last.generation + 1, end, self._root, 0, end, end)
        _write_both_slots(self._medium, commit)
        # If the pool was removed meanwhile it stays so, as it does after any other transaction.
        if writer.file.data.is_at(self._pool.path):
            self._staged.replace()
            files.persist_name(self._pool.path)
        return commit

    def _clean_up(self, writer: Writer) -> None:
        try:
            if self._staged:
                self._staged.discard()
        finally:
            writer.file.close()


def _write_both_slots(medium: Medium, commit: Commit) -> None:
    """Complete a new file and make it durable. Nobody can see it yet, so one barrier is enough."""
    medium.write(0, _slot(commit).ljust(SLOT_SIZE, b"\0") * 2)
    medium.barrier()


def create_pool(path: str, flush: str | None) -> None:
    """Put an empty pool at `path`, unless another process is first. Its first commit syncs its name."""
    empty = Commit(0, DATA_START, b"", 0, DATA_START, DATA_START)
    if staged := files.StagedFile.unnamed(path):
        try:
            _write_both_slots(medium_for(staged.number, flush), empty)
            unnamed_files.link(staged.number, path)
        except FileExistsError:
            pass
        finally:
            staged.close()
        return
    # A staged file has only one possible name, so lock the directory against other creators.
    directory = files.open_directory_of(path)
    try:
        locks.lock(directory.number)
        if not os.path.lexists(path):
            staged = files.StagedFile.named(path)
            _write_both_slots(medium_for(staged.number, flush), empty)
            staged.replace()
    finally:
        if staged:
            staged.discard()
        directory.close()
