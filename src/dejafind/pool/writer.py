"""Transactions.

A commit is: append, barrier, write the older slot, barrier. A run of small commits drops the first barrier,
which halves their cost: the slot then carries a checksum of the appended bytes, its tail, and a reader passes
over a slot whose tail did not arrive. That is sound only if the commit to fall back on, and the file's size,
are known to be durable, so only the writer that made the last commit may do it.
"""

import fcntl
import os
from struct import Struct

from dejafind import _native
from dejafind.pool import files
from dejafind.pool.media import Medium, medium_for
from dejafind.pool.reader import (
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


_SLOT_HEAD = Struct("<8s2Q")
_SLOT_FIELDS = Struct("<5Q")


def _slot(commit: Commit) -> bytes:
    root = commit.root
    fields = _SLOT_FIELDS.pack(
        commit.generation, commit.end, commit.tail_length, commit.tail_checksum, len(root)
    )
    return _SLOT_HEAD.pack(MAGIC, VERSION, _native.checksum(fields + root)) + fields + root


class Writer:
    """What a Pool keeps between its transactions, so that the next need not open, map or parse anything."""

    last: Commit
    slots: list[Commit]
    settled: bool  # `last` and the file's size are known to be durable

    def __init__(self, pool: Pool) -> None:
        self._path = pool.path
        self.file = files.PoolFile(pool.path)
        self.medium = medium_for(self.file.data.number, pool._forced)
        self._slots_as_left = b""

    def lock(self, wait: bool) -> bool:
        """Take the lock and find the latest commit; False if the file was replaced."""
        size, medium = self.file.lock(wait), self.medium
        if size is None:
            return False
        left, self._slots_as_left = self._slots_as_left, b""
        self.settled = bool(left) and size == medium.file_size and left == self._slot_heads()
        if not self.settled:
            medium.file_size = size
            medium.map(size)
            self.slots = read_slots(medium.descriptor, self._path)
            self.last = latest_commit(self.slots, medium.descriptor, self._path)
        return True

    def settle(self, commit: Commit) -> None:
        self.last = commit
        self._slots_as_left = self._slot_heads()

    def _slot_heads(self) -> bytes:
        view = self.medium.view
        return view[:ROOT_START].tobytes() + view[SLOT_SIZE : SLOT_SIZE + ROOT_START]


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
        self._written = self._last.end
        self._size_to_restore = self._medium.file_size
        if writer.settled:
            return
        files.remove_draft(self._pool.path)
        if writer.slots[0] is not self._last:
            # A slot whose tail was lost would come back to life if we happened to append the same bytes.
            self._medium.write(writer.slots[0].slot_offset + 16, bytes(8))
            self._medium.barrier()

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

    def _commit(self, writer: Writer) -> Commit:
        medium, last = self._medium, self._last
        commit = Commit(last.generation + 1, self._written + len(self._pending), self._root)
        if commit.end == last.end and commit.root == last.root:
            return last
        in_a_run = writer.settled and self._written == last.end and len(self._pending) <= _MAX_TAIL
        if in_a_run and commit.end <= medium.file_size:
            commit.tail_length, commit.tail_checksum = len(self._pending), _native.checksum(self._pending)
            self._drain()
        else:
            self._drain()
            if in_a_run:
                self._write_slack()
            if not writer.settled:
                self._adopt_last_commit(writer)
            medium.barrier()
        self._size_to_restore = None  # from here on a reader may see the commit
        medium.write(commit.slot_offset, _slot(commit))
        medium.barrier()
        writer.settle(commit)
        return commit

    def _write_slack(self) -> None:
        try:
            self._medium.write(self._written, bytes(_SLACK))
        except OSError:  # no room for it; the commit itself has fitted
            os.ftruncate(self._medium.descriptor, self._written)
            self._medium.file_size = self._written

    def _adopt_last_commit(self, writer: Writer) -> None:
        """Its writer may have been killed before its last barrier, and we will overwrite the other slot."""
        last = self._last
        self._medium.adopt(last.slot_offset, ROOT_START + len(last.root))
        self._medium.adopt(last.end - last.tail_length, last.tail_length)
        if writer.slots[-1].generation == last.generation:  # the file's first commit: its name is new too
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
        commit = Commit(self._last.generation + 1, self._written, self._root)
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
