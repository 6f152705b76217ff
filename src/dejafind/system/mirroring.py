"""Makes paths such as /dev/fd/8, /dev/stdin and /proc/self/cwd mean in a worker what they do in its client.

A command line that names such a path is declined. But a search can also meet one halfway, when it is too late
to decline: an ignore file may be a link to /dev/fd/8, or git's settings may name it. The kernel resolves it
in the process that opens it. So the worker mirrors its client's descriptors and current directory, although
the search itself takes both from its context.
"""

import errno
import fcntl
import os
import stat
from collections.abc import Sequence
from functools import cache

from dejafind.system.directory import Directory

STANDARD = (0, 1, 2)  # the client's standard descriptors, after `mirror_standard`

_CONTROLLING_TERMINAL = os.makedev(5, 0)  # /dev/tty
_MOST_LINKS = 40  # as in the kernel


def inherited_by(client: int) -> list[int]:
    """The numbers of a process's open descriptors, other than the standard three."""
    return [number for number in map(int, os.listdir(f"/proc/{client}/fd")) if number > 2]


def mirror_standard(descriptors: Sequence[int], directory: int, others: Sequence[int]) -> Directory:
    """Make these our standard input, output and error, and our current directory.

    A fault in a mapped file is then also reported to the client, since its handler writes to descriptor 2.
    Returns a copy of `directory`, under a higher number than the `others` that are yet to be mirrored.
    """
    os.fchdir(directory)
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
    try:
        path = os.getcwdb()
    except OSError:  # it was removed or unmounted, so asking for its path must fail as it would in the client
        return Directory()
    return Directory(fcntl.fcntl(directory, fcntl.F_DUPFD_CLOEXEC, max(others, default=2) + 1), path)


def release_standard(null: int) -> None:
    """Undo `mirror_standard`, so as to keep no pipe open and no mount busy. `null` is /dev/null, open."""
    os.chdir("/")
    for number in STANDARD:
        os.dup2(null, number)


def mirror_others(client: int, numbers: Sequence[int], to_close: list[int]) -> None:
    """Point each of these descriptors at the client's file. Raises OSError if that cannot be done.

    They are O_PATH descriptors, so they hold no lock and keep no pipe open. Each is added to `to_close`.
    """
    for number in numbers:
        theirs = f"/proc/{client}/fd/{number}"
        if not os.path.lexists(f"/proc/self/fd/{number}"):
            _open_as(number, theirs)
            to_close.append(number)
        elif stat.S_IFMT(os.stat(theirs).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
            # A pipe or a socket need not be mirrored, since rules are read only from regular files.
            raise OSError(errno.EBUSY, f"the worker uses descriptor {number} itself")


def _open_as(number: int, path: str) -> None:
    descriptor = os.open(path, os.O_PATH)
    if descriptor != number:
        try:
            os.dup2(descriptor, number, inheritable=False)
        finally:
            os.close(descriptor)


@cache
def _procfs_device() -> int:
    return os.stat("/proc/self").st_dev


def is_same_in_any_process(path: bytes, directory: int) -> bool:
    """Whether no step of a path from `directory`, with links followed, is in /proc or is /dev/tty.

    os.path.realpath cannot tell, since it goes on through /proc/self/fd to the file that we have open there.
    """
    procfs = _procfs_device()
    reached, links = b"" if path.startswith(b"/") else b".", 0
    steps = (path or b".").split(b"/")[::-1]
    while steps:
        if not (name := steps.pop()):
            continue
        step = reached + b"/" + name
        try:
            status = os.lstat(step, dir_fd=directory)
        except OSError as error:  # the client would fail here too, unless it is our spelling that is too long
            return error.errno != errno.ENAMETOOLONG
        if status.st_dev == procfs or status.st_rdev == _CONTROLLING_TERMINAL or links > _MOST_LINKS:
            return False
        if stat.S_ISLNK(status.st_mode):
            target, links = os.readlink(step, dir_fd=directory), links + 1
            steps += target.split(b"/")[::-1]
            reached = b"" if target.startswith(b"/") else reached
        else:
            reached = step
    return True
