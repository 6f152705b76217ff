"""The server's sockets, and how messages pass over them.

A program with no server needs only `is_running`, so `_socket` is imported where it is used.
"""

import errno
import marshal
import os

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Mapping
    from typing import Any

    from dejafind.context import Context

# The sockets, under the runtime directory.
SEARCH, CONTROL = b"/command", b"/control"
STALLED = b"/stalled"  # a file that a launcher leaves when the server does not answer in time

_LONGEST_INLINE = 32 << 10


def runtime_directory(env: "Mapping[bytes, bytes]") -> bytes:
    """The directory of this user's sockets. launcher/server.c looks in the same place."""
    base = env.get(b"XDG_RUNTIME_DIR", b"")
    return base + b"/dejafind" if base.startswith(b"/") else b"/tmp/dejafind-%d" % os.geteuid()


def is_running(ctx: "Context") -> bool:
    """Whether a server's socket exists. A server that was killed may have left it behind."""
    return os.access(runtime_directory(ctx.env) + CONTROL, os.F_OK)


def send(connection: "socket", message: "Any", descriptors: list[int]) -> None:
    """Send one message, with descriptors. A long one goes as a file in memory, so that this never waits."""
    import _socket

    def send_with(packet: bytes, attached: list[int]) -> None:
        rights = b"".join([number.to_bytes(4, "little") for number in attached])
        ancillary = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if rights else []
        connection.sendmsg([packet], ancillary, _socket.MSG_NOSIGNAL)

    data = marshal.dumps(message)
    if len(data) <= _LONGEST_INLINE:
        return send_with(data, descriptors)
    with open(_native.memory_file(), "wb") as file:
        file.write(data)
        file.flush()
        return send_with(b"\0", [*descriptors, file.fileno()])


def receive(connection: "socket") -> "tuple[Any, list[int]]":
    """One message, and the descriptors that came with it. Raises ConnectionError if the peer has closed."""
    import _socket

    data, attached, flags, _ = connection.recvmsg(
        _LONGEST_INLINE, _socket.CMSG_SPACE(8), _socket.MSG_CMSG_CLOEXEC
    )
    descriptors = memoryview(attached[0][2]).cast("i").tolist() if attached else []
    if flags & _socket.MSG_CTRUNC:  # the kernel dropped a descriptor that we had no room for
        for descriptor in descriptors:
            os.close(descriptor)
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    if data == b"\0" and descriptors:
        with open(descriptors.pop(), "rb", 0) as file:
            file.seek(0)
            data = file.readall()
    try:
        return marshal.loads(data), descriptors
    except EOFError:
        raise ConnectionResetError("the server hung up") from None


def ask(env: "Mapping[bytes, bytes]", *question: object, timeout: float) -> "Any":
    """The server's reply. Raises OSError if there is no server, or no reply within `timeout` seconds."""
    from _socket import AF_UNIX, SOCK_SEQPACKET, socket

    from dejafind.system.sockets import peer_of

    directory = runtime_directory(env)
    connection = socket(AF_UNIX, SOCK_SEQPACKET)
    try:
        connection.settimeout(timeout)
        connection.connect(directory + CONTROL)
        if peer_of(connection)[1] != os.geteuid():
            raise PermissionError(f"{os.fsdecode(directory)} belongs to another user")
        send(connection, question, [])
        return receive(connection)[0]
    finally:
        connection.close()
