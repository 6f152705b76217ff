"""Reading past the page cache (O_DIRECT), and the memory that suits it."""

import ctypes
import fcntl
import mmap
import os
from contextlib import suppress

HUGE_PAGE = 2 << 20


def set_direct(descriptor: int, direct: bool) -> None:
    """Turn O_DIRECT on or off for an open file. Raises OSError if its file system lacks it."""
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_DIRECT if direct else flags & ~os.O_DIRECT)


def small_pages(length: int) -> memoryview:
    """New memory that starts on a page, as O_DIRECT requires, with its page faults already taken."""
    return memoryview(mmap.mmap(-1, length, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))


def huge_pages(length: int) -> memoryview:
    """At least `length` bytes of new memory, in huge pages if the kernel has them.

    A device transfers each contiguous run of physical memory separately. A virtual disk filled huge pages
    four times as fast as small ones.
    """
    length += -length % HUGE_PAGE
    mapping = mmap.mmap(-1, length + HUGE_PAGE, mmap.MAP_PRIVATE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(mapping)) % HUGE_PAGE
    with suppress(OSError):  # this kernel has no huge pages
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)[start : start + length]
