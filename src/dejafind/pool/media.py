"""The two ways in which bytes become durable: through the page cache, and by flushing cache lines.

A write may reach the medium at any time, in any order, or torn. It is durable only after the next barrier.
"""

import os

from dejafind import _native

# For fewer bytes than this, ordinary stores and a flush are faster than non-temporal stores.
_NON_TEMPORAL_FROM = 256
# Large writes go in chunks, so that the disk works on one while the next is copied.
_CHUNK = 1 << 20


class Medium:
    """A file being written, through a descriptor that the caller keeps open."""

    _stores_through_mapping = False

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.file_size = os.lseek(descriptor, 0, os.SEEK_END)
        self.view = memoryview(b"")
        self.map(self.file_size)

    def map(self, end: int) -> None:
        """Make `view` reach `end`. It maps more than that, so that a growing file is seldom remapped."""
        if end >= len(self.view):
            length = end + end // 4 + _CHUNK
            self._mapping, self.dax = _native.map_file(self.descriptor, length, self._stores_through_mapping)
            self.view = memoryview(self._mapping)

    def write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        end = offset + len(data)
        if end > self.file_size:
            self.map(end)
        if len(data) <= _CHUNK:
            self._write(offset, data)
        else:
            for at in range(0, len(data), _CHUNK):
                self._write(offset + at, memoryview(data)[at : at + _CHUNK])
        if end > self.file_size:
            self.file_size = end

    def _write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        raise NotImplementedError

    def flush_existing(self, offset: int, length: int) -> None:
        """Have the next barrier cover bytes that another writer may have left unflushed."""

    def barrier(self) -> None:
        """Wait until every earlier write is durable."""
        raise NotImplementedError


class PageCache(Medium):
    """An ordinary file, written with pwrite.

    Unlike a store to a mapping, that takes no page faults, and a full disk gives an error and not SIGBUS.
    """

    def _write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        done = os.pwrite(self.descriptor, data, offset)
        while done < len(data):
            done += os.pwrite(self.descriptor, data[done:], offset + done)
        start, end = offset & -_CHUNK, (offset + done) & -_CHUNK
        # Write back only complete chunks: a page on its way to the disk may block the next write to it.
        if start < end:
            _native.start_writeback(self.descriptor, start, end - start)

    def barrier(self) -> None:
        self._mapping.msync(0, self.file_size)


class CacheLines(Medium):
    """Persistent memory, or its emulation. Each write flushes its cache lines, and a barrier is one fence."""

    _stores_through_mapping = True

    def __init__(self, descriptor: int, forced: str | None) -> None:
        super().__init__(descriptor)
        methods = _native.flush_methods()
        self._method = forced or methods[0]
        self._bulk_method = "ntstore" if not forced and "ntstore" in methods else self._method

    def _write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        if offset + len(data) > self.file_size:
            os.posix_fallocate(self.descriptor, offset, len(data))
        try:
            self._mapping.populate(offset, len(data))
        except OSError as error:
            import errno

            if error.errno == errno.EFAULT:  # the disk has no room to fill a hole or copy a shared block
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            if error.errno != errno.EINVAL:
                raise
            os.posix_fallocate(self.descriptor, offset, len(data))  # Linux before 5.14 cannot populate
        self._mapping.store(
            offset, data, self._bulk_method if len(data) >= _NON_TEMPORAL_FROM else self._method
        )

    def flush_existing(self, offset: int, length: int) -> None:
        self._mapping.flush(offset, length, self._method)

    def barrier(self) -> None:
        self._mapping.fence()


def medium_for(descriptor: int, forced: str | None) -> Medium:
    """The medium of the `forced` flush method, or else the one that suits the file."""
    if forced in (None, "msync"):
        medium = PageCache(descriptor)
        if forced or not medium.dax:
            return medium
    return CacheLines(descriptor, forced)
