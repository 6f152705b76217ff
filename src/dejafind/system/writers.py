"""Finds the files that are open for writing, from /proc.

A lease tells that exactly, but a process that is stopped while it holds one blocks other programs' writes for
45 s. So an indexer that job control can stop asks here instead, and sees only the processes it may inspect.
"""

import os
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager

from dejafind.errors import is_shortage


def open_for_writing(inodes: Container[int]) -> set[tuple[int, int]]:
    """The device and inode of each such file that has one of these inode numbers."""
    found = set()
    for process, descriptor in _descriptors():
        with _unless_gone_or_private():
            link = f"/proc/{process}/fd/{descriptor}"
            if not os.lstat(link).st_mode & stat.S_IWUSR:  # the link's mode is that of the open
                continue
            # Other files are not statted, since one on a dead network mount would hang us.
            with open(f"/proc/{process}/fdinfo/{descriptor}", "rb", 0) as about:
                inode = about.read(256).partition(b"\nino:")[2].split()[:1]  # since Linux 5.14
            if not inode or int(inode[0]) in inodes:
                status = os.stat(link)
                found.add((status.st_dev, status.st_ino))
    return found


def _descriptors() -> Iterator[tuple[str, str]]:
    for process in filter(str.isdigit, _names_in("/proc")):
        for descriptor in _names_in(f"/proc/{process}/fd"):
            yield process, descriptor


def _names_in(directory: str) -> list[str]:
    with _unless_gone_or_private():
        return os.listdir(directory)
    return []


@contextmanager
def _unless_gone_or_private() -> Iterator[None]:
    """Pass over a process that has ended or that we may not inspect."""
    try:
        yield
    except OSError as error:
        if is_shortage(error):
            raise
