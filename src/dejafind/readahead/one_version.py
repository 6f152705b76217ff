"""Reads one version of a file behind HTTP from start to end, even if it is a log that keeps growing.

Ranges of a growing file have different validators, and nothing proves that it was only appended to. But one
reply is of one version. So a file that has changed lately is taken from a single reply. If any other changes
meanwhile, it is asked for again in a single reply, which must start with all that has been read.
"""

import errno
import io
import math
from typing import Any

from dejafind import _native
from dejafind.readahead.file import is_http, open, open_url

_SETTLED_SECONDS = 60  # since its Last-Modified


def open_one_version(url: str, storage_options: dict[str, Any] | None) -> io.IOBase:
    """As `open`, for a reader that never seeks."""
    return (
        _OneVersion(url, storage_options or {})
        if is_http(url)
        else open(url, storage_options=storage_options)
    )


class _OneVersion(io.RawIOBase):
    _file: io.BufferedReader | None = None

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url = url
        self._options = options
        self._read: list[tuple[int, int]] | None = []  # lengths and checksums; None after the second opening
        self._file = open_url(url, options, least_age=_SETTLED_SECONDS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._file
        try:
            count = self._file.readinto(buffer)
        except OSError as error:
            if error.errno != errno.ESTALE or not self._open_again():
                raise
            count = self._file.readinto(buffer)
        if self._read is not None:
            self._read.append((count, _native.checksum(memoryview(buffer)[:count])))
        return count

    read1 = io.RawIOBase.read

    def _open_again(self) -> bool:
        """Whether the file as it is now starts with what has been read."""
        read, self._read = self._read, None
        if read is None or not self._file:
            return False
        self._file.close()
        self._file = file = open_url(self._url, self._options, least_age=math.inf)
        return all(_native.checksum(file.read(count)) == checksum for count, checksum in read)

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()
