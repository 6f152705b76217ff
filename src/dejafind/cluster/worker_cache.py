"""Gives a worker's files to the engine, and indexes them in the worker's own pool.

Each worker indexes only the files that it was given, so a cluster's workers between them index a tree once.
"""

import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from dejafind import _native
from dejafind.cluster.relay import command_for
from dejafind.contents.background import WORTH_INDEXING
from dejafind.contents.segments import ContentIndex
from dejafind.context import Context, process_context
from dejafind.errors import DejaError
from dejafind.query.inputs import KINDS, Batch
from dejafind.query.specs import CacheSettings, CacheSpec, IndexQuery, WalkRules
from dejafind.query.stamps import DEVICE, INODE, STAMP_SIZE, cost_of, field_of, with_field
from dejafind.store.store import PoolSet, Store
from dejafind.system.processes import lower_priority
from dejafind.tree import freshness
from dejafind.tree.walk import WalkSpec


@dataclass
class FileGroup:
    """Files that are searched in one run of the pipeline."""

    root: bytes | None  # of the walk that found them; None if the user named them
    paths: list[bytes] = field(default_factory=list)
    cost: int = 0  # of reading them, in bytes

    @property
    def operands(self) -> list[bytes]:
        """What to ask the engine for, with a GroupSource in place of the walk."""
        return self.paths if self.root is None else [self.root]


class UnindexedFiles:
    """Collects the files of one job that the worker's index lacks; none, if there are no `pools` to fill."""

    def __init__(self, pools: PoolSet | None) -> None:
        self.groups: list[FileGroup] = []
        self._pools = pools
        self._indexes: dict[Store, ContentIndex] = {}

    def add(self, group: FileGroup, batch: Batch, real: bytes) -> None:
        """Note a group, given its batch and its resolved root."""
        if not (store := self._pools and self._pools.serving(real)):
            return
        if store not in self._indexes:
            self._indexes[store] = ContentIndex(store)
        index = self._indexes[store]
        if not index.files:
            self.groups.append(group)
        elif batch.stamps and 1 in (mask := index.lacks(index.numbers_of(batch))):
            lacking = batch.subset(mask)
            self.groups.append(FileGroup(group.root, lacking.split(), cost_of(lacking.stamps)))


class GroupSource:
    """A FileSource that gives one group in place of any walk, so the engine treats it as a whole tree."""

    def __init__(
        self, group: FileGroup, settings: CacheSettings | None = None, unindexed: UnindexedFiles | None = None
    ) -> None:
        self._group = group
        self._extra_trusted = settings.extra_trusted if settings else ()
        self._unindexed = unindexed
        self._is_trusted: dict[int, bool] = {}  # by device

    def files(self, spec: WalkSpec, ctx: Context) -> Iterator[Batch]:
        """The group, as one batch."""
        paths = self._group.paths
        stamps = b"".join([self._stamp(ctx.cwd.descriptor, path) for path in paths if spec.with_stamps])
        batch = Batch(b"\0".join(paths) + b"\0", len(paths), bytes([KINDS["f"]]) * len(paths), stamps)
        if self._unindexed:
            self._unindexed.add(self._group, batch, spec.real)
        yield batch

    def _stamp(self, directory: int, path: bytes) -> bytes:
        """Stat a file. The client's stamp would not do, since each machine has its own device numbers."""
        try:
            stamp = _native.stamp_at(directory, path)
        except OSError:  # reading will report it
            return bytes(STAMP_SIZE)
        if (device := field_of(stamp, DEVICE)) not in self._is_trusted:
            self._is_trusted[device] = bool(freshness.trust_key(directory, path, device, self._extra_trusted))
        # As in a walk, a stamp without an inode matches nothing in the index.
        return stamp if self._is_trusted[device] else with_field(stamp, INODE, 0)


class WorkerIndexer:
    """Indexes what a worker had to read, in one process of low priority at a time."""

    _process: "subprocess.Popen[bytes] | None" = None

    def consider(self, groups: list[FileGroup], cache: CacheSpec, ctx: Context) -> None:
        """Start indexing these files, unless they are too few or the last process is still running."""
        is_busy = self._process and self._process.poll() is None
        if is_busy or sum(group.cost for group in groups) < WORTH_INDEXING:
            return
        try:
            with tempfile.TemporaryFile() as arguments:
                pickle.dump((groups, cache), arguments)
                arguments.seek(0)
                command = command_for("worker_cache", "index_groups")
                self._process = subprocess.Popen(
                    command, stdin=arguments, cwd=ctx.cwd.for_child(), env=ctx.env
                )
        except OSError:  # the next search reads live, and tries again
            return
        lower_priority(self._process.pid, own_session=False)

    def stop(self) -> None:
        """Kill the process, if there is one."""
        if self._process:
            self._process.kill()
            self._process.wait()


def index_groups() -> None:
    """The main function of WorkerIndexer's process."""
    from dejafind.engine.indexing import index

    groups, cache = pickle.loads(process_context().read_file(None))
    for root in dict.fromkeys(group.root for group in groups):
        files = FileGroup(root, [path for group in groups if group.root == root for path in group.paths])
        query = IndexQuery(operands=(root,), rules=WalkRules(), cache=cache, threads=1)
        try:
            index(
                query, process_context(), lambda done, total: None, source=GroupSource(files, cache.settings)
            )
        except (DejaError, OSError):  # as on a file system whose stamps are not trusted
            pass
