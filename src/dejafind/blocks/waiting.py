"""Reads a pipe, a FIFO or a terminal, in such a way that the end of the run also ends the wait."""

import os
import select

from dejafind.blocks.jobs import OpenFile, Reading
from dejafind.errors import Cancelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.blocks.block import PieceSource


class InterruptibleReader:
    """Reads a descriptor in order, until the run ends or `source` is cancelled. It then raises Cancelled."""

    def __init__(self, reading: Reading, number: int, source: "PieceSource | None" = None) -> None:
        self._reading = reading
        self._number = number
        self._source = source
        self._poll = select.poll()
        self._poll.register(number, select.POLLIN)
        self._alarm: OpenFile | None = None

    def read(self, into: memoryview) -> int:
        """As os.readv, but it waits even if the descriptor does not block."""
        while True:
            # Polling first also waits for the writer of a FIFO that was opened without blocking.
            is_ready = self.has_more()
            with self._reading.pipe_reads:
                self._check()
                try:
                    if is_ready:
                        return os.readv(self._number, [into])
                except BlockingIOError:
                    pass
            self._wait()

    def has_more(self) -> bool:
        """Whether a read would return at once."""
        return bool(self._poll.poll(0))

    def _check(self) -> None:
        if self._reading.is_over or (self._source and self._source.is_cancelled):
            raise Cancelled("the search was cancelled")

    def _wait(self) -> None:
        """Sleep until there is input, or the run may have lost interest in it."""
        alarm = self._alarm = self._alarm or OpenFile(os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK))

        def wake() -> None:
            os.eventfd_write(alarm.number, 1)

        self._reading.cancellation.waiters.append(wake)
        self._poll.register(alarm.number, select.POLLIN)
        try:
            self._check()
            if any(number == alarm.number for number, _ in self._poll.poll()):
                os.eventfd_read(alarm.number)
        finally:
            self._poll.unregister(alarm.number)
            self._reading.cancellation.waiters.remove(wake)
