"""Asks the server of any release for its status, and ends it even if it does not answer."""

import os
import signal
import socket
import time
from contextlib import suppress

from dejafind.context import Context
from dejafind.engine import server_link
from dejafind.errors import DejaError, is_shortage
from dejafind.server.installation import own_script
from dejafind.system.lock_holders import holder_of
from dejafind.system.sockets import peer_of
from dejafind.watch.status import ServerStatus

_PATIENCE_SECONDS = 2  # for a server that has no work to do before it answers or ends


class NotAnswering(DejaError):
    """The server is stopped or wedged."""


def ask(ctx: Context, question: str, *details: object, timeout: float) -> ServerStatus | None:
    """The server's status once it has acted on the question; None if no server runs."""
    try:
        status: ServerStatus = server_link.ask(ctx.env, question, *details, timeout=timeout)
    except (TimeoutError, BlockingIOError):  # the second means that its queue of clients is full
        raise NotAnswering("the server does not answer; deja watch stop, with no path, ends it") from None
    except OSError as error:
        if isinstance(error, PermissionError) or is_shortage(error):
            raise
        return None
    return status


def status(ctx: Context, timeout: float = _PATIENCE_SECONDS) -> ServerStatus | None:
    """None if no server runs. Raises NotAnswering."""
    return ask(ctx, "status", own_script(), timeout=timeout)


def is_of_first_release(status: ServerStatus) -> bool:
    """Whether it stays after an upgrade although it serves nobody, and we could take its place."""
    return "by_itself" not in status and not status["differs"]


def is_dispensable(status: ServerStatus) -> bool:
    """Whether nobody has asked for it, or for any of its trees."""
    return status.get("by_itself", False) and not any(tree.get("by_hand") for tree in status["trees"])


def end(ctx: Context, *, is_answering: bool = True) -> None:
    """End the server, by signals if need be, and return once another could start."""
    directory = server_link.runtime_directory(ctx.env)
    process = _listener(directory)
    if is_answering:
        with suppress(NotAnswering):
            ask(ctx, "stop", timeout=_PATIENCE_SECONDS)
    elif not process:
        raise DejaError("the server does not answer, and its process cannot be seen from here")
    if process and not (is_answering and _ends_soon(process)):
        _terminate(process)


def _listener(directory: bytes) -> int:
    """The process that holds the sockets. 0 if there is none, or it lies outside our PID namespace."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as connection:
        try:
            connection.connect(directory + server_link.CONTROL)
        except BlockingIOError:  # its queue is full
            return (holder_of(directory) or [0])[0]
        except (FileNotFoundError, ConnectionError):
            return 0
        process, user = peer_of(connection)
        return process if user == os.geteuid() else 0


def _terminate(process: int) -> None:
    with suppress(ProcessLookupError):
        for numbers in ([signal.SIGTERM, signal.SIGCONT], [signal.SIGKILL]):
            for number in numbers:
                os.kill(process, number)
            if _ends_soon(process):
                return
        raise DejaError(f"the server, process {process}, has been killed but is stuck in the kernel")


def _ends_soon(process: int) -> bool:
    """It is not our child, and may stay a zombie where process 1 reaps none."""
    for _ in range(_PATIENCE_SECONDS * 200):
        try:
            with open(f"/proc/{process}/stat", "rb") as file:
                fields = file.read().rpartition(b") ")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return True
        state, threads = fields[0], fields[17]
        if (state, threads) == (b"Z", b"1"):
            return True
        time.sleep(1 / 200)
    return False
