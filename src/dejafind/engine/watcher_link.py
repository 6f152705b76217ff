"""The watcher's sockets, the messages that pass over them, and how a Python program asks for changes."""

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
    from dejafind.query.changes import Changes, Position

# The sockets, under the runtime directory.
SEARCH, CONTROL = b"/search", b"/control"
# Raise the number whenever a ChangeSet comes to mean something else, so that no other release answers.
CHANGES = "changes 2"

_LONGEST_INLINE = 32 << 10
_CHANGES_TIMEOUT_SECONDS = 0.2


def runtime_directory(env: "Mapping[bytes, bytes]") -> bytes:
    """The directory of this user's sockets. launcher/watcher.c looks in the same place."""
    base = env.get(b"XDG_RUNTIME_DIR", b"")
    return base + b"/dejafind" if base.startswith(b"/") else b"/tmp/dejafind-%d" % os.geteuid()


def is_running(ctx: "Context") -> bool:
    """Whether a watcher's socket exists. A watcher that was killed may have left it behind."""
    return os.access(runtime_directory(ctx.env) + CONTROL, os.F_OK)


def ask_changes(ctx: "Context", positions: "dict[bytes, Position]") -> "Changes":
    """What changed in each watched tree since `positions`. Empty unless a watcher answers promptly."""
    try:
        reply = ask(ctx.env, CHANGES, positions, timeout=_CHANGES_TIMEOUT_SECONDS)
    except OSError:
        return {}
    # A watcher that does not know the question replies with a dict.
    return unpack_changes(reply) if isinstance(reply, list) else {}


def pack_changes(changes: "Changes") -> list[object]:
    """The form in which `send` can carry them."""
    return [(root, change_set and change_set.as_dict()) for root, change_set in changes.items()]


def unpack_changes(packed: "list[Any]") -> "Changes":
    """The reverse of `pack_changes`."""
    from dejafind.query.changes import ChangeSet

    return {root: fields and ChangeSet(**fields) for root, fields in packed}


def send(connection: "socket", message: "Any", descriptors: list[int]) -> None:
    """Send one message, with descriptors. A long one goes as a file in memory, so that this never waits."""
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
    """One message, and the descriptors that came with it. Raises ConnectionError if the peer has closed."""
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


def ask(env: "Mapping[bytes, bytes]", *question: object, timeout: float) -> "Any":
    """The watcher's reply. Raises OSError if there is no watcher, or no reply within `timeout` seconds."""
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
