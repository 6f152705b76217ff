"""What outlives one search: memory that is worth keeping, and other places to run its tasks."""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any, Protocol

    from dejafind import _native
    from dejafind.blocks.block import BufferPool
    from dejafind.context import Context
    from dejafind.engine.warm_cache import WarmCache
    from dejafind.query.grep import GrepQuery
    from dejafind.query.reading import ReadSpec
    from dejafind.query.specs import FindQuery
    from dejafind.query.wc import WcQuery
    from dejafind.scan.grep_plan import Findings, Plan
    from dejafind.scan.wc import Counted, Counting, Kernels
    from dejafind.tree.sources import FileSource

    class Cluster(Protocol):
        """Other machines that see the same paths. Each query comes with its cache's settings filled in."""

        def file_source(self, query: FindQuery, local: FileSource) -> FileSource:
            """A source that walks on the cluster, and leaves to `local` what cannot be sent."""

        def grep(self, query: GrepQuery, local: Any) -> Generator[Findings, None, None]:
            """What the GrepSearch `local` would find by itself. It walks, and reads what cannot be sent."""

        def count(self, query: WcQuery, local: Any) -> Generator[Counted, None, None]:
            """What the WcSearch `local` would count by itself. It walks, and reads what cannot be sent."""

    class Device(Protocol):
        """An accelerator whose kernels stand in for those of `_native`."""

        def grep_kernel(self, plan: Plan) -> _native.Grep:
            """A stand-in for `plan.kernel`."""

        def count_kernels(self, counting: Counting) -> Kernels:
            """A stand-in for `counting.kernels`."""

        def reading(self, read: ReadSpec) -> ReadSpec:
            """How to read, so that the device is kept busy."""


class WarmCaches:
    """Lends a warm cache to one search at a time, in a process that no watcher keeps informed unasked."""

    def __init__(self) -> None:
        self._spare: list[WarmCache] = []  # a list, so that only one thread can take it

    def borrow(self, ctx: "Context") -> "WarmCache | None":
        """A cache that has the watcher's latest changes; None if the watcher tells of no tree."""
        from dejafind.engine.warm_cache import WarmCache

        try:
            warm = self._spare.pop()
        except IndexError:
            warm = WarmCache()
        return warm if warm.catch_up(ctx) else None

    def give_back(self, warm: "WarmCache") -> None:
        """Keep it for the next search."""
        self._spare[:] = [warm]


class Resources(Record):
    """What a process offers its searches. None of it changes an answer."""

    buffers: "BufferPool | None" = None  # spares each search the page faults of fresh memory
    warm: "WarmCache | None" = None  # already up to date, and for this search alone while it runs
    warm_caches: WarmCaches | None = None  # where a query that asks the watcher borrows one
    cluster: "Cluster | None" = None
    device: "Device | None" = None
