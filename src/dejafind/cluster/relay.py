"""What Dask runs on a worker: it passes a task to a helper process, and the answer back, both still pickled.

Each busy thread has a helper of its own, which ends when the worker does. A search then shares no GIL with
the worker or its other tasks, its signal handlers and any crash stay out of the worker, and it can save what
it learned once tasks stop coming, which Dask does not tell a task.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

from dejafind import __version__
from dejafind.errors import DejaError
from dejafind.system.directory import Directory


def _absolute(path: str) -> str:
    """A path that starts from the directory of this process, not that of any client."""
    return os.fsdecode(Directory().absolute(os.fsencode(path)))


def command_for(module: str, function: str) -> list[str]:
    """The command that calls a function of this package in a new process with the same import path."""
    path = list(map(_absolute, sys.path))  # a relative entry would lead elsewhere in the new process
    start = f"import sys; sys.path[:] = {path!r}; from {__package__}.{module} import {function}; {function}()"
    return [sys.executable, "-P", "-Xutf8", "-c", start]


class _HelperProcess:
    def __init__(self, pools: str, worker: str) -> None:
        self.connection: Connection
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [*command_for("helper", "serve"), str(theirs.fileno()), pools, worker],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",  # so that it keeps no file system mounted
            )


def perform(version: str, job: bytes, call: bytes) -> tuple[str, bytes]:
    """Run one task, and give the worker's address and the answer. If this raises, Dask tries again."""
    from distributed import get_worker

    worker = get_worker()
    if version != __version__:
        raise DejaError(f"the worker {worker.address} has dejafind {__version__}, not {version}")
    idle: list[_HelperProcess] = vars(worker).setdefault("dejafind_idle_helpers", [])
    try:
        helper = idle.pop()
    except IndexError:
        pools = os.path.join(_absolute(worker.local_directory), "dejafind")
        helper = _HelperProcess(pools, worker.address)
    try:
        helper.connection.send_bytes(job)
        helper.connection.send_bytes(call)
        answer = helper.connection.recv_bytes()
    except (OSError, EOFError):
        helper.connection.close()
        status = helper.process.wait()
        raise DejaError(f"the search on the worker {worker.address} ended with status {status}") from None
    idle.append(helper)
    return worker.address, answer
