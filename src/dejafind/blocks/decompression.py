"""Reads gzip, bzip2, xz and lzma files as the programs that ripgrep runs for them do.

`bz2.open` and `lzma.open` are not used: they take padding or a damaged later stream for the end of the file,
and say nothing.
"""

from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_READ_SIZE = 1 << 16
_XZ_MAGIC = b"\xfd7zXZ\0"
_BZIP2_MAGICS = [b"BZh%d" % level for level in range(1, 10)]


class Decompressed:
    """The text of a compressed file. `module` is "gzip", "bz2" or "lzma"."""

    def __init__(self, name: str, module: str, open_source: "Callable[[], Any]") -> None:
        self._name = name
        try:
            library = __import__(module)
        except ImportError:
            raise DejaError(f"{name}: cannot decompress: this Python lacks the {module} module") from None
        self._source = open_source()
        self._reader = {"gzip": _Gzip, "bz2": _Bzip2, "lzma": _Xz}[module](library, self._source)

    def readinto(self, room: memoryview) -> int:
        try:
            text = self._reader.read(len(room))
        except DejaError:  # from the source, and it names the file already
            raise
        except Exception as error:  # each module has its own errors, and they share no base
            raise DejaError(f"{self._name}: cannot decompress: {error}") from None
        room[: len(text)] = text
        return len(text)

    def close(self) -> None:
        self._source.close()


class _Reader:
    """Decompresses one format. `library` is Python's module for it."""

    def __init__(self, library: "Any", source: "Any") -> None:
        self._library = library
        self._source = source
        self._decompressor: Any = None

    def read(self, most: int) -> bytes:
        """Some text, or none at the end. It returns early, so that the text before any damage is searched."""
        raise NotImplementedError


class _Gzip(_Reader):
    def read(self, most: int) -> bytes:
        if self._decompressor is None:
            if not self._source.peek(1):
                raise EOFError("the file is empty")
            self._decompressor = self._library.open(self._source)
        text: bytes = self._decompressor.read1(most)
        return text


class _Streams(_Reader):
    """A file of compressed streams in a row, each of which needs a decompressor of its own."""

    _ahead = b""  # read from the source, and not yet given to a decompressor

    def read(self, most: int) -> bytes:
        text = b""
        while not text:
            if self._decompressor is None or self._decompressor.eof:
                if self._decompressor and not self._has_another_stream():
                    return b""
                self._decompressor = self._new_decompressor()
            packed = b""
            if self._decompressor.needs_input:
                packed, self._ahead = self._peek(1), b""
                if not packed:
                    raise EOFError("the file ends inside a stream")
            text = self._decompressor.decompress(packed, most)
            self._ahead += self._decompressor.unused_data
        return text

    def _peek(self, least: int) -> bytes:
        """What comes next in the source: at least so many bytes, unless it ends first."""
        while len(self._ahead) < least and (more := self._source.read1(_READ_SIZE)):
            self._ahead += more
        return self._ahead

    def _new_decompressor(self) -> "Any":
        raise NotImplementedError

    def _has_another_stream(self) -> bool:
        raise NotImplementedError


class _Bzip2(_Streams):
    def _new_decompressor(self) -> "Any":
        return self._library.BZ2Decompressor()

    def _has_another_stream(self) -> bool:
        """bzip2 ignores whatever follows a stream, unless it starts like another."""
        start = self._peek(4)[:4]
        return bool(start) and any(magic.startswith(start) for magic in _BZIP2_MAGICS)


class _Xz(_Streams):
    """Also reads the older .lzma format, which is one stream with nothing after it."""

    _is_xz = False

    def _new_decompressor(self) -> "Any":
        self._is_xz = self._peek(len(_XZ_MAGIC)).startswith(_XZ_MAGIC)
        return self._library.LZMADecompressor()

    def _has_another_stream(self) -> bool:
        """Skips the padding that may follow a stream: a multiple of four zero bytes."""
        padding = 0
        while self._is_xz and (ahead := self._peek(1)).startswith(b"\0"):
            self._ahead = ahead.lstrip(b"\0")
            padding += len(ahead) - len(self._ahead)
        rest = self._peek(len(_XZ_MAGIC))
        if padding % 4 or (rest and not (self._is_xz and rest.startswith(_XZ_MAGIC))):
            raise ValueError("a stream is followed by bytes that are neither padding nor another stream")
        return bool(rest)
