"""What outlives one search: memory that is worth keeping, and other places to run its tasks."""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any, Protocol

    from dejafind import _native
    from dejafind.blocks.block import BufferPool
    from dejafind.contents.segments import ContentIndex
    from dejafind.query.grep import GrepQuery
    from dejafind.query.reading import ReadSpec
    from dejafind.query.specs import FindQuery
    from dejafind.query.wc import WcQuery
    from dejafind.scan.grep_plan import Findings, Plan
    from dejafind.scan.wc import Counted, Counting, Kernels
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.store.store import Store
    from dejafind.tree.sources import FileSource

    class TreeModels(Protocol):
        """What a server keeps of the trees that are searched. Searches share it."""

        def source(self, ordinary: FileSource, cache: CacheDirectory) -> FileSource:
            """A source for one search, which leaves to `ordinary` each walk that no model can answer."""

        def cost_of_tree(self, real: bytes) -> float:
            """About how much the tree with this directory has to read, as `cost_of`; infinite if unknown."""

        def open_store(self, cache: CacheDirectory, tree: bytes) -> Store:
            """A tree's pool, for reading its index alone."""

        def content_index(self, store: Store) -> ContentIndex:
            """The index in such a pool."""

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


class Resources(Record):
    """What a process offers its searches. None of it changes an answer."""

    buffers: "BufferPool | None" = None  # spares each search the page faults of fresh memory
    models: "TreeModels | None" = None
    cluster: "Cluster | None" = None
    device: "Device | None" = None
