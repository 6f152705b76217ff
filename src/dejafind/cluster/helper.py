"""The process that runs a worker's tasks, in the client's directory and with the worker's own pool."""

import os
import pickle
import signal
import sys
from collections.abc import Iterable
from multiprocessing.connection import Connection
from typing import Any

from dejafind.cluster.worker_cache import Indexer, Settings, WorkerSession
from dejafind.engine.session import Session
from dejafind.errors import DejaError

_SETTLE_SECONDS = 0.3  # with no task for this long, what the search learned is saved


class Job:
    """One search, as it is sent to the workers. The methods of a subclass are its tasks."""

    session: WorkerSession

    def __init__(self, session: Session | None, paths: Iterable[object]) -> None:
        self.needs_directory = any(isinstance(path, bytes) and not os.path.isabs(path) for path in paths)
        try:
            self.directory = os.getcwdb()
        except OSError:  # it was removed, which a search of an absolute path need not mind
            if self.needs_directory:
                raise
            self.directory = b"/"
        self.settings = Settings.of(session)
        self.environment: dict[str, str | None] = {}

    def prepare(self) -> None:
        """Build what cannot be sent."""


def serve() -> None:
    descriptor, pools, worker = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is for the worker, whose end is ours
    helper = _Helper(os.fsencode(pools), worker)
    connection = Connection(int(descriptor))
    os.set_inheritable(int(descriptor), False)
    try:
        while True:
            if not connection.poll(_SETTLE_SECONDS):
                helper.settle()
            job = connection.recv_bytes()
            connection.send_bytes(pickle.dumps(helper.answer(job, connection.recv_bytes())))
    except (EOFError, ConnectionError):
        pass
    finally:
        helper.indexer.stop()


class _Helper:
    def __init__(self, pools: bytes, worker: str) -> None:
        self.indexer = Indexer()
        self._pools = pools
        self._worker = worker
        self._environment = dict(os.environ)
        self._sent = b""
        self._job: Job | None = None

    def answer(self, job: bytes, call: bytes) -> tuple[bool, Any]:
        try:
            if job != self._sent:
                self.settle()
                self._job, self._sent = self._begin(pickle.loads(job)[1]), job
            method, arguments = pickle.loads(call)
            return True, method(self._job, *arguments)
        except (DejaError, MemoryError) as error:
            return False, error
        except OSError as error:
            return False, DejaError(f"on the worker {self._worker}: {error}")

    def settle(self) -> None:
        job, self._job, self._sent = self._job, None, b""
        if job:
            job.session.save()
            self.indexer.consider(job.session)
            os.chdir("/")  # so as not to keep a file system from being unmounted

    def _begin(self, job: Job) -> Job:
        try:
            os.chdir(job.directory)
        except OSError as error:
            if job.needs_directory:
                path = os.fsdecode(job.directory)
                raise DejaError(f"the worker {self._worker} cannot see {path}: {error.strerror}") from None
            os.chdir("/")
        os.environ.clear()
        wanted = self._environment | job.environment
        os.environ.update({name: value for name, value in wanted.items() if value is not None})
        job.session = WorkerSession(job.settings, self._pools)
        job.prepare()
        return job
