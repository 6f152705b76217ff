"""A local file read with O_DIRECT, past the page cache."""

import ctypes
import errno
import fcntl
import io
import mmap
import os
import stat
from contextlib import suppress

from dejafind.readahead.extents import round_up
from dejafind.readahead.source import Source

_HUGE_PAGE = 2 << 20


def _set_direct(descriptor: int, direct: bool) -> None:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_DIRECT if direct else flags & ~os.O_DIRECT)


def _in_huge_pages(length: int) -> memoryview:
    """A device is given each run of physical memory apart: a virtual disk filled huge pages 4x as fast."""
    length += -length % _HUGE_PAGE
    mapping = mmap.mmap(-1, length + _HUGE_PAGE, mmap.MAP_PRIVATE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(mapping)) % _HUGE_PAGE
    with suppress(OSError):  # this kernel has none
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)[start : start + length]


class DirectSource(Source):
    connections = 4

    def __init__(self, file: io.FileIO, status: os.stat_result) -> None:
        self.name = file.name
        self.size = status.st_size
        self._file = file
        self._modified = status.st_mtime_ns
        self._leftovers: list[memoryview] = []  # in a list so that only one thread can take it

    @classmethod
    def of(cls, file: io.FileIO) -> "DirectSource | None":
        """Take the file over, unless it cannot be read directly."""
        status = os.fstat(file.fileno())
        # Files in /proc have contents and a size of 0.
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return None
        try:
            _set_direct(file.fileno(), True)
        except OSError:
            return None
        return cls(file, status)

    def fetch(self, start: int, end: int, spare: memoryview | None) -> memoryview:
        length = end - start
        buffer = spare
        if buffer is None or length != round_up(length):
            buffer = self._new_buffer(round_up(length))
        done = 0
        try:
            while done < length and (count := self._read(buffer[done:], start + done)):
                done += count
            status = os.fstat(self._file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.name) from None
        if done != length or (status.st_size, status.st_mtime_ns) != (self.size, self._modified):
            raise self.changed()
        return buffer[:length]

    def _new_buffer(self, length: int) -> memoryview:
        """A mapping starts on a page, as O_DIRECT requires. A long one is carved from huge pages."""
        if length < _HUGE_PAGE // 2:
            return memoryview(mmap.mmap(-1, length, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
        try:
            room = self._leftovers.pop()
        except IndexError:
            room = None
        if room is None or len(room) < length:
            room = _in_huge_pages(length)
        self._leftovers[:] = [room[length:]]
        return room[:length]

    def _read(self, buffer: memoryview, offset: int) -> int:
        try:
            return os.preadv(self._file.fileno(), [buffer], offset)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        # Some file systems accept the flag and refuse the read, or want more alignment than a page.
        _set_direct(self._file.fileno(), False)
        return os.preadv(self._file.fileno(), [buffer], offset)

    def close(self) -> None:
        self._file.close()
