"""A worker's pool. It holds the listings of the subtrees that the worker walked, and an index of the files
that it was given, so a cluster's workers between them index a tree once.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from dejafind import _native
from dejafind.cluster.relay import command_for
from dejafind.contents.background import NICENESS, WORTH_INDEXING
from dejafind.contents.index_filter import cost_of
from dejafind.contents.segments import ContentIndex
from dejafind.engine.session import Session
from dejafind.errors import DejaError
from dejafind.query import STAMP_SIZE, Batch, CacheOptions, WalkRules
from dejafind.store.cache_directory import CacheDirectory
from dejafind.store.store import Store
from dejafind.tree import freshness
from dejafind.tree.walk import KINDS, Walk


@dataclass
class Settings:
    """The client's say in what is remembered."""

    home: CacheDirectory | None = None
    may_index: bool = False

    @staticmethod
    def of(session: Session | None) -> "Settings":
        return Settings(session.home if session else None, os.environ.get("DEJA_AUTO_INDEX") != "0")


@dataclass
class FileGroup:
    """Files that are searched in one go."""

    root: bytes | None  # of the walk that found them; None if the user named them
    paths: list[bytes] = field(default_factory=list)
    cost: int = 0


class RootedSession(Session):
    """Keeps what it learns of any part of `root` in the pool of the whole."""

    root: bytes | None = None

    def store_serving(self, real: bytes) -> Store | None:
        if self.home and self.home.forbids(real):
            return None
        return super().store_serving(real if self.root is None else self.root)


class WorkerSession(RootedSession):
    """While it has a `lot`, any walk gives that, so the engine searches it as it would a whole tree."""

    lot: FileGroup | None = None

    def __init__(self, settings: Settings, pools: bytes = b"") -> None:
        cache = CacheOptions()
        cache.use_cache = False
        super().__init__(cache, lambda _: None, threads=1)
        self.settings = settings
        self.home = settings.home
        if self.home:
            self.home.directory = pools
        self.unindexed: list[FileGroup] = []
        self._contents: dict[Store, ContentIndex] = {}
        self._trusted: dict[bytes, bool] = {}

    def expect_reading(self) -> None:
        """The usual indexer would take on the whole tree."""

    def walk(self, walk: Walk) -> Iterator[Batch]:
        if (lot := self.lot) is None:
            return super().walk(walk)
        stamps = b"".join(map(self._stamp, lot.paths)) if walk.with_stamps else b""
        if self.settings.may_index and (store := self.store_serving(walk.real)):
            self._note_unindexed(store, lot, stamps)
        kinds = bytes([KINDS["f"]]) * len(lot.paths)
        return iter([Batch(b"\0".join(lot.paths) + b"\0", len(kinds), kinds, stamps)])

    def _stamp(self, path: bytes) -> bytes:
        """Taken here, since another machine numbers its devices otherwise."""
        try:
            stamp = _native.stamp_at(freshness.AT_CWD, path)
        except OSError:  # reading will report it
            return bytes(STAMP_SIZE)
        if (device := stamp[:8]) not in self._trusted:
            extra_trusted = self.home.extra_trusted if self.home else ()
            number = int.from_bytes(device, sys.byteorder)
            self._trusted[device] = bool(freshness.trust_key(freshness.AT_CWD, path, number, extra_trusted))
        # As in a walk, no inode means that nothing remembered can be taken for this file.
        return stamp if self._trusted[device] else device + bytes(8) + stamp[16:]

    def _note_unindexed(self, store: Store, lot: FileGroup, stamps: bytes) -> None:
        if store not in self._contents:
            self._contents[store] = ContentIndex(store)
        contents = self._contents[store]
        if not contents.files:
            self.unindexed.append(lot)
        elif stamps:
            unknown = _native.gather(bytes(contents.files) + b"\1", contents.index.number(stamps), 1)
            if 1 in unknown:
                paths = [path for path, is_unknown in zip(lot.paths, unknown, strict=True) if is_unknown]
                self.unindexed.append(
                    FileGroup(lot.root, paths, cost_of(_native.compress(stamps, unknown, STAMP_SIZE)))
                )


class Indexer:
    """Indexes what a worker had to read, in a process of low priority."""

    _process: "subprocess.Popen[bytes] | None" = None

    def consider(self, session: WorkerSession) -> None:
        is_busy = self._process and self._process.poll() is None
        if is_busy or sum(lot.cost for lot in session.unindexed) < WORTH_INDEXING:
            return
        try:
            with tempfile.TemporaryFile() as orders:
                pickle.dump((session.settings.home, session.unindexed), orders)
                orders.seek(0)
                self._process = subprocess.Popen(command_for("worker_cache", "index_lots"), stdin=orders)
            os.setpriority(os.PRIO_PROCESS, self._process.pid, max(NICENESS, os.nice(0)))
        except OSError:  # the next search reads live, and tries again
            pass

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def index_lots() -> None:
    from dejafind.contents.indexing import index

    home, lots = pickle.load(sys.stdin.buffer)
    for root in dict.fromkeys(lot.root for lot in lots):
        session = WorkerSession(Settings(home), home.directory)
        session.lot = FileGroup(root, [path for lot in lots if lot.root == root for path in lot.paths])
        with session:
            try:
                index(session, root, WalkRules(), lambda done, total: None)
            except (DejaError, OSError):  # as on a file system whose stamps are not trusted
                pass
