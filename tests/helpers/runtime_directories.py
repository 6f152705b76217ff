"""Places for a server's sockets that leave no server behind."""

import os
import shutil
import signal
import socket
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from dejafind.system.sockets import peer_of


def listener_in(runtime):
    """The process that listens in a runtime directory, whether it answers or not; or None."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as connection:
        return None if connection.connect_ex(f"{runtime}/dejafind/control") else peer_of(connection)[0]


@contextmanager
def private_runtime_directory():
    directory = Path(tempfile.mkdtemp(prefix="deja-", dir="/tmp"))  # a socket's path must be short
    try:
        yield directory
    finally:
        # Moved first, so that a server which is still starting finds no place for its sockets, and ends.
        moved = directory.rename(f"{directory}-ended")
        if (server := listener_in(moved)) and server != os.getpid():
            with suppress(ProcessLookupError):
                os.kill(server, signal.SIGKILL)
        shutil.rmtree(moved, ignore_errors=True)
