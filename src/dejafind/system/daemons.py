"""Sets up the process of a long-lived server."""

import fcntl
import os
import signal
from contextlib import suppress

ENDING = frozenset([signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
_HANDLED = (*ENDING, signal.SIGCHLD, signal.SIGURG)


def lock_directory(path: bytes) -> int:
    """Open a directory and lock it until the descriptor is closed. Raises BlockingIOError if it is locked.

    The lock also keeps systemd-tmpfiles from emptying the directory.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def become_daemon() -> int:
    """Move to `/`, so as to keep no mount busy, and turn signals into bytes on the pipe that this returns.

    Those signals are the ones that ask a process to end, SIGCHLD, and that of `report_removals`.
    An ignored SIGINT stays ignored.
    """
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in _HANDLED:
        if (number, signal.getsignal(number)) != (signal.SIGINT, signal.SIG_IGN):
            signal.signal(number, lambda *_: None)
    os.chdir("/")
    return reader


def report_removals(directory: int) -> None:
    """Have a signal sent whenever a name leaves an open directory, if the kernel can.

    Unlike inotify, this takes none of the user's limited instances.
    """
    with suppress(OSError):
        fcntl.fcntl(directory, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(directory, fcntl.F_NOTIFY, fcntl.DN_DELETE | fcntl.DN_MULTISHOT)
