"""Decides whether a client may be served: the server must see the same files and have the same rights."""

import os
import resource
from _socket import socket

from dejafind.system.sockets import peer_of

_LINKS = {
    "ns/mnt": "mount namespace",
    "ns/user": "user namespace",
    "ns/pid": "PID namespace",
    "root": "root",
}
_STATUS = {
    b"Uid": "user",
    b"Gid": "group",
    b"Groups": "list of groups",
    b"CapEff": "set of capabilities",
    b"NoNewPrivs": "sandbox",  # /proc does not show Landlock, but Landlock needs this
    b"Seccomp_filters": "sandbox",
}
_LIMITS = (resource.RLIMIT_FSIZE, resource.RLIMIT_AS, resource.RLIMIT_CPU)


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 1 << 13), b""))
    finally:
        os.close(descriptor)


def _field(status: bytes, name: bytes) -> bytes:
    start = status.find(b"\n" + name + b":")
    return status[start + len(name) + 2 : status.find(b"\n", start + 1)] if start >= 0 else b""


class ProcessIdentity:
    """All about a process that decides what it sees and may do. Raises OSError if it has gone."""

    def __init__(self, process: int) -> None:
        status = _read(f"/proc/{process}/status")
        self.user = int(_field(status, b"Uid").split()[1])  # the effective one
        self._traits: list[tuple[str, object]] = [
            (name, _field(status, key)) for key, name in _STATUS.items()
        ]
        for link, name in _LINKS.items():
            found = os.stat(f"/proc/{process}/{link}")
            self._traits.append((name, (found.st_dev, found.st_ino)))
        self._traits.append(("ulimit", [resource.prlimit(process, limit)[0] for limit in _LIMITS]))
        try:
            self._traits.append(("security label", _read(f"/proc/{process}/attr/current")))
        except OSError:  # this kernel has no security module
            self._traits.append(("security label", b""))

    def difference(self, other: "ProcessIdentity") -> str:
        """The name of the first trait that differs; empty if none does."""
        return next(
            (mine[0] for mine, its in zip(self._traits, other._traits, strict=True) if mine != its), ""
        )


def obstacle(connection: socket, own: ProcessIdentity) -> str:
    """The name of the first trait in which a connection's process differs from ours; empty if none does."""
    process, user = peer_of(connection)
    if user != own.user or not process:
        return "user" if process else "PID namespace"
    try:
        return own.difference(ProcessIdentity(process))
    except OSError:
        return "set of capabilities"
