"""The process that runs a worker's tasks, with the client's directory and the worker's own pools."""

import gc
import os
import pickle
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from dejafind.cluster.job import ClusterJob
from dejafind.cluster.worker_cache import WorkerIndexer
from dejafind.context import Context, process_context
from dejafind.errors import DejaError, PoolTruncated

_IDLE_SECONDS = 0.3  # with no task for this long, the search is taken to have ended


def serve() -> None:
    """Answer the tasks that relay.py passes on, until the worker closes the connection."""
    descriptor, pools, worker = sys.argv[1:]
    # Ctrl-C is for the worker to handle, and this process ends when the worker does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    helper = _Helper(os.fsencode(pools), worker)
    connection = Connection(int(descriptor))
    os.set_inheritable(int(descriptor), False)
    try:
        while True:
            if not connection.poll(_IDLE_SECONDS):
                helper.end_job()
                gc.collect()  # closes the client's directory, which would keep its file system mounted
            job = connection.recv_bytes()
            connection.send_bytes(pickle.dumps(helper.answer(job, connection.recv_bytes())))
    except (EOFError, ConnectionError):
        pass
    finally:
        helper.indexer.stop()


class _Helper:
    """Keeps a job started for as long as its tasks keep coming."""

    def __init__(self, pools: bytes, worker: str) -> None:
        self.indexer = WorkerIndexer()
        self._pools = pools
        self._worker = worker
        self._job: ClusterJob | None = None
        self._pickled_job = b""

    def answer(self, pickled_job: bytes, call: bytes) -> tuple[bool, Any]:
        """Whether a task succeeded, and its result or its error."""
        try:
            if pickled_job != self._pickled_job:
                self.end_job()
                _, job = pickle.loads(pickled_job)
                job.start(self._context_for(job), self._pools)
                self._job, self._pickled_job = job, pickled_job
            method, arguments = pickle.loads(call)
            assert self._job
            result = method(self._job, *arguments)
            self._job.check_pools()
            return True, result
        except PoolTruncated as error:
            self.end_job()
            return False, PoolTruncated(f"on the worker {self._worker}: {error}")
        except (DejaError, MemoryError) as error:
            return False, error
        except OSError as error:
            return False, DejaError(f"on the worker {self._worker}: {error}")

    def end_job(self) -> None:
        """Save what the current job learned, and start indexing what it had to read."""
        job, self._job, self._pickled_job = self._job, None, b""
        if job:
            job.save()
            self.indexer.consider(job.unindexed.groups, job.query.cache, job.ctx)

    def _context_for(self, job: ClusterJob) -> Context:
        ctx = process_context()
        try:
            ctx = ctx.replace(cwd=ctx.cwd.enter(job.directory))
        except OSError as error:
            if job.needs_directory:
                path = os.fsdecode(job.directory)
                raise DejaError(f"the worker {self._worker} cannot see {path}: {error.strerror}") from None
        return ctx.replace(env={**ctx.env, **job.variables})
