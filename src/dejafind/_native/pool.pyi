from typing import final

from _typeshed import ReadableBuffer

@final
class Mapping:
    """Unmapped when the last view of it goes. As a buffer, that of a file is read-only."""

    def __buffer__(self, flags: int, /) -> memoryview: ...
    def store(self, offset: int, source: ReadableBuffer, method: str, /) -> None:
        """Copy and flush. The bytes are durable after the next fence."""
    def flush(self, offset: int, length: int, method: str, /) -> None:
        """Start writing out the cache lines of the range."""
    def fence(self) -> None:
        """Wait for the flushes before it."""
    def msync(self, offset: int, length: int, /) -> None:
        """Write out the pages of the range, and wait for them."""
    def populate(self, offset: int, length: int, /) -> None:
        """Take the write faults now, raising OSError where a store would get SIGBUS. Needs Linux 5.14."""

def map_file(descriptor: int, length: int, writable: bool, /) -> tuple[Mapping, bool]:
    """A mapping, which may reach past the file's end, and whether MAP_SYNC was granted."""

def map_memory(length: int, huge: int = ..., /) -> Mapping:
    """New memory, which starts on a page."""

def checksum(buffer: ReadableBuffer, /) -> int:
    """The pool's checksum: 64 bits, and never zero."""

def flush_methods() -> tuple[str, ...]:
    """The cache-line methods that this CPU has, the best first."""

def start_writeback(descriptor: int, offset: int, length: int, /) -> None:
    """Start writing a range of the file to its disk, without waiting."""
