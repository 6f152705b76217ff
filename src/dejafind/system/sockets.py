"""Tells who is at the other end of a Unix socket."""

from _socket import SO_PEERCRED, SOL_SOCKET, socket


def peer_of(connection: socket) -> tuple[int, int]:
    """The process and its user. The process is 0 if it lies outside our PID namespace."""
    process, user, _ = memoryview(connection.getsockopt(SOL_SOCKET, SO_PEERCRED, 12)).cast("I")
    return process, user
