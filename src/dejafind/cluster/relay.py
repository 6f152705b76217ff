"""What Dask runs on a worker: it passes a task to a helper process, and the answer back, both unopened.

A search depends on its current directory and its home, and a worker's threads share theirs with everyone
else's tasks. So each busy thread has a process of its own, which ends when the worker does.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

from dejafind import __version__
from dejafind.errors import DejaError

_idle: list["_Helper"] = []


def command_for(module: str, function: str) -> list[str]:
    """Calls a function of this package in a new process that imports what this one would."""
    path = list(map(os.path.abspath, sys.path))  # or it would import from whatever directory is searched
    start = f"import sys; sys.path[:] = {path!r}; from {__package__}.{module} import {function}; {function}()"
    return [sys.executable, "-P", "-Xutf8", "-c", start]


class _Helper:
    def __init__(self, pools: str, worker: str) -> None:
        self.worker = worker
        self.connection: Connection
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [*command_for("helper", "serve"), str(theirs.fileno()), pools, worker],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )


def perform(version: str, job: bytes, call: bytes) -> tuple[str, bytes]:
    """The worker's address and the answer. Whatever this raises, Dask tries again."""
    from distributed import get_worker

    worker = get_worker()
    if version != __version__:
        raise DejaError(f"the worker {worker.address} has dejafind {__version__}, not {version}")
    helper = _take_idle(worker.address) or _Helper(
        os.path.join(os.path.abspath(worker.local_directory), "dejafind"), worker.address
    )
    try:
        helper.connection.send_bytes(job)
        helper.connection.send_bytes(call)
        answer = helper.connection.recv_bytes()
    except (OSError, EOFError):
        helper.connection.close()
        status = helper.process.wait()
        raise DejaError(f"the search on the worker {worker.address} ended with status {status}") from None
    _idle.append(helper)
    return worker.address, answer


def _take_idle(worker: str) -> _Helper | None:
    for helper in reversed(_idle.copy()):  # several workers may share this process
        if helper.worker == worker:
            try:
                _idle.remove(helper)
            except ValueError:  # another thread was first
                continue
            return helper
    return None
