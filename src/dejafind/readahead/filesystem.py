"""A file on an fsspec file system other than HTTP."""

import errno
import os
from collections.abc import Callable
from typing import Any

from dejafind.passwords import without_passwords, without_passwords_of
from dejafind.readahead.source import RangeSource, TransientError, one_line

# File systems have no common name for what tells one version of a file from the next.
_VERSION_KEYS = (
    *("size", "ETag", "etag", "generation", "VersionId", "created"),
    *("mtime", "modify", "LastModified", "last_modified", "updated", "modificationTime"),
)
_PERMANENT = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}


def as_os_error(error: Exception, url: str) -> OSError:
    """Turn whatever a file system raised into an OSError with the file's name and the cause.

    Raise it `from None`, because the original error may show a password.
    """
    name = without_passwords(url)
    for kind, number in _PERMANENT.items():
        if isinstance(error, kind):
            return OSError(number, os.strerror(number), name)
    if isinstance(error, OSError) and error.errno and error.strerror:
        return TransientError(error.errno, without_passwords_of(url, str(error.strerror)), name)
    return TransientError(errno.EIO, one_line(error, url), name)


class FilesystemSource(RangeSource):
    """Fetches through `fetcher`, and asks the file system after each fetch whether the file has changed."""

    def __init__(
        self,
        url: str,
        size: int,
        fetcher: Callable[[int, int], bytes],
        filesystem: Any,
        path: str,
        info_options: dict[str, Any] | None = None,
    ) -> None:
        """`info_options` make the file system's `info` describe the version that `fetcher` reads."""
        self.name = without_passwords(url)
        self.size = size
        # Only the asynchronous file systems are known to be thread-safe. FTP is known not to be.
        self.connections = 8 if getattr(filesystem, "async_impl", False) else 1
        self._fetcher = fetcher
        self._filesystem = filesystem
        self._url = url
        self._path = path
        self._info_options = info_options or {}
        self._version: list[object] | None = None
        self._forked = False

    def fetch(self, start: int, end: int, spare: memoryview | None) -> memoryview:
        if self._forked:
            raise OSError(errno.EBADF, "opened before a fork; open it again in this process", self.name)
        try:
            self._version = self._version or self._current_version()
            data = self._fetcher(start, end)
            version = self._current_version()
        except Exception as error:
            raise as_os_error(error, self._url) from None
        if version != self._version or version[0] != self.size:
            raise self.changed()
        return memoryview(data).toreadonly()

    def _current_version(self) -> list[object]:
        if self._filesystem is None:
            return [self.size]
        self._filesystem.invalidate_cache(self._path)
        self._filesystem.invalidate_cache(self._filesystem._parent(self._path))
        details = self._filesystem.info(self._path, **self._info_options)
        return [details.get(key) for key in _VERSION_KEYS]

    def after_fork(self) -> None:
        self._forked = True
