"""Finds the files that running processes could write to without opening them again, from /proc.

A lease tells that exactly, but it costs an open for each file, and a process that is stopped while it holds
one blocks other programs' writes for 45 s. /proc shows only the processes of our PID namespace, and no
descriptor that is on its way through a socket, is registered with io_uring, or belongs to a thread with a
table of its own.
"""

import os

from dejafind import _native
from dejafind.errors import is_shortage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container


class Writers:
    """What one look at all processes found. It errs towards too many files, such as named pipes."""

    def __init__(self, descriptors: bytes, mappings: bytes, is_complete: bool) -> None:
        # The inode number and the link under /proc of each descriptor that is open for writing.
        self.links = [(int(inode), link) for inode, link in map(bytes.split, descriptors.splitlines())]
        # Of files open for writing or in a shared mapping, which mprotect may make writable. On any device.
        self.inodes: set[int] = {inode for inode, _ in self.links}
        # Of those mappings, for which overlayfs may show another inode number than stat does. They are as
        # /proc/PID/maps has them: with `\012` for a newline, and " (deleted)" after a name that is gone.
        self.mapped_paths: set[bytes] = set()
        self.is_complete = is_complete  # no user process was closed to us
        for mapping in set(mappings.split(b"\0")[:-1]):
            inode, _, path = mapping.partition(b" ")
            self.inodes.add(int(inode))
            self.mapped_paths.add(path.replace(b"\n", rb"\012"))


def survey() -> Writers:
    """Look at every process that we may inspect. Raises OSError only if descriptors or memory run out."""
    return Writers(*_native.find_writers())


def open_for_writing(inodes: "Container[int]") -> set[tuple[int, int]]:
    """The device and inode of each file that is open for writing and has one of these inode numbers."""
    found = set()
    for inode, link in survey().links:
        if inode in inodes:  # other files are not statted, since one on a dead network mount would hang us
            try:
                status = os.stat(link)
                found.add((status.st_dev, status.st_ino))
            except OSError as error:
                if is_shortage(error):
                    raise
    return found
