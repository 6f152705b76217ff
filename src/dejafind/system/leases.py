"""Read leases, which prove that nobody has a file open or mapped for writing."""

import fcntl
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def has_no_writer(descriptor: int) -> bool:
    """Whether a read lease is granted. Close the descriptor at once: the lease blocks writers until then."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:  # there is a writer, or the file is not ours and we cannot know
        return False
    return True


def ignore_lease_breaks() -> None:
    """Ignore SIGIO, which would kill this process when a writer opens a file that it has a lease on."""
    signal.signal(signal.SIGIO, signal.SIG_IGN)


@contextmanager
def job_control_deferred() -> Iterator[None]:
    """Hold back Ctrl-Z and its like. A process that stopped with a lease would block that file's writers."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
