"""Decides whether a client may be served: a worker must see, and be allowed, exactly what the client is."""

import os
import resource
import socket
import struct

_PLACES = {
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
    b"NoNewPrivs": "sandbox",  # which Landlock needs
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
        self.umask = int(_field(status, b"Umask") or b"22", 8)
        self.processors = os.sched_getaffinity(process)
        self._traits: list[tuple[str, object]] = [
            (name, _field(status, key)) for key, name in _STATUS.items()
        ]
        for place, name in _PLACES.items():
            found = os.stat(f"/proc/{process}/{place}")
            self._traits.append((name, (found.st_dev, found.st_ino)))
        self._traits.append(("ulimit", [resource.prlimit(process, limit)[0] for limit in _LIMITS]))
        try:
            self._traits.append(("security label", _read(f"/proc/{process}/attr/current")))
        except OSError:  # this kernel has no such module
            self._traits.append(("security label", b""))

    def difference(self, other: "ProcessIdentity") -> str:
        return next(
            (mine[0] for mine, its in zip(self._traits, other._traits, strict=True) if mine != its), ""
        )


def identify(connection: socket.socket) -> tuple[int, int]:
    """The process at the other end, and its user."""
    process, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return process, user


def admit(connection: socket.socket, own: ProcessIdentity) -> ProcessIdentity | str:
    """The client's standing if it equals ours, or else what it has another of."""
    process, user = identify(connection)
    if user != os.geteuid() or not process:
        return "user" if process else "PID namespace"
    try:
        standing = ProcessIdentity(process)
    except OSError:
        return "set of capabilities"
    return own.difference(standing) or standing
