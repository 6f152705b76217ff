"""Sets up the processes of a long-lived server: the one that listens, and the workers that it forks."""

import fcntl
import os
import signal

from dejafind import _native

_HANDLED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)
_CHANNEL = 3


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

    Those signals are the ones that ask a process to end, and SIGCHLD. An ignored SIGINT stays ignored.
    """
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in _HANDLED:
        if (number, signal.getsignal(number)) != (signal.SIGINT, signal.SIG_IGN):
            signal.signal(number, lambda *_: None)
    os.chdir("/")
    return reader


def become_worker(parent: int, channel: int) -> int:
    """After a fork, drop the daemon's signal handlers, session and descriptors, and arrange to die with it.

    Only the standard descriptors and `channel` stay open. Returns the new number of `channel`.
    """
    signal.set_wakeup_fd(-1)
    for number in _HANDLED:
        signal.signal(number, signal.SIG_DFL)
    os.setsid()  # otherwise writing to a client's terminal could stop us, if it is the daemon's terminal too
    _native.die_with_parent()
    if os.getppid() != parent:  # it ended before that call
        os._exit(1)
    os.set_inheritable(os.dup2(channel, _CHANNEL), False)
    # Close only up to the highest open number: some Pythons try each in turn, and a million take too long.
    os.closerange(_CHANNEL + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    return _CHANNEL
