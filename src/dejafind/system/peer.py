"""Decides whether a client may be served: the server must see the same files and have the same rights."""

import os
from _socket import socket
from resource import RLIMIT_AS, RLIMIT_CPU, RLIMIT_FSIZE, prlimit

from dejafind import _native
from dejafind.system.sockets import peer_of

_STATUS = {
    b"Uid": "user",
    b"Gid": "group",
    b"Groups": "list of groups",
    b"CapEff": "set of capabilities",
    b"NoNewPrivs": "sandbox",  # /proc does not show Landlock, but Landlock needs this
    b"Seccomp_filters": "sandbox",
}
_LINKS = {
    b"ns/mnt": "mount namespace",
    b"ns/user": "user namespace",
    b"ns/pid": "PID namespace",
    b"root": "root",
}
_NAMES = (*_STATUS.values(), *_LINKS.values(), "security label")
_LINE_STARTS = b"".join([b"\n%b:\0" % field for field in _STATUS])
_LINK_PATHS = b"".join([link + b"\0" for link in _LINKS])


class ProcessIdentity:
    """All about this process that decides what it sees and may do."""

    def __init__(self) -> None:
        self.user = os.geteuid()
        self._traits, self._limits = _identity_of(os.getpid())

    def difference(self, process: int) -> str:
        """The name of the first trait in which another differs; empty if none. OSError if it has gone."""
        traits, limits = _identity_of(process)
        if traits == self._traits:
            return "" if limits == self._limits else "ulimit"
        ours, its = (packed.split(b"\0", len(_NAMES) - 1) for packed in (self._traits, traits))
        return next(name for name, one, other in zip(_NAMES, ours, its, strict=True) if one != other)


def _identity_of(process: int) -> tuple[bytes, tuple[int, ...]]:
    traits = _native.process_identity(process, _LINE_STARTS, _LINK_PATHS)
    size, memory = prlimit(process, RLIMIT_FSIZE)[0], prlimit(process, RLIMIT_AS)[0]
    return traits, (size, memory, prlimit(process, RLIMIT_CPU)[0])


def obstacle(connection: socket, own: ProcessIdentity) -> str:
    """The name of the first trait in which a connection's process differs from ours; empty if none does."""
    process, user = peer_of(connection)
    if user != own.user or not process:
        return "user" if process else "PID namespace"
    try:
        return own.difference(process)
    except OSError:
        return "set of capabilities"
