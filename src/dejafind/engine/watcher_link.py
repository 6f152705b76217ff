"""What the watcher tells of its trees, and how a process asks it."""

import errno
import marshal
import os

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

# A place in the journal of one tree.
Position = tuple[bytes, int]
# What happened in one tree since a position; None if nothing there is vouched for. Paths are from its root.
#   the position now
#   a number that has changed if any name may have
#   the files that have changed, and are vouched for again; None if any may have
#   the files that may change without notice from now on, until they are named in the list before
#   the paths under which anything may change without notice
News = tuple[Position, int, list[bytes] | None, list[bytes], list[bytes]] | None

SEARCH, CONTROL = b"/search", b"/control"
NEWS = "news 1"  # a watcher that means something else by News does not know this question

_LONGEST_INLINE = 32 << 10


def runtime_directory() -> bytes:
    """launcher/watcher.c looks in the same place."""
    base = os.environb.get(b"XDG_RUNTIME_DIR", b"")
    return base + b"/dejafind" if base.startswith(b"/") else b"/tmp/dejafind-%d" % os.geteuid()


def positions_after(news: dict[bytes, News]) -> dict[bytes, Position]:
    return {root: told[0] for root, told in news.items() if told}


def send(connection: "socket", message: "Any", descriptors: list[int]) -> None:
    """A long message goes as a file in memory, so that sending never waits for the reader."""
    from _socket import MSG_NOSIGNAL, SCM_RIGHTS, SOL_SOCKET

    def send_with(packet: bytes, attached: list[int]) -> None:
        rights = b"".join([number.to_bytes(4, "little") for number in attached])
        connection.sendmsg([packet], [(SOL_SOCKET, SCM_RIGHTS, rights)] if rights else [], MSG_NOSIGNAL)

    data = marshal.dumps(message)
    if len(data) <= _LONGEST_INLINE:
        return send_with(data, descriptors)
    with open(_native.memory_file(), "wb") as file:
        file.write(data)
        file.flush()
        return send_with(b"\0", [*descriptors, file.fileno()])


def receive(connection: "socket") -> "tuple[Any, list[int]]":
    from _socket import CMSG_SPACE, MSG_CMSG_CLOEXEC, MSG_CTRUNC

    data, attached, flags, _ = connection.recvmsg(_LONGEST_INLINE, CMSG_SPACE(8), MSG_CMSG_CLOEXEC)
    descriptors = memoryview(attached[0][2]).cast("i").tolist() if attached else []
    if flags & MSG_CTRUNC:  # the kernel dropped a descriptor that we had no room for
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
        raise ConnectionResetError("the watcher hung up") from None


def ask(*question: object, patience: float) -> "Any":
    """The watcher's reply. Raises OSError if there is no watcher, or none within `patience` seconds."""
    from _socket import AF_UNIX, SO_PEERCRED, SOCK_SEQPACKET, SOL_SOCKET, socket

    connection = socket(AF_UNIX, SOCK_SEQPACKET)
    try:
        connection.settimeout(patience)
        connection.connect(runtime_directory() + CONTROL)
        if memoryview(connection.getsockopt(SOL_SOCKET, SO_PEERCRED, 12)).cast("I")[1] != os.geteuid():
            raise PermissionError(f"{os.fsdecode(runtime_directory())} belongs to another user")
        send(connection, question, [])
        return receive(connection)[0]
    finally:
        connection.close()
