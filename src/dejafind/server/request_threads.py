"""The threads that answer commands. Each waits in accept(2) itself, so that one wake-up starts the work."""

import _thread
import errno
import time
from _socket import AF_UNIX, SHUT_RDWR, SOCK_STREAM, socket
from collections.abc import Callable

# A client that stops reading, such as a pager's, keeps its thread. Past this many, a client starts Python.
MOST_THREADS = 64
# With two waiting, the one that takes a client need not start another first.
_IDLE_THREADS = 2
_PAUSE_SECONDS = 0.01


class RequestThreads:
    """Keeps a thread waiting for the next client. More are started as clients come, and spare ones end."""

    def __init__(
        self,
        listener: socket,
        answer: Callable[[socket], None],
        decline: Callable[[socket], None],
        after_each: Callable[[], None],
    ) -> None:
        """`answer` and `decline` close the connection. `after_each` is called when a thread is free again."""
        self._listener = listener
        self._answer = answer
        self._decline = decline
        self._after_each = after_each
        self._lock = _thread.allocate_lock()  # guards the two counts
        self._idle = 0
        self.busy = 0

    def start(self) -> bool:
        """Start the first threads. False if none can be had."""
        with self._lock:
            while self._idle < _IDLE_THREADS and self._add_thread():
                pass
            return self._idle > 0

    def stop_accepting(self) -> None:
        """End each thread once it is idle."""
        self._listener.shutdown(SHUT_RDWR)

    def _add_thread(self) -> bool:
        try:
            _thread.start_new_thread(self._serve, ())
        except RuntimeError:  # over a limit on threads or memory
            return False
        self._idle += 1
        return True

    def _serve(self) -> None:
        is_wanted = True
        while is_wanted and (connection := self._accept()):
            with self._lock:
                can_answer = self._idle > 1 or (self.busy < MOST_THREADS and self._add_thread())
                self._idle -= can_answer
                self.busy += can_answer
            if not can_answer:  # the last idle thread stays free, so that nobody has to wait
                self._decline(connection)
                continue
            try:
                self._answer(connection)
            finally:
                with self._lock:
                    is_wanted = self._idle < _IDLE_THREADS
                    self._idle += is_wanted
                    self.busy -= 1
                self._after_each()

    def _accept(self) -> socket | None:
        """The next client; None once the listener is shut."""
        while True:
            try:
                # socket.socket's own accept would wrap it in Python, which takes longer than the call.
                return socket(AF_UNIX, SOCK_STREAM, 0, self._listener._accept()[0])  # type: ignore[attr-defined]
            except OSError as error:
                if error.errno in (errno.EINVAL, errno.EBADF):
                    return None
                time.sleep(_PAUSE_SECONDS)  # descriptors or memory have run out for now
