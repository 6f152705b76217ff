"""Threads that outlive a run, since waking one is several times quicker than starting one."""

import _thread
import os

from dejafind.blocks import defaults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class _Seat:
    """Where one thread waits. It wakes to do `work`, or to end if there is none."""

    def __init__(self, work: "Callable[[], None]") -> None:
        self.work: Callable[[], None] | None = work
        self.wakeup = _thread.allocate_lock()
        self.wakeup.acquire()


class _Seats(list[_Seat]):
    """The threads that are idle in one process."""

    is_closed = False

    def __init__(self) -> None:
        self.process = os.getpid()

    def dismiss(self) -> None:
        try:
            while True:
                self.pop().wakeup.release()
        except IndexError:
            pass


class ParkedThreads:
    """Runs functions on other threads, which then wait for more until this object is dropped.

    Any thread may use it without a lock, since each step is one operation on a list.
    """

    def __init__(self) -> None:
        self._idle = _Seats()

    def start(self, work: "Callable[[], None]") -> None:
        """Call `work` on an idle thread, or else a new one. RuntimeError if none can be started."""
        if self._idle.process != os.getpid():  # a fork copies no thread
            self._idle = _Seats()
        try:
            seat = self._idle.pop()
        except IndexError:
            _thread.start_new_thread(_serve, (_Seat(work), self._idle))
        else:
            seat.work = work
            seat.wakeup.release()

    def __del__(self) -> None:
        self._idle.is_closed = True
        self._idle.dismiss()


def _serve(seat: _Seat, idle: _Seats) -> None:
    while seat.work:
        seat.work()
        seat.work = None
        if len(idle) >= defaults.MOST_THREADS:
            return
        idle.append(seat)
        if idle.is_closed:
            idle.dismiss()
        seat.wakeup.acquire()
