"""Places tasks on workers, and takes their results in order. Dask schedules and retries them."""

import hashlib
import os
import pickle
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from dejafind import __version__
from dejafind.cluster import relay
from dejafind.cluster.job import ClusterJob
from dejafind.context import Context
from dejafind.errors import DejaError

Step = TypeVar("Step")

_WORKERLESS_SECONDS = 10  # time for Dask's nanny process to replace the last worker
_CHECK_EVERY_SECONDS = 1  # while a result is awaited
_RETRIES = 2
_AHEAD_PER_THREAD = 4
# How many tasks' worth of work a worker may get beyond the least loaded one. With none, placing would be by
# turns, and one new file would move every later task to a worker that has not seen it.
_SLACK = 1


@dataclass
class Task:
    """A call of one of the job's methods."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    worker: str
    about: Any = None  # what the client needs to use the result; it is not sent


def one_line(error: BaseException) -> str:
    """The first line of an error's text, or else the name of its type."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


class TaskRunner:
    """Runs the tasks of one job at a time through a `distributed.Client`, and keeps each worker's load."""

    _ctx: Context  # of the current job's caller

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads = self._workers()
        self._load = dict.fromkeys(self._threads, 0.0)
        self.threads = sum(self._threads.values())
        self.tasks_done: Counter[str] = Counter()  # by worker
        self._submitted = 0
        self._name = uuid.uuid4().hex
        self._job = b""

    def begin(self, job: ClusterJob, ctx: Context) -> None:
        """Make the tasks from now on calls of this job's methods."""
        # A helper starts afresh when these bytes change, so two equal searches get different ones.
        self._job = pickle.dumps((uuid.uuid4().hex, job))
        self._ctx = ctx

    def summary(self) -> str:
        """A line for --explain."""
        return (
            f"cluster: {self.tasks_done.total()} tasks on "
            f"{len(self.tasks_done)} of {len(self._threads)} workers"
        )

    def place(self, key: bytes, cost: float = 1) -> str:
        """Choose the worker for a task whose cost is about 1 or less, and add that to its load.

        Of the workers with room it takes the one that hashes highest with the key (rendezvous hashing), so a
        repeated search sends the same files to the same pools.
        """
        most = min(self._load.values()) + _SLACK
        worker = max(
            (worker for worker, load in self._load.items() if load <= most),
            key=lambda worker: hashlib.blake2b(worker.encode() + key, digest_size=8).digest(),
        )
        self.add_load(worker, cost)
        return worker

    def add_load(self, worker: str, cost: float) -> None:
        """Count work against a worker. A negative cost corrects an estimate."""
        self._load[worker] += cost / self._threads[worker]

    def in_order(self, steps: Iterable[Step], depth: int = 0) -> Iterator[tuple[Step, Any]]:
        """Each step, with its result if it is a Task. Results wait on the workers until their turn.

        `depth` is how many other runs of this method wait for this one. The deepest run's tasks go first.
        """
        ahead: deque[tuple[Step, Any]] = deque()
        try:
            for step in steps:
                ahead.append((step, self._submit(step, depth) if isinstance(step, Task) else None))
                while ahead and (ahead[0][1] is None or len(ahead) > _AHEAD_PER_THREAD * self.threads):
                    yield self._take(*ahead.popleft())
            while ahead:
                yield self._take(*ahead.popleft())
        finally:
            ahead.clear()  # Dask forgets a task once nobody holds its future

    def raise_if_worker_only(self, error: Exception) -> None:
        """Raise if a worker failed on a path that can be opened here, since the output would differ."""
        if isinstance(error, OSError) and error.filename:
            try:
                os.close(self._ctx.cwd.open(error.filename, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
            except OSError:
                return
            if isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
                path = os.fsdecode(self._ctx.cwd.absolute(os.fsencode(error.filename)))
                raise DejaError(f"a worker cannot see {path} as this machine does: {error.strerror}")

    def _workers(self) -> dict[str, int]:
        """The number of threads of each worker, once there is one."""
        deadline = time.monotonic() + _WORKERLESS_SECONDS
        while True:
            try:
                threads: dict[str, int] = self._client.nthreads()
            except Exception as error:  # of many kinds, according to when the connection broke
                raise DejaError(f"lost the Dask scheduler: {one_line(error)}") from None
            if threads:
                return threads
            if time.monotonic() > deadline:
                raise DejaError(f"the Dask scheduler has had no workers for {_WORKERLESS_SECONDS} seconds")
            time.sleep(0.1)

    def _submit(self, task: Task, depth: int) -> Any:
        self._submitted += 1
        try:
            return self._client.submit(
                relay.perform,
                __version__,
                self._job,
                pickle.dumps((task.method, task.arguments)),
                key=f"dejafind_{task.method.__name__}-{self._name}-{self._submitted}",
                workers=[task.worker],
                allow_other_workers=True,
                priority=(depth << 32) - self._submitted,
                retries=_RETRIES,
            )
        except Exception as error:
            raise DejaError(f"lost the Dask scheduler: {one_line(error)}") from None

    def _take(self, step: Step, future: Any) -> tuple[Step, Any]:
        self._ctx.cancellation.check()
        if future is None:
            return step, None
        worker, answer = self._wait(future)
        self.tasks_done[worker] += 1
        succeeded, result = pickle.loads(answer)
        if not succeeded:
            raise result
        return step, result

    def _wait(self, future: Any) -> Any:
        """A task's result, however long it takes, for as long as the cluster has a scheduler and a worker."""
        import asyncio

        async def fetch() -> Any:
            return await future

        # Dask's own `result(timeout)` abandons a transfer that is under way, and would begin it again.
        transfer = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            while wait([transfer], _CHECK_EVERY_SECONDS).not_done:
                self._ctx.cancellation.check()
                self._workers()
            return transfer.result()
        except CancelledError as error:
            raise DejaError(f"the cluster cancelled the search: {one_line(error)}") from None
        except DejaError:
            raise
        except Exception as error:
            if isinstance(error, ImportError) or "deserializ" in str(error):
                raise DejaError("dejafind must be installed for the scheduler and every worker") from None
            raise DejaError(f"a task failed on the cluster: {one_line(error)}") from None
        finally:
            transfer.cancel()
