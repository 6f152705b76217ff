"""The client's side of a cluster. Dask schedules and retries; this places tasks and keeps their order."""

import functools
import hashlib
import logging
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
from dejafind.cluster.helper import Job
from dejafind.errors import DejaError, UsageError

Step = TypeVar("Step")

_CONNECT_SECONDS = 3
_WORKERLESS_SECONDS = 10  # time for a nanny to replace the last worker
_CHECK_EVERY_SECONDS = 1  # while a result is awaited
_RETRIES = 2
_AHEAD_PER_THREAD = 4
# How many tasks' worth of work a worker may get beyond the least loaded one. With none, placing would be by
# turns, and one new file would move every later task to a worker that has not seen it.
_SLACK = 1


@dataclass
class Task:
    """A call of one of a Job's methods."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    worker: str
    about: Any = None  # for the client's own use


def _client_type() -> Any:
    """Imported late: it takes half a second, which a worker's helper does not need to spend."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("a cluster needs Dask: pip install 'dejafind[cluster]'") from None
    return Client


@functools.cache
def _connect(address: str) -> Any:
    """A command's connection, which ends with its process."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if not (host and port.isdigit()):  # given no address, Dask would start a cluster of its own
        raise UsageError(f"--scheduler expects an address such as tcp://HOST:8786, not {address!r}")
    client_type = _client_type()
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # each failure is told once, in a line
    try:
        return client_type(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError, RuntimeError, TypeError, AssertionError) as error:
        cause = error.__cause__ or error
        reason = "the connection was refused" if "Refused" in str(cause) else _one_line(cause)
        if isinstance(cause, TimeoutError):
            reason = f"no answer in {_CONNECT_SECONDS} seconds"
        raise DejaError(f"cannot reach a Dask scheduler at {address}: {reason}") from None


def _one_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


class Cluster:
    """One search's use of a cluster. `scheduler` is an address or a `distributed.Client`."""

    def __init__(self, scheduler: object) -> None:
        client: Any = _connect(scheduler) if isinstance(scheduler, str) else scheduler
        if not isinstance(client, _client_type()) or client.asynchronous:
            raise TypeError(f"client must be a synchronous distributed.Client, not {type(client).__name__}")
        self._client: Any = client
        self._threads = self._workers()
        self._load = dict.fromkeys(self._threads, 0.0)
        self.threads = sum(self._threads.values())
        self.tasks_done: Counter[str] = Counter()  # by worker
        self._submitted = 0
        self._name = uuid.uuid4().hex
        self._job = b""

    def begin(self, job: Job) -> None:
        """Say whose methods the tasks from now on are."""
        self._job = pickle.dumps((uuid.uuid4().hex, job))

    def summary(self) -> str:
        return (
            f"cluster: {self.tasks_done.total()} tasks on "
            f"{len(self.tasks_done)} of {len(self._threads)} workers"
        )

    def place(self, key: bytes, cost: float = 1) -> str:
        """The worker for a task whose cost is about 1 or less: the first with room, in the key's order."""
        most = min(self._load.values()) + _SLACK
        worker = max(
            (worker for worker, load in self._load.items() if load <= most),
            key=lambda worker: hashlib.blake2b(worker.encode() + key, digest_size=8).digest(),
        )
        self.charge(worker, cost)
        return worker

    def charge(self, worker: str, cost: float) -> None:
        self._load[worker] += cost / self._threads[worker]

    def in_order(self, steps: Iterable[Step], depth: int = 0) -> Iterator[tuple[Step, Any]]:
        """Each step, with its result if it is a Task. Results wait on the workers until their turn.

        `depth` counts the runs of this method that are held up by this one, whose tasks therefore go first.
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

    def check(self, error: Exception) -> None:
        """Raise if a worker failed on a path that can be opened here, since the output would differ."""
        if isinstance(error, OSError) and error.filename:
            try:
                os.close(os.open(error.filename, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
            except OSError:
                return
            if isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
                path = os.path.abspath(os.fsdecode(error.filename))
                raise DejaError(f"a worker cannot see {path} as this machine does: {error.strerror}")

    def _workers(self) -> dict[str, int]:
        deadline = time.monotonic() + _WORKERLESS_SECONDS
        while True:
            try:
                threads: dict[str, int] = self._client.nthreads()
            except Exception as error:  # of many kinds, according to when the connection broke
                raise DejaError(f"lost the Dask scheduler: {_one_line(error)}") from None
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
            raise DejaError(f"lost the Dask scheduler: {_one_line(error)}") from None

    def _take(self, step: Step, future: Any) -> tuple[Step, Any]:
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
                self._workers()
            return transfer.result()
        except CancelledError as error:
            raise DejaError(f"the cluster cancelled the search: {_one_line(error)}") from None
        except DejaError:
            raise
        except Exception as error:
            if isinstance(error, ImportError) or "deserializ" in str(error):
                raise DejaError("dejafind must be installed for the scheduler and every worker") from None
            raise DejaError(f"a task failed on the cluster: {_one_line(error)}") from None
        finally:
            transfer.cancel()
