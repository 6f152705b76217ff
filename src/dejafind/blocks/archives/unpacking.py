"""What all formats share: a position in an archive's bytes, and the loop that feeds a decompressor."""

import os

from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Protocol

    class Decompressor(Protocol):
        """The interface of `bz2.BZ2Decompressor`, which the other libraries follow."""

        @property
        def eof(self) -> bool: ...
        @property
        def needs_input(self) -> bool: ...
        @property
        def unused_data(self) -> bytes: ...
        def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


CHUNK_SIZE = 1 << 18  # of text; it stays in the CPU's cache until it has been copied
_READ_SIZE = 1 << 17
_SMALL_SIZE = 1 << 10
_NEVER = 1 << 63


class DamagedArchive(DejaError):
    """An archive is cut short, corrupt, or of another format."""


class CorruptStream(DamagedArchive):
    """A decompressor has failed, and the text that it made in that call is lost."""


class CutShort(DamagedArchive):
    """The file ends too soon."""

    def __init__(self) -> None:
        super().__init__("the file ends inside a stream")


class Unpacking:
    """One pass over an archive. `read` takes a size and an offset, as pread does, and is called in order.

    file         the descriptor, if it is a regular file
    offset       of the next byte of the archive to be taken
    fed_from     the offset of the bytes that a decompressor was given last
    text_size    how much text has been made
    wanted_from  the `text_size` from which a place to restart at is wanted
    slow_from    the offset from which a decompressor takes the smallest steps, so that a failure loses least
    unwritten    how much of the latest text the format's own program would never write, if it failed now
    """

    file = -1
    fed_from = text_size = unwritten = 0
    wanted_from = slow_from = _NEVER
    xz_streams: dict[int, tuple[int, int]] | None = None  # found once, for all the streams of an xz file

    def __init__(self, read: "Callable[[int, int], bytes]", offset: int = 0) -> None:
        self.offset = offset
        self._read = read
        self._buffer, self._at = b"", 0

    @classmethod
    def of_file(cls, file: int, offset: int = 0) -> "Unpacking":
        """A pass over a regular file."""
        archive = cls(lambda size, at: os.pread(file, size, at), offset)
        archive.file = file
        return archive

    @property
    def finds_places(self) -> bool:
        """Whether the pass is to report restart points."""
        return self.wanted_from != _NEVER

    @property
    def wants_place(self) -> bool:
        """Whether a restart point is due."""
        return self.text_size >= self.wanted_from

    @property
    def is_slow(self) -> bool:
        """Whether the pass is to take small steps near the damage."""
        return self.slow_from != _NEVER

    def peek(self, size: int = 1) -> bytes:
        """The next bytes; fewer only if the file ends first."""
        while self._buffered < size and (more := self._read(_READ_SIZE, self.offset + self._buffered)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return self._buffer[self._at : self._at + size]

    def peek_some(self, most: int = _SMALL_SIZE) -> bytes:
        """As many of the next bytes as need at most one read; none only at the end."""
        return self.peek() and self._buffer[self._at : self._at + most]

    @property
    def _buffered(self) -> int:
        return len(self._buffer) - self._at

    def take(self, size: int) -> bytes:
        """The next bytes. Raises CutShort if there are too few."""
        if len(data := self.peek(size)) < size:
            raise CutShort
        self._advance(size)
        return data

    def _advance(self, size: int) -> None:
        self._at += size
        self.offset += size

    def skip_zeros(self) -> int:
        """Pass over any zero bytes, and count them."""
        start = self.offset
        while (ahead := self.peek_some()).startswith(b"\0"):
            self._advance(len(ahead) - len(ahead.lstrip(b"\0")))
        return self.offset - start

    def put_back(self, data: bytes) -> None:
        """Make these the next bytes, as if they lay just before the present offset."""
        if not self._buffer.endswith(data, 0, self._at):
            self._buffer, self._at = data + self._buffer[self._at :], len(data)
        self._advance(-len(data))

    def seek(self, offset: int) -> None:
        """Go elsewhere in a regular file."""
        self.offset, self._buffer, self._at = offset, b"", 0

    def feed(self, decompressor: "Decompressor", unit: int = 1, end: int = _NEVER) -> "Iterator[bytes]":
        """The text up to the end of the stream, or all that the bytes before the offset `end` give.

        The format's own program writes `unit` bytes at a time.
        """
        text, start = b"", self.offset
        while not decompressor.eof:
            data = b""
            if decompressor.needs_input and not text:  # bz2 says that it needs input while it still has text
                if self.offset >= end:
                    return
                self.fed_from = self.offset
                # Little at first, since what follows a short stream is copied in vain.
                size = min(_SMALL_SIZE + self.offset - start, end - self.offset, self.slow_from - self.offset)
                if not (data := self.peek_some(max(size, 1))):
                    raise CutShort
                self._advance(len(data))
            most = unit - self.unwritten if unit > 1 and self.offset > self.slow_from else CHUNK_SIZE
            try:
                text = decompressor.decompress(data, most)
            except MemoryError:
                raise DamagedArchive("there is too little memory for its window") from None
            except Exception as error:  # each library has its own errors, and they share no base
                raise CorruptStream(str(error)) from None
            if text:
                self.text_size += len(text)
                self.unwritten = (self.unwritten + len(text)) % unit
                yield text
        self.unwritten = 0
        self.put_back(decompressor.unused_data)
