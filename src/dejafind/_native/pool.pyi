from typing import final

from _typeshed import ReadableBuffer

@final
class FileMapping:
    """A shared mapping, unmapped when the last view of it goes. As a buffer it is read-only."""

    def __buffer__(self, flags: int, /) -> memoryview: ...
    def store(self, offset: int, source: ReadableBuffer, method: str, /) -> None:
        """Copy and flush; durable after the next fence."""
    def flush(self, offset: int, length: int, method: str, /) -> None: ...
    def fence(self) -> None: ...
    def msync(self, offset: int, length: int, /) -> None: ...
    def populate(self, offset: int, length: int, /) -> None:
        """Take the write faults now, as OSError where a store would meet SIGBUS. Needs Linux 5.14."""

def map_file(descriptor: int, length: int, writable: bool, /) -> tuple[FileMapping, bool]:
    """A mapping, which may reach past the file's end, and whether MAP_SYNC was granted."""

def checksum(buffer: ReadableBuffer, /) -> int:
    """64 bits, never zero."""

def flush_methods() -> tuple[str, ...]:
    """The cache-line methods that this CPU has, the best first."""

def identify(path: bytes, /) -> tuple[tuple[int, int], int]:
    """Device and inode, and size. Unlike lstat it asks for no times: since Linux 6.13, asking makes the next
    write update them, which added 50 µs to a 140 µs sync."""

def start_writeback(descriptor: int, offset: int, length: int, /) -> None: ...
