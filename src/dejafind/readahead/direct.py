"""A local file read with O_DIRECT, past the page cache."""

import errno
import io
import os
import stat

from dejafind.readahead.extents import round_up
from dejafind.readahead.source import RangeSource
from dejafind.system import direct_io


class DirectSource(RangeSource):
    connections = 4

    def __init__(self, file: io.FileIO, status: os.stat_result) -> None:
        self.name = file.name
        self.size = status.st_size
        self._file = file
        self._modified = status.st_mtime_ns
        # The unused rest of the last huge pages. It is in a list so that only one thread can `pop` it.
        self._leftovers: list[memoryview] = []

    @classmethod
    def of(cls, file: io.FileIO) -> "DirectSource | None":
        """A source that owns the file from now on, or None if the file cannot be read directly."""
        status = os.fstat(file.fileno())
        # Files in /proc have contents and a size of 0.
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return None
        try:
            direct_io.set_direct(file.fileno(), True)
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
        """Page-aligned memory to read into. A long buffer is taken from huge pages."""
        if length < direct_io.HUGE_PAGE // 2:
            return direct_io.small_pages(length)
        try:
            room = self._leftovers.pop()
        except IndexError:
            room = None
        if room is None or len(room) < length:
            room = direct_io.huge_pages(length)
        self._leftovers[:] = [room[length:]]
        return room[:length]

    def _read(self, buffer: memoryview, offset: int) -> int:
        try:
            return os.preadv(self._file.fileno(), [buffer], offset)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        # Some file systems accept the flag and refuse the read, or want more alignment than a page.
        direct_io.set_direct(self._file.fileno(), False)
        return os.preadv(self._file.fileno(), [buffer], offset)

    def close(self) -> None:
        self._file.close()
