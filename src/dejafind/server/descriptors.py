"""Makes /dev/fd/N lead to the same file in a worker as in its client.

A command line that names such a path is declined. But a search can also come upon one halfway, when it is too
late to decline: an ignore file may be a link to /dev/fd/8, or git's settings may name it.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


def inherited_by(client: int) -> list[int]:
    """The numbers of a process's open descriptors, but for the standard three."""
    return [number for number in map(int, os.listdir(f"/proc/{client}/fd")) if number > 2]


@contextmanager
def mirrored(client: int, numbers: list[int]) -> Iterator[None]:
    """Point each of these descriptors at the client's file. Raises OSError if that cannot be done.

    They are O_PATH descriptors, so they hold no lock and keep no pipe open.
    """
    with ExitStack() as cleanup:
        for number in numbers:
            theirs = f"/proc/{client}/fd/{number}"
            if not os.path.lexists(f"/proc/self/fd/{number}"):
                _open_as(number, theirs)
                cleanup.callback(os.close, number)
            elif stat.S_IFMT(os.stat(theirs).st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                # Rules are read only from regular files, so a pipe or a socket may stand for one of ours.
                raise OSError(errno.EBUSY, f"the worker uses descriptor {number} itself")
        yield


def _open_as(number: int, path: str) -> None:
    descriptor = os.open(path, os.O_PATH)
    if descriptor != number:
        try:
            os.dup2(descriptor, number, inheritable=False)
        finally:
            os.close(descriptor)
