"""One launcher at the other end of a connection. launcher/server.c and launcher/relay.c are its side.

The launcher sends a request: a header, then its directory, name and arguments, then its environment. Each of
those ends with NUL. The answer is a series of frames, each a header and a text:

    INPUT       asks for standard input, which comes as a descriptor with one byte
    ON_FAILURE  the status and the start of the message for a failed write, and whether SIGPIPE kills
    OUTPUT      text for standard output
    MESSAGE     text for standard error
    EXITED      the status
    DECLINED    the launcher is to start Python. Nothing has been printed, and no input read

The launcher gives up if its request is not read in time, and starts Python too if we end before it has
printed or has sent its input. So nothing that can be read only once is touched before it has answered INPUT.
"""

import os
import select
import struct
from _socket import CMSG_SPACE, MSG_CMSG_CLOEXEC, MSG_WAITALL, socket
from collections.abc import Iterator, Mapping
from typing import Any

from dejafind.context import Cancellation, Writer

NULL_INPUT, TEXT_INPUT, OTHER_INPUT = range(3)  # /dev/null; a file, pipe or socket; a terminal, say

_REQUEST = struct.Struct("=QQIIB??5x")
_FRAME = struct.Struct("=cB?xI")
_INPUT, _ON_FAILURE, _OUTPUT, _MESSAGE, _EXITED, _DECLINED = b"I", b"F", b"O", b"M", b"E", b"D"
_FIRST_READ = 16 << 10
_LONGEST_REQUEST = 1 << 28
_LONGEST_JOINED = 16 << 10  # a longer text is not copied to join its header
_LONGEST_TEXT = 1 << 30


class Declined(Exception):
    """The command is left to the client."""


class Client:
    """A request, and the means to answer it. Making it reads the request, and may raise Declined."""

    def __init__(self, connection: socket) -> None:
        self._connection = connection
        request = connection.recv(_FIRST_READ)
        if len(request) < _REQUEST.size:
            raise Declined
        device, inode, words_size, env_size, self.input, *terminals = _REQUEST.unpack_from(request)
        words_end = _REQUEST.size + words_size
        while len(request) < words_end + env_size < _LONGEST_REQUEST:
            if not (more := connection.recv(words_end + env_size - len(request), MSG_WAITALL)):
                break
            request += more
        words = request[_REQUEST.size : words_end - 1].decode("utf-8", "surrogateescape").split("\0")
        if len(request) != words_end + env_size or len(words) < 2:
            raise Declined
        self.directory = request[_REQUEST.size : request.index(0, _REQUEST.size)]
        self.name, self.arguments = words[1], words[2:]
        self.env = _Environment(request[words_end - 1 :])
        self._frames = frames = _Frames(connection)
        self.out = _RelayedWriter(frames, _OUTPUT, terminals[0], (device, inode))
        self.err = _RelayedWriter(frames, _MESSAGE, terminals[1], (0, 0))

    @property
    def has_printed(self) -> bool:
        """Whether any output or message has been sent."""
        return self.out.has_written or self.err.has_written

    def ask_for_input(self) -> None:
        """Have the launcher send what `receive_input` waits for. Other work can be done in between."""
        self._connection.send(_FRAME.pack(_INPUT, 0, 0, 0))

    def receive_input(self) -> int:
        """A descriptor of its standard input, which the caller must close. Raises Declined."""
        attached = self._connection.recvmsg(1, CMSG_SPACE(4), MSG_CMSG_CLOEXEC)[1]
        if not (attached and attached[0][2]):  # it has gone, or we are out of descriptors
            raise Declined
        return memoryview(attached[0][2]).cast("i")[0]

    def accept(self, failure_text: str, failure_status: int, dies_of_sigpipe: bool) -> None:
        """Stop holding back what is written. The arguments tell how the command ends if it cannot print."""
        text = os.fsencode(failure_text)
        self._frames.release(_FRAME.pack(_ON_FAILURE, failure_status, dies_of_sigpipe, len(text)) + text)

    def verdict(self, status: int) -> bytes:
        """The end of the answer, for an exit status. That is minus SIGPIPE only if the launcher has gone."""
        return self._frames.unsent + _FRAME.pack(_EXITED, max(status, 0), 0, 0)


DECLINED = _FRAME.pack(_DECLINED, 0, 0, 0)


def has_hung_up(connection: socket) -> bool:
    """Whether the launcher has closed the connection."""
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


class PromptCancellation(Cancellation):
    """Looks at the connection whenever it is asked, for a search that reads a pipe.

    The main thread sets an ordinary one a moment after the client has gone. In that moment the search could
    take input that was meant for the pipe's next reader.
    """

    def __init__(self, connection: socket) -> None:
        super().__init__()
        self._connection = connection
        self._is_set = False

    @property
    def is_set(self) -> bool:
        return self._is_set or self._connection.fileno() < 0 or has_hung_up(self._connection)

    @is_set.setter
    def is_set(self, value: bool) -> None:
        self._is_set = value


class _Frames:
    """Sends text to the launcher. It holds all back until `release`, so that declining leaves no trace."""

    def __init__(self, connection: socket) -> None:
        self._connection = connection
        self._is_held = True
        self.unsent = b""  # it goes with the next frame

    def release(self, first: bytes) -> None:
        has_warnings = bool(self.unsent)
        self._is_held, self.unsent = False, first + self.unsent
        if has_warnings:
            self.send(_MESSAGE, b"")

    def send(self, kind: bytes, text: bytes | bytearray | memoryview) -> None:
        if len(text) > _LONGEST_TEXT:
            for start in range(0, len(text), _LONGEST_TEXT):
                self.send(kind, memoryview(text)[start : start + _LONGEST_TEXT])
            return
        head = self.unsent + _FRAME.pack(kind, 0, 0, len(text))
        if self._is_held:
            self.unsent = head + text
            return
        self.unsent = b""
        try:
            if len(text) <= _LONGEST_JOINED:
                self._connection.sendall(head + text)
            elif (sent := self._connection.sendmsg([head, text])) < len(head) + len(text):
                self._connection.sendall(memoryview(head + text)[sent:])  # a signal cut it short
        except ConnectionResetError:
            raise BrokenPipeError from None


class _RelayedWriter(Writer):
    """One of the launcher's outputs. A write waits while the launcher does, and fails once that has gone."""

    def __init__(self, frames: _Frames, kind: bytes, is_terminal: bool, identity: tuple[int, int]) -> None:
        self.descriptor = -1
        self._frames = frames
        self._kind = kind
        self._is_terminal = is_terminal
        self._identity = identity

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if data:
            self.has_written = True
            self._frames.send(self._kind, data)

    def is_terminal(self) -> bool:
        return self._is_terminal

    def file_identity(self) -> tuple[int, int]:
        return self._identity


class _Environment(Mapping[bytes, bytes]):
    """Variables that are looked up in the text as it came, since a search wants only a few of them.

    As in the C library, the first of two with one name counts.
    """

    def __init__(self, text: bytes) -> None:
        self._text = text  # each entry lies between two NULs

    def get(self, name: bytes, default: Any = None) -> Any:
        text = self._text
        start = text.find(b"\0%b=" % name)
        return default if start < 0 else text[start + len(name) + 2 : text.find(0, start + 1)]

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None  # type: ignore[arg-type]

    def __getitem__(self, name: bytes) -> bytes:
        value: bytes | None = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[bytes]:
        parts = [entry.partition(b"=") for entry in self._text.split(b"\0")]
        return iter({name: None for name, equals, _ in parts if name and equals})

    def __len__(self) -> int:
        return sum(1 for _ in self)
