"""A local file read with O_DIRECT, past the page cache."""

import errno
import fcntl
import io
import mmap
import os
import stat

from dejafind.readahead.extents import round_up
from dejafind.readahead.source import Source


def _set_direct(descriptor: int, direct: bool) -> None:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_DIRECT if direct else flags & ~os.O_DIRECT)


class DirectSource(Source):
    connections = 4

    def __init__(self, file: io.FileIO, status: os.stat_result) -> None:
        self.name = file.name
        self.size = status.st_size
        self._file = file
        self._modified = status.st_mtime_ns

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
            # A mapping starts on a page, as O_DIRECT requires.
            buffer = memoryview(mmap.mmap(-1, round_up(length), mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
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
