"""Makes it safe to take read leases, which prove that nobody has a file open or mapped for writing.

A lease blocks the file's writers until it is dropped, so the process must not be stopped while it holds one.
Job control is made to wait for that. SIGSTOP and a frozen cgroup cannot be.
"""

import signal
import threading
import time

_JOB_CONTROL = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)


class _Takers:
    """The threads that may hold a lease. Each enters this, as a context manager, for as long as it may."""

    def __init__(self) -> None:
        self._gate = threading.RLock()
        self._inside: list[None] = []

    def __enter__(self) -> None:
        with self._gate:
            self._inside.append(None)

    def __exit__(self, *_: object) -> None:
        self._inside.pop()

    def stop_process(self, number: int, _: object) -> None:
        with self._gate:
            while self._inside:
                time.sleep(0.001)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, self.stop_process)


being_taken = _Takers()


def guard_against_signals() -> None:
    """Have Ctrl-Z and its like wait for the leases. Ignore SIGIO, which tells of a waiting writer, and kills.

    Call it on the main thread, which must take no lease itself.
    """
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    for number in _JOB_CONTROL:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, being_taken.stop_process)
