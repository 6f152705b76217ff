"""Tells the kernel how a file or a pipe will be read. No hint changes what a read returns."""

import mmap
import os


def advise_file(descriptor: int, advice: str) -> None:
    """posix_fadvise on the whole file. `advice` is one of query.reading.ADVICE, or "dontneed"."""
    os.posix_fadvise(descriptor, 0, 0, getattr(os, "POSIX_FADV_" + advice.upper()))


def advice_for_mapping(advice: str) -> int:
    """The number that madvise takes for one of query.reading.ADVICE, or "hugepage"."""
    return int(getattr(mmap, "MADV_" + advice.upper()))


def resize_pipe(descriptor: int, size: int) -> None:
    """Raise a pipe's capacity, unless that would exceed the user's quota. Any other file is left alone."""
    import fcntl

    try:
        if fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ) < size:
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)
    except OSError:
        pass
