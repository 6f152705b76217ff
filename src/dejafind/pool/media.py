"""The two ways bytes become durable. A write may reach the medium at any time, in any order, or torn;
it is certain only after the next barrier."""

import errno
import os

from dejafind import _native

# Below this, storing through the cache and flushing beats non-temporal stores.
_STREAM_FROM = 256
# Large writes go in pieces, so that the disk works on one while the next is copied.
_PIECE = 1 << 20


class Medium:
    """A file being written, through a descriptor that the caller keeps open."""

    _stores_through_mapping = False

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.file_size = os.lseek(descriptor, 0, os.SEEK_END)
        self.view = memoryview(b"")
        self.map(self.file_size)

    def map(self, end: int) -> None:
        """Make `view` reach `end`, with room to spare so that this seldom has work to do."""
        if end >= len(self.view):
            length = end + end // 4 + _PIECE
            self._mapping, self.dax = _native.map_file(self.descriptor, length, self._stores_through_mapping)
            self.view = memoryview(self._mapping)

    def write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        end = offset + len(data)
        if end > self.file_size:
            self.map(end)
        if len(data) <= _PIECE:
            self._write(offset, data)
        else:
            for at in range(0, len(data), _PIECE):
                self._write(offset + at, memoryview(data)[at : at + _PIECE])
        if end > self.file_size:
            self.file_size = end

    def _write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        raise NotImplementedError

    def adopt(self, offset: int, length: int) -> None:
        """Have the next barrier cover bytes that another writer may have left unflushed."""

    def barrier(self) -> None:
        raise NotImplementedError


class PageCache(Medium):
    """An ordinary file. pwrite takes no page faults, and on a full disk fails where a store is SIGBUS."""

    def _write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        done = os.pwrite(self.descriptor, data, offset)
        while done < len(data):
            done += os.pwrite(self.descriptor, data[done:], offset + done)
        start, end = offset & -_PIECE, (offset + done) & -_PIECE
        if start < end:  # whole pieces only: a page on its way to the disk may block the next write to it
            _native.start_writeback(self.descriptor, start, end - start)

    def barrier(self) -> None:
        self._mapping.msync(0, self.file_size)


class CacheLines(Medium):
    """Persistent memory, or its emulation: flush many lines, fence once."""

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
            if error.errno == errno.EFAULT:  # a hole or a shared block, and no room to give it its own
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            if error.errno != errno.EINVAL:
                raise
            os.posix_fallocate(self.descriptor, offset, len(data))  # the best before Linux 5.14
        self._mapping.store(offset, data, self._bulk_method if len(data) >= _STREAM_FROM else self._method)

    def adopt(self, offset: int, length: int) -> None:
        self._mapping.flush(offset, length, self._method)

    def barrier(self) -> None:
        self._mapping.fence()


def medium_for(descriptor: int, forced: str | None) -> Medium:
    if forced in (None, "msync"):
        medium = PageCache(descriptor)
        if forced or not medium.dax:
            return medium
    return CacheLines(descriptor, forced)
