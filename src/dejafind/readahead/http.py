"""A file behind HTTP, on an fsspec file system's session.

fsspec's own fetcher hides the reply's headers, so it cannot tell that the file changed or that the wrong
range came back, and it cannot be cancelled. This one checks every reply.
"""

import asyncio
import concurrent.futures
import errno
import ipaddress
import os
import re
import ssl
import tempfile
import urllib.request
from collections.abc import Coroutine
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp

from dejafind.readahead.source import Source, TransientError, one_line

_T = TypeVar("_T")
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=30)
_CONTENT_RANGE = re.compile(r"bytes (?:(\d{1,19})-(\d{1,19})|\*)/(\d{1,19}|\*)")
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_READ_BUFFER = 512 << 10  # at aiohttp's default, reading pauses and resumes for every packet
_UNKNOWN = -1

# What a forked child inherited. Freeing it would take the parent's sockets out of the epoll set they share.
_inherited: list[object] = []


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for the URL. This machine is never reached through one."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    if local or urllib.request.proxy_bypass(host):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class _Download:
    """The whole file from a server that ignores ranges, kept in a temporary file as far as it is wanted."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.length = 0
        self._turn = asyncio.Lock()

    async def extend_to(self, end: float) -> None:
        async with self._turn:
            if self.file.closed:
                raise aiohttp.ClientPayloadError
            while self.length < end and (chunk := await self.response.content.readany()):
                self.length += self.file.write(chunk)
            self.file.flush()

    def close(self) -> None:
        self.response.close()
        self.file.close()


class HttpSource(Source):
    name: str
    connections = 8

    def __init__(self, filesystem: Any, url: str, options: dict[str, Any], size: int = _UNKNOWN) -> None:
        self.name = url
        self.size = size
        self._filesystem = filesystem
        self._options = {
            "timeout": _TIMEOUT,
            "read_bufsize": _READ_BUFFER,
            **options,
            "auto_decompress": False,
        }
        if "timeout" in filesystem.client_kwargs and "timeout" not in options:
            del self._options["timeout"]
        self._version: tuple[str | None, str | None] | None = None
        self._download: _Download | None = None
        self._running: set[concurrent.futures.Future[Any]] = set()
        self._interrupted = False
        self._forked = False

    def fetch_head(self, length: int) -> bytes:
        """Up to `length` bytes from the start. The same request tells the size."""
        head = memoryview(bytearray(length))
        return head[: self._run(self._get(0, head))].tobytes()

    def fetch(self, start: int, end: int, spare: memoryview | None) -> memoryview:
        buffer = spare or memoryview(bytearray(end - start))
        return buffer[: self._run(self._get_all(start, buffer))]

    def interrupt(self) -> None:
        self._interrupted = True
        for future in list(self._running):
            future.cancel()

    def close(self) -> None:
        if self._download:
            self._filesystem.loop.call_soon_threadsafe(self._download.close)

    def after_fork(self) -> None:
        _inherited.append((self._filesystem, self._download, self._running))
        self._download, self._running, self._forked = None, set(), True

    def _run(self, work: Coroutine[Any, Any, _T]) -> _T:
        if self._forked:
            self._filesystem = type(self._filesystem)(**self._filesystem.storage_options)
            self._forked = False
        future = asyncio.run_coroutine_threadsafe(work, self._filesystem.loop)
        self._running.add(future)
        try:
            if self._interrupted:
                future.cancel()
            return future.result()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise self._explain(error) from error
        finally:
            future.cancel()
            self._running.discard(future)

    def _explain(self, error: Exception) -> OSError:
        if isinstance(error, TimeoutError):
            return TransientError(errno.ETIMEDOUT, "the server did not answer in time", self.name)
        if isinstance(error, ssl.SSLError | ssl.CertificateError | aiohttp.ClientSSLError):
            return OSError(errno.EPROTO, one_line(error), self.name)
        if isinstance(error, aiohttp.ClientConnectorError):
            number = error.os_error.errno or errno.EIO
            cause = os.strerror(number) if number > 0 else error.os_error.strerror
            return TransientError(number if number > 0 else errno.EHOSTUNREACH, cause, self.name)
        if isinstance(error, ValueError):
            return OSError(errno.EINVAL, "not a valid URL", self.name)
        if isinstance(error, aiohttp.TooManyRedirects):
            return OSError(errno.ELOOP, "too many redirects", self.name)
        if isinstance(error, aiohttp.ClientPayloadError):
            return TransientError(errno.EIO, "the reply was cut short", self.name)
        return TransientError(errno.EIO, one_line(error), self.name)

    # On fsspec's I/O thread

    async def _get_all(self, start: int, buffer: memoryview) -> int:
        """A server may send less of a range than was asked, and say so."""
        done = 0
        while done < len(buffer) and (count := await self._get(start + done, buffer[done:])):
            done += count
        return done

    async def _get(self, start: int, buffer: memoryview) -> int:
        if self._download is None:
            session = await self._filesystem.set_session()
            headers = {
                **self._options.get("headers", {}),
                "Range": f"bytes={start}-{start + len(buffer) - 1}",
                "Accept-Encoding": "identity",
            }
            options = {**self._options, "headers": headers, "raise_for_status": False}
            response = await session.get(self._filesystem.encode_url(self.name), **options)
            try:
                self._check_status_and_version(response)
                if response.status != 200 or "Content-Range" in response.headers:
                    return await self._read_range(response, start, buffer)
                if response.content_length is not None:
                    self._check_size(response.content_length)
                self._download = self._download or _Download(response)
            finally:
                if self._download is None or self._download.response is not response:
                    response.release()
        return await self._read_download(self._download, start, buffer)

    def _check_status_and_version(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status == 416:
            return
        if status not in (200, 206):
            kind = TransientError if status >= 500 or status in (408, 429) else OSError
            cause = f"HTTP {status} {response.reason or ''}".strip()
            raise kind(_ERRNO_OF_STATUS.get(status, errno.EIO), cause, self.name)
        tag = response.headers.get("ETag")
        version = (tag, None) if tag else (None, response.headers.get("Last-Modified"))
        self._version = self._version or version
        if version != self._version:
            raise self.changed()

    def _check_size(self, size: int) -> None:
        if self.size not in (size, _UNKNOWN):
            raise self.changed()
        self.size = size

    async def _read_range(self, response: aiohttp.ClientResponse, start: int, buffer: memoryview) -> int:
        end = start + len(buffer)
        header = response.headers.get("Content-Range", "")
        match = _CONTENT_RANGE.fullmatch(header)
        if response.status == 416:
            # An empty file, one that shrank, or a server that refuses a range which overhangs the end.
            self._check_size(int(match[3]) if match and match[3] != "*" else 0)
            return 0
        if not match or not match[1] or not int(match[1]) == start <= int(match[2]) < end:
            cause = f"asked for bytes {start}-{end - 1} and received {header or 'no Content-Range'!r}"
            raise TransientError(errno.EPROTO, cause, self.name)
        if match[3] != "*":
            self._check_size(int(match[3]))
        elif self.size == _UNKNOWN:
            raise OSError(errno.EPROTO, "the server does not tell the size of the file", self.name)
        expected = int(match[2]) + 1 - start
        received = 0
        while chunk := await response.content.readany():
            if received + len(chunk) > expected:
                raise self.wrong_length(received + len(chunk), expected)
            buffer[received : received + len(chunk)] = chunk
            received += len(chunk)
        if received != expected:
            raise self.wrong_length(received, expected)
        return received

    async def _read_download(self, download: _Download, start: int, buffer: memoryview) -> int:
        try:
            await download.extend_to(float("inf") if self.size == _UNKNOWN else start + len(buffer))
        except (aiohttp.ClientError, OSError):
            if self._download is download:
                self._download = None  # the next try starts again
                download.close()
            raise
        if self.size == _UNKNOWN:
            self.size = download.length
        return os.preadv(download.file.fileno(), [buffer], start)
