"""What a cache fetches from."""

import errno
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from dejafind.passwords import without_passwords_of

_T = TypeVar("_T")
_PAUSES = (0.05, 0.25)  # seconds before the second and the third try


class TransientError(OSError):
    """A failure that may pass, so the request is worth retrying."""


def retrying(attempt: Callable[[], _T]) -> _T:
    """Call `attempt`, up to three times while it raises TransientError."""
    for pause in _PAUSES:
        try:
            return attempt()
        except TransientError:
            time.sleep(pause)
    return attempt()


def one_line(error: BaseException, url: str) -> str:
    """A library's message about `url`, on one line and without passwords."""
    return " ".join(without_passwords_of(url, str(error)).split()) or type(error).__name__


class RangeSource(ABC):
    """One version of one file."""

    name: str | bytes  # for messages, so it holds no password
    size: int
    connections: int  # with 1, `fetch` is called only on the reader's thread, one call at a time

    @abstractmethod
    def fetch(self, start: int, end: int, spare: memoryview | None) -> memoryview:
        """The bytes of the range, or an error. `spare` is an earlier writable result of the same length."""

    def interrupt(self) -> None:  # noqa: B027
        """End the fetches in progress, if that can be done."""

    def close(self) -> None:  # noqa: B027
        """Called once, when no fetch is in progress."""

    def after_fork(self) -> None:  # noqa: B027
        """Called in the child, where no other thread is left."""

    def wrong_length(self, received: int, expected: int) -> OSError:
        """The error for a reply that is too short or too long."""
        return TransientError(errno.EIO, f"received {received} bytes in place of {expected}", self.name)

    def changed(self) -> OSError:
        """The error for a file that is no longer the version that was opened."""
        return OSError(errno.ESTALE, "the file changed while it was being read", self.name)
