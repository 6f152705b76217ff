"""A file behind HTTP, on an fsspec file system's session.

fsspec's own fetcher hides the reply's headers, so it cannot tell that the file changed or that the wrong
range came back, and it cannot be cancelled. This one checks every reply.

Ranges from several replies are joined only under a strong validator (RFC 9110, section 8.8.1). Without one,
nothing shows that they are of the same version, so the file is taken from a single reply.
"""

import asyncio
import concurrent.futures
import errno
import hashlib
import math
import os
import re
import ssl
import tempfile
import time
from collections.abc import Coroutine
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import aiohttp

from dejafind.passwords import without_passwords
from dejafind.readahead.source import RangeSource, TransientError, one_line

_T = TypeVar("_T")
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=30)
_CONTENT_RANGE = re.compile(r"bytes (?:(\d{1,19})-(\d{1,19})|\*)/(\d{1,19}|\*)")
_ERRNO_OF_STATUS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_READ_BUFFER = 512 << 10  # at aiohttp's default, reading pauses and resumes for every packet
_UNKNOWN = -1
_LONGEST_WAIT = 30  # seconds of Retry-After
_SETTLED_SECONDS = 2  # a file with a younger Last-Modified may change again and keep it

# Keeps alive for good the sessions that a forked child inherited. Freeing them would remove the parent's
# sockets from the epoll set that the two processes share.
_inherited: list[object] = []


def _time_of(date: str) -> float | None:
    try:
        parsed = parsedate_tz(date)
        return float(mktime_tz(parsed)) if parsed else None
    except (ValueError, OverflowError):
        return None


def _age(response: aiohttp.ClientResponse) -> float:
    """The seconds from the reply's Last-Modified to its Date; -1 if it lacks either."""
    modified, sent = (_time_of(response.headers.get(name, "")) for name in ("Last-Modified", "Date"))
    return -1 if modified is None or sent is None else max(sent - modified, 0)


def _strong_validator(response: aiohttp.ClientResponse) -> str | None:
    """The reply's ETag or Last-Modified, if it would differ for any other version of the bytes."""
    if tag := response.headers.get("ETag"):
        return None if tag.upper().startswith("W/") else tag
    return response.headers["Last-Modified"] if _age(response) >= _SETTLED_SECONDS else None


def _retry_after(response: aiohttp.ClientResponse) -> float:
    """The seconds that the server asks us to wait before the next request, or 0."""
    text = response.headers.get("Retry-After", "")
    if text.isdecimal():
        return float(text)
    due = _time_of(text)
    return due - (_time_of(response.headers.get("Date", "")) or time.time()) if due else 0


def _is_usable_range(response: aiohttp.ClientResponse) -> bool:
    header = response.headers.get("Content-Range")
    if response.status == 416:  # of use only if it tells the size
        match = _CONTENT_RANGE.fullmatch(header or "")
        return match is not None and match[3] != "*"
    return (response.status == 206 or header is not None) and _strong_validator(response) is not None


def _is_whole_file(response: aiohttp.ClientResponse, asked: int) -> bool:
    length = response.content_length
    if header := response.headers.get("Content-Range"):
        return length is not None and header == f"bytes 0-{length - 1}/{length}"
    # Some servers send the range that was asked for with the status 200 and no Content-Range.
    return response.status == 200 and length != asked


class _Download:
    """The whole file from a single reply, kept in a temporary file as far as it is wanted."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.length = 0
        self.hash = hashlib.sha256()

    async def extend_to(self, end: float) -> None:
        while self.length < end:
            chunk = await self.response.content.read(int(min(end - self.length, _READ_BUFFER)))
            if not chunk:
                break
            self.length += self.file.write(chunk)
            self.hash.update(chunk)
            self.file.flush()

    def close(self) -> None:
        self.response.close()
        self.file.close()


class HttpSource(RangeSource):
    """Fetches ranges of a URL, or the whole file in one reply if ranges cannot be trusted."""

    name: str
    connections = 8

    def __init__(
        self, filesystem: Any, url: str, options: dict[str, Any], size: int = _UNKNOWN, least_age: float = 0
    ) -> None:
        """A file that changed under `least_age` seconds ago is taken from one reply; if infinite, any."""
        self._least_age = least_age
        self.name = without_passwords(url)
        self.size = size
        self._url = url
        self._filesystem = filesystem
        self._options = {
            "timeout": _TIMEOUT,
            "read_bufsize": _READ_BUFFER,
            **options,
            "auto_decompress": False,
            "raise_for_status": False,
        }
        if "timeout" in filesystem.client_kwargs and "timeout" not in options:
            del self._options["timeout"]
        self._not_before = 0.0  # by time.monotonic; set by Retry-After
        self._validator: str | None = None  # of the ranges that were accepted
        self._uses_ranges = math.isfinite(least_age)
        self._download: _Download | None = None
        self._download_lock = asyncio.Lock()
        self._downloaded = 0, hashlib.sha256().digest()  # the length and hash of what has been served from it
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
        self._download_lock = asyncio.Lock()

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
            raise self._as_os_error(error) from None  # aiohttp's own error may show a password
        finally:
            future.cancel()
            self._running.discard(future)

    def _as_os_error(self, error: Exception) -> OSError:
        if isinstance(error, TimeoutError):
            return TransientError(errno.ETIMEDOUT, "the server did not answer in time", self.name)
        if isinstance(error, ssl.SSLError | ssl.CertificateError | aiohttp.ClientSSLError):
            return OSError(errno.EPROTO, one_line(error, self._url), self.name)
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
        return TransientError(errno.EIO, one_line(error, self._url), self.name)

    # On fsspec's I/O thread

    async def _get_all(self, start: int, buffer: memoryview) -> int:
        """Fill the buffer, with further requests if the server sends only part of the range."""
        done = 0
        while done < len(buffer) and (count := await self._get(start + done, buffer[done:])):
            done += count
        return done

    async def _get(self, start: int, buffer: memoryview) -> int:
        if not self._uses_ranges:
            return await self._read_download(start, buffer)
        response = await self._request({"Range": f"bytes={start}-{start + len(buffer) - 1}"})
        try:
            is_young = self._validator is None and 0 <= _age(response) < self._least_age
            if self._uses_ranges and not is_young and _is_usable_range(response):
                return await self._read_range(response, start, buffer)
            is_first_without_ranges, self._uses_ranges = self._uses_ranges, False
            if is_first_without_ranges and _is_whole_file(response, len(buffer)):
                self._download = self._start_download(response)
        finally:
            if self._download is None or self._download.response is not response:
                response.release()
        return await self._read_download(start, buffer)

    async def _request(self, headers: dict[str, str]) -> aiohttp.ClientResponse:
        """A reply with the status 200, 206 or 416, and a body that is not encoded."""
        while (wait := self._not_before - time.monotonic()) > 0:
            if wait > _LONGEST_WAIT:
                raise OSError(errno.EBUSY, f"the server asks to retry after {wait:.0f} s", self.name)
            await asyncio.sleep(wait)
        session = await self._filesystem.set_session()
        headers = {**self._options.get("headers", {}), **headers, "Accept-Encoding": "identity"}
        url = self._filesystem.encode_url(self._url)
        response: aiohttp.ClientResponse = await session.get(url, **{**self._options, "headers": headers})
        try:
            self._check_status(response)
            if response.status != 416:
                self._check_encoding(response)
                if self._validator not in (None, _strong_validator(response)):
                    raise self.changed()
        except BaseException:
            response.release()
            raise
        return response

    def _check_status(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if status in (200, 206, 416):
            return
        cause = f"HTTP {status} {response.reason or ''}".strip()
        if status < 500 and status not in (408, 429):
            raise OSError(_ERRNO_OF_STATUS.get(status, errno.EIO), cause, self.name)
        self._not_before = max(self._not_before, time.monotonic() + _retry_after(response))
        raise TransientError(errno.EIO, cause, self.name)

    def _check_encoding(self, response: aiohttp.ClientResponse) -> None:
        for header, plain in (("Content-Encoding", "identity"), ("Transfer-Encoding", "chunked")):
            for coding in response.headers.getall(header, ()):
                if coding.lower() not in ("", "identity", plain):
                    cause = f"the server sent {header} {coding!r}, which was not asked for"
                    raise OSError(errno.EPROTO, cause, self.name)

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
            assert match
            self._check_size(int(match[3]))
            return 0
        if not match or not match[1] or not int(match[1]) == start <= int(match[2]) < end:
            cause = f"asked for bytes {start}-{end - 1} and received {header or 'no Content-Range'!r}"
            raise TransientError(errno.EPROTO, cause, self.name)
        if match[3] != "*":
            self._check_size(int(match[3]))
        elif self.size == _UNKNOWN:
            raise OSError(errno.EPROTO, "the server does not tell the size of the file", self.name)
        self._validator = _strong_validator(response)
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

    def _start_download(self, response: aiohttp.ClientResponse) -> _Download:
        if response.content_length is not None:
            self._check_size(response.content_length)
        return _Download(response)

    async def _request_download(self) -> _Download:
        response = await self._request({})
        try:
            if not _is_whole_file(response, _UNKNOWN):
                cause = f"asked for the whole file and received HTTP {response.status}"
                raise OSError(errno.EPROTO, cause, self.name)
            return self._start_download(response)
        except BaseException:
            response.release()
            raise

    async def _read_download(self, start: int, buffer: memoryview) -> int:
        async with self._download_lock:
            download = self._download = self._download or await self._request_download()
            try:
                await self._extend_download(download, start + len(buffer))
            except BaseException:
                self._download = None  # the next try starts again
                download.close()
                raise
            return os.preadv(download.file.fileno(), [buffer], start)

    async def _extend_download(self, download: _Download, end: int) -> None:
        # A download that was started again must begin with the bytes that were served from the last one.
        length, digest = self._downloaded
        await download.extend_to(length)
        if download.length == length and download.hash.digest() != digest:
            raise self.changed()
        if download.response.content_length is None:  # only its end tells the size
            await download.extend_to(float("inf"))
            if self.size not in (download.length, _UNKNOWN):
                raise self.wrong_length(download.length, self.size)
            self.size = download.length
        await download.extend_to(end)
        self._downloaded = download.length, download.hash.digest()
