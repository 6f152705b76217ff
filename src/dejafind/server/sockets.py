"""The server's directory and the two sockets in it."""

import os
import socket
import stat
from contextlib import suppress

from dejafind.engine.server_link import CONTROL, SEARCH, STALLED
from dejafind.errors import DejaError
from dejafind.system import daemons

_LONGEST_ADDRESS = 107


class AlreadyRunning(DejaError):
    """This user has a server."""


class Sockets:
    """Making it claims a private directory, and raises AlreadyRunning if another server has it."""

    def __init__(self, directory: bytes) -> None:
        self._directory = directory
        self.lock = _claim(directory)  # a descriptor of the directory
        self._is_claimed = True
        self._remove_names()
        self.commands = _listen(directory + SEARCH, socket.SOCK_STREAM)
        self.control = _listen(directory + CONTROL, socket.SOCK_SEQPACKET)
        self.control.setblocking(False)

    def are_reachable(self) -> bool:
        """Whether their names are still there, in the directory that we have locked."""
        try:
            is_ours = os.path.samestat(os.fstat(self.lock), os.stat(self._directory))
        except OSError:
            return False
        return is_ours and all(os.path.exists(self._directory + name) for name in (SEARCH, CONTROL))

    def give_up(self) -> None:
        """Let another server start."""
        if self._is_claimed:
            self._is_claimed = False
            self._remove_names()
            os.close(self.lock)

    def _remove_names(self) -> None:
        """They are removed from the locked directory, since its path may lead to another server's by now."""
        for name in (SEARCH, CONTROL, STALLED):
            with suppress(FileNotFoundError):
                os.unlink(name[1:], dir_fd=self.lock)


def _claim(directory: bytes) -> int:
    """Make the directory, and give the lock that admits one server."""
    name = os.fsdecode(directory)
    if len(directory + CONTROL) > _LONGEST_ADDRESS:
        raise DejaError(f"{name}: too long a path for a socket; set XDG_RUNTIME_DIR to a shorter one")
    with suppress(FileExistsError):
        os.mkdir(directory, 0o700)
    status = os.lstat(directory)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise DejaError(f"{name}: not a directory that only this user may enter")
    try:
        return daemons.lock_directory(directory)
    except BlockingIOError:
        raise AlreadyRunning("a server is running already; see deja watch status") from None


def _listen(address: bytes, kind: socket.SocketKind) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, kind)
    listener.bind(address)
    listener.listen(128)
    return listener
