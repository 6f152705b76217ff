"""One search, as the client sends it to the workers."""

import os
from collections.abc import Iterable

from dejafind.cluster.worker_cache import FileGroup, GroupSource, UnindexedFiles
from dejafind.context import Context
from dejafind.engine.resources import Resources
from dejafind.engine.search import Search
from dejafind.errors import PoolTruncated
from dejafind.query.specs import CacheSpec, Query, may_start_processes


class ClusterJob:
    """The client makes it, and each helper process starts a copy. The methods of a subclass are its tasks."""

    # These are set on the worker.
    ctx: Context
    search: Search
    unindexed: UnindexedFiles

    def __init__(self, query: Query, paths: Iterable[object], ctx: Context) -> None:
        """If one of `paths` is relative, the workers must see the client's directory."""
        # Each task brings its own operands, and takes one thread, as Dask expects.
        self.query = query.replace(operands=(), threads=1)
        self.needs_directory = any(isinstance(path, bytes) and not os.path.isabs(path) for path in paths)
        try:
            self.directory = ctx.cwd.path()
        except OSError:  # it was removed, which does not matter to a search of absolute paths
            if self.needs_directory:
                raise
            self.directory = b"/"
        self.variables: dict[bytes, bytes] = {}  # those of the client that replace the worker's own
        self._may_index = may_start_processes(ctx.env, query.cache.settings)

    def start(self, ctx: Context, pools: bytes) -> None:
        """Get ready to run tasks, with the client's settings and the worker's directory of pools."""
        cache = CacheSpec(
            enabled=self.query.cache.enabled, settings=self.query.cache.settings, directory=pools
        )
        self.query, self.ctx = self.query.replace(cache=cache), ctx
        self.search = self._new_search()
        walks = self.search.walks
        self.unindexed = UnindexedFiles(walks.pools if walks and self._may_index else None)

    def check_pools(self) -> None:
        """Raise PoolTruncated if a pool has been cut short, since a task may have read zeros from it."""
        pools = self.search.walks and self.search.walks.pools
        for store in pools.stores.values() if pools else ():
            if store.was_truncated():
                raise PoolTruncated(f"{os.fsdecode(store.path)}: the pool was cut short while in use")

    def save(self) -> None:
        """Put what the tasks learned into the worker's pools."""
        if self.search.walks:
            self.search.walks.close(is_answer_wanted=False)

    def _new_search(self) -> Search:
        """Compile the query. What is compiled cannot be pickled, so each helper does this for itself."""
        return Search(self.query, self.ctx, Resources())

    def _source_of(self, group: FileGroup) -> GroupSource:
        return GroupSource(group, self.query.cache.settings, self.unindexed)
