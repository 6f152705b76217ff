"""Finds the cgroups that enclose a process, in version 1 or 2.

They are looked for only under /sys/fs/cgroup, since reading the mount table is slow.
"""

import os

_MEMBERSHIP = b"/proc/self/cgroup"
_MOUNTS = b"/sys/fs/cgroup"


def enclosing(controller: bytes, membership: bytes | None = None) -> tuple[list[bytes], int]:
    """The directories of a controller's cgroups, from ours up to the top, and their version.

    With the text of another process's /proc/PID/cgroup as `membership`, they are that one's.
    Some may be missing: a container can have its own cgroup mounted as the top.
    """
    directory, version = b"", 2
    for line in (read(_MEMBERSHIP) if membership is None else membership).split(b"\n"):
        controllers, _, path = line.partition(b":")[2].partition(b":")
        if controller in controllers.split(b","):
            directory, version = _MOUNTS + b"/" + controller + path.rstrip(b"/"), 1
            break
        if line.startswith(b"0::"):
            directory = _MOUNTS + path.rstrip(b"/")
    directories = []
    while directory.startswith(_MOUNTS):
        directories.append(directory)
        directory = directory.rpartition(b"/")[0]
    return directories, version


def read(path: bytes) -> bytes:
    """A small file of the kernel's; empty if it cannot be read."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 14)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
