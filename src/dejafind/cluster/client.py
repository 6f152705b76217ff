"""Connects to a Dask scheduler, and offers its workers to the engine."""

import functools
import logging
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from dejafind.cluster.tasks import TaskRunner, one_line
from dejafind.errors import DejaError, UsageError
from dejafind.query.grep import GrepQuery
from dejafind.query.specs import FindQuery
from dejafind.query.wc import WcQuery

if TYPE_CHECKING:
    from dejafind.engine.grep import GrepSearch
    from dejafind.engine.wc import WcSearch
    from dejafind.scan.grep_plan import Findings
    from dejafind.scan.wc import Counted
    from dejafind.tree.sources import FileSource

_CONNECT_SECONDS = 3


class DaskCluster:
    """The engine's `Cluster`, for one command or call. Each method imports only its own kind of search."""

    def __init__(self, scheduler: object) -> None:
        """`scheduler` is an address or a `distributed.Client`. Raises DejaError if it has no workers."""
        client: Any = _connect(scheduler) if isinstance(scheduler, str) else scheduler
        if not isinstance(client, _client_type()) or client.asynchronous:
            raise TypeError(f"client must be a synchronous distributed.Client, not {type(client).__name__}")
        self._runner = TaskRunner(client)

    def file_source(self, query: FindQuery, local: "FileSource") -> "FileSource":
        """A source that walks on the workers, and leaves to `local` what cannot be sent."""
        from dejafind.cluster.find import ClusterWalk

        return ClusterWalk(self._runner, query, local)

    def grep(self, query: GrepQuery, local: "GrepSearch") -> "Generator[Findings, None, None]":
        """What `local` would find by itself."""
        from dejafind.cluster.grep import findings

        return findings(self._runner, query, local)

    def count(self, query: WcQuery, local: "WcSearch") -> "Generator[Counted, None, None]":
        """What `local` would count by itself."""
        from dejafind.cluster.wc import counts

        return counts(self._runner, query, local)


def _client_type() -> Any:
    """Dask's Client. It is imported late, so that a bad address is refused even without Dask."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("a cluster needs Dask: pip install 'dejafind[cluster]'") from None
    return Client


@functools.cache
def _connect(address: str) -> Any:
    """The process's one connection to an address, which lasts until the process ends."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if not (host and port.isdigit()):  # given no address, Dask would start a cluster of its own
        raise UsageError(f"--scheduler expects an address such as tcp://HOST:8786, not {address!r}")
    client_type = _client_type()
    # Silence Dask's log, since we report each failure ourselves, in one line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    try:
        return client_type(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError, RuntimeError, TypeError, AssertionError) as error:
        cause = error.__cause__ or error
        reason = "the connection was refused" if "Refused" in str(cause) else one_line(cause)
        if isinstance(cause, TimeoutError):
            reason = f"no answer in {_CONNECT_SECONDS} seconds"
        raise DejaError(f"cannot reach a Dask scheduler at {address}: {reason}") from None
