"""`open`: chooses the source for a path or a URL, and wraps its cache in a standard binary file."""

import errno
import io
import operator
import os
import re
import time
from typing import Any

from dejafind.errors import DejaError
from dejafind.passwords import without_passwords
from dejafind.readahead.cache import ReadaheadCache, check_settings
from dejafind.readahead.direct import DirectSource
from dejafind.readahead.source import one_line, retrying
from dejafind.readahead.store import Statistics

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
# BufferedReader hides the size of any read that is smaller than its buffer. So the buffer is small over a
# network, where the policy gains from knowing the size, and large on a disk, where small reads gain more from
# being served without running any Python.
_REMOTE_BUFFER = 8 << 10
_DIRECT_BUFFER = 256 << 10
_FILL_AFTER_A_JUMP = 16 << 10
_HEAD = 64 << 10
# A disk needs far less in flight than a network does, and a scan reuses its buffers sooner.
_DIRECT_BUDGET = 16 << 20


class _CachedFile(io.RawIOBase):
    mode = "rb"

    def __init__(self, cache: ReadaheadCache, name: str | bytes, buffer_size: int) -> None:
        self.cache = cache
        self.name = name
        self._buffer_size = buffer_size
        self._position = 0
        self._last_end = -1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        # A read this small is BufferedReader filling its buffer. It may get less, and asks again for more.
        filling = len(target) <= self._buffer_size
        if filling and self._position != self._last_end:
            target = target[:_FILL_AFTER_A_JUMP]
        count = self.cache.readinto(self._position, target, wait_once=filling)
        self._last_end = self._position = self._position + count
        return count

    def readall(self) -> bytes:
        data = self.cache.read(self._position, self.cache.size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.cache.size}
        if whence not in origins or origins[whence] + operator.index(offset) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.name)
        self._position = origins[whence] + operator.index(offset)
        return self._position

    def close(self) -> None:
        self.cache.close()
        super().close()


def open(
    path_or_url: str | bytes | os.PathLike[str] | os.PathLike[bytes],
    *,
    direct: bool = False,
    budget: int | None = None,
    connections: int | None = None,
    storage_options: dict[str, Any] | None = None,
) -> io.BufferedReader:
    """Open a path or a URL for reading, as a seekable binary file.

    A URL is read through the readahead cache, and so is a local file with `direct`, which uses O_DIRECT
    where the file system has it. Any other file is left to the kernel's readahead.

    `budget` is the most bytes to hold, and `connections` the most requests at once. `storage_options` go
    to the URL's fsspec file system.

    Raises OSError if the file cannot be opened, and DejaError if a URL needs a package that is missing.
    """
    check_settings(budget, connections)
    name = os.fspath(path_or_url)
    if not isinstance(path_or_url, os.PathLike) and _URL.match(url := os.fsdecode(name)):
        return open_url(url, storage_options or {}, budget, connections)
    try:
        file = io.FileIO(name)
    except OSError as error:
        if isinstance(name, str):  # it may be a URL of a form that `_URL` does not accept
            error.filename = without_passwords(name)
        raise
    source = DirectSource.of(file) if direct else None
    if source is None:
        return io.BufferedReader(file)
    return _buffered(ReadaheadCache(source, budget or _DIRECT_BUDGET, connections), name, _DIRECT_BUFFER)


def is_http(url: str) -> bool:
    """Whether it is read by HttpSource, and not through a file system."""
    return url.lower().startswith(("http://", "https://"))


def open_url(
    url: str,
    options: dict[str, Any],
    budget: int | None = None,
    connections: int | None = None,
    *,
    least_age: float = 0,
) -> io.BufferedReader:
    """`open` for a URL. HttpSource explains `least_age`."""
    try:
        if is_http(url):
            cache = _open_http(url, options, budget, connections, least_age)
        else:
            cache = _open_on_filesystem(url, options, budget, connections)
    except ImportError as error:
        raise _missing_package(url, error) from error
    return _buffered(cache, without_passwords(url), _REMOTE_BUFFER)


def statistics(file: object) -> Statistics | None:
    """The counters of a file from `open` or from fsspec, or None if it does not use the readahead cache."""
    cache = getattr(getattr(file, "raw", file), "cache", None)
    cache = getattr(cache, "context_cache", cache)
    return cache.statistics() if isinstance(cache, ReadaheadCache) else None


def _buffered(cache: ReadaheadCache, name: str | bytes, buffer_size: int) -> io.BufferedReader:
    return io.BufferedReader(_CachedFile(cache, name, buffer_size), buffer_size)


def _missing_package(url: str, error: ImportError) -> DejaError:
    name = without_passwords(url)
    if (error.name or "").partition(".")[0] in ("fsspec", "aiohttp"):
        return DejaError(
            f"{name}: reading a URL needs the extra dejafind[remote]: pip install fsspec aiohttp"
        )
    return DejaError(f"{name}: {one_line(error, url)}")  # fsspec names the package for the protocol


def _open_http(
    url: str, options: dict[str, Any], budget: int | None, connections: int | None, least_age: float
) -> ReadaheadCache:
    from dejafind.readahead.http import HttpSource
    from dejafind.readahead.http_session import http_filesystem

    filesystem = http_filesystem(options)
    source = HttpSource(filesystem, url, filesystem.kwargs, least_age=least_age)

    def fetch_head() -> tuple[bytes, float]:
        began = time.perf_counter()
        return source.fetch_head(_HEAD), time.perf_counter() - began

    head, seconds = retrying(fetch_head)
    cache = ReadaheadCache(source, budget, connections)
    cache.preload(head, seconds)
    return cache


def _open_on_filesystem(
    url: str, options: dict[str, Any], budget: int | None, connections: int | None
) -> ReadaheadCache:
    import fsspec

    from dejafind.readahead.filesystem import FilesystemSource, as_os_error

    try:
        filesystem, path = fsspec.core.url_to_fs(url, **options)
        details = filesystem.info(path)
        if details["type"] == "directory":
            raise IsADirectoryError
        size = int(details["size"])
    except ImportError:
        raise
    except Exception as error:
        raise as_os_error(error, url) from None

    def fetch(start: int, end: int) -> bytes:
        return bytes(filesystem.cat_file(path, start=start, end=end))

    return ReadaheadCache(FilesystemSource(url, size, fetch, filesystem, path), budget, connections)
