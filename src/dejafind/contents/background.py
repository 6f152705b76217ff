"""Starts the indexer behind a search that reads a lot that is not indexed.

It starts as soon as that is clear, not when the search ends, because a fuzzy finder kills each search at the
next key. A lock file beside each pool admits one indexer at a time. It also holds the state that the last one
left: when the next may start, and how much could not be indexed, so that those files start none again.
"""

import os
import time

from dejafind.errors import describe
from dejafind.query.specs import CacheSpec, IndexQuery, WalkRules, may_start_processes
from dejafind.system import file_systems
from dejafind.tree import freshness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.store.store import Store
    from dejafind.tree.walk import WalkSpec

WORTH_INDEXING = 16 << 20  # a cost, as query/stamps.py reckons it
_STATE_HOLDS_FOR_SECONDS = 3600


def lock_path(cache: "CacheDirectory", real: bytes) -> bytes:
    """The lock file of the pool that serves a directory."""
    return cache.pool_of(cache.tree_serving(real)) + b".lock"


def write_indexer_state(lock: int, rest_seconds: float, unindexable_cost: int) -> None:
    """Leave in the lock file how long no indexer is to start, and the cost of what this one left out."""
    os.ftruncate(lock, 0)
    os.pwrite(lock, b"%d %d" % (time.time() + rest_seconds, unindexable_cost), 0)


class IndexerLauncher:
    """Starts at most one indexer for a search, however many roots that has."""

    def __init__(self, spec: CacheSpec, ctx: "Context") -> None:
        self._ctx = ctx
        self._may_start = spec.starts_indexer
        self._thresholds: dict[bytes, int | None] = {}  # by root; None where an indexer would do no good

    def can_start(self, store: "Store", walk: "WalkSpec") -> bool:
        """Whether an indexer could start for this walk, and do any good."""
        return self._threshold(store, walk) is not None

    def consider(
        self, store: "Store", walk: "WalkSpec", unindexed_cost: int, *, damaged: bool = False
    ) -> None:
        """Start the indexer if the walk has met enough unindexed files so far, or the index is damaged."""
        if unindexed_cost < WORTH_INDEXING and not damaged:
            return
        threshold = self._threshold(store, walk)
        if threshold is not None and (damaged or unindexed_cost >= threshold):
            self._may_start = False
            try:
                spawn_indexer(walk.root, walk.rules, store.cache.directory, self._ctx)
                self._ctx.stats.notes.append("index: being built in the background")
            except OSError as error:
                self._ctx.stats.notes.append(f"index: the indexer did not start: {describe(error)}")

    def _threshold(self, store: "Store", walk: "WalkSpec") -> int | None:
        if not (self._may_start and may_start_processes(self._ctx.env, store.cache.settings)):
            return None
        if walk.real not in self._thresholds:
            try:
                is_possible = _can_index(store.cache, walk.real, self._ctx)
                left_out = _unindexable_cost(lock_path(store.cache, walk.real)) if is_possible else None
            except OSError:
                left_out = None
            self._thresholds[walk.real] = None if left_out is None else WORTH_INDEXING + left_out
        return self._thresholds[walk.real]


def _can_index(cache: "CacheDirectory", real: bytes, ctx: "Context") -> bool:
    """Whether the tree's stamps are trusted, and a pool could be written."""
    descriptor = os.open(real, os.O_PATH)
    try:
        trusted = freshness.trusts_contents(file_systems.kind_of(descriptor), cache.settings.extra_trusted)
    finally:
        os.close(descriptor)
    nearest = cache.directory
    while not ctx.cwd.exists(nearest):
        nearest = os.path.dirname(nearest) or b"."
    return trusted and os.access(nearest, os.W_OK, dir_fd=ctx.cwd.descriptor)


def _unindexable_cost(path: bytes) -> int | None:
    """What the last indexer wrote in its lock file; None while one runs, or before the next may start."""
    try:
        lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return 0
    try:
        from dejafind.system.locks import try_lock

        if not try_lock(lock, shared=True):
            return None
        may_start_at, cost = map(int, os.read(lock, 100).split())
    except ValueError:  # the last one was killed before it wrote its state
        return 0
    finally:
        os.close(lock)
    since = time.time() - may_start_at
    if -_STATE_HOLDS_FOR_SECONDS < since < 0:
        return None
    return cost if 0 <= since < _STATE_HOLDS_FOR_SECONDS else 0


def spawn_indexer(root: bytes, rules: WalkRules, pools: bytes, ctx: "Context") -> int:
    """Start `deja index` in the background, at low priority, and give its process id."""
    import marshal

    from dejafind.system import processes

    if rules.globs or rules.ignore_files:  # these see a path as it is spelled from the caller's directory
        start = ctx.cwd.path()
    else:
        start, root = b"/", ctx.cwd.resolve(root)
    env = dict(ctx.env)
    if env.get(b"DEJA_CONFIG"):
        env[b"DEJA_CONFIG"] = ctx.cwd.absolute(env[b"DEJA_CONFIG"])
    job = marshal.dumps((start, root, rules.as_dict(), pools)).hex()
    command = [*processes.own_command(), "index", "--in-background", job]
    child = processes.spawn_detached([os.fsencode(word) for word in command], env)
    processes.lower_priority(child, own_session=True)
    return child


def read_job(word: str) -> tuple[bytes, IndexQuery]:
    """The directory to walk from and the query that `spawn_indexer` passed on.

    Raises ValueError, EOFError or TypeError for any other word.
    """
    import marshal

    start, root, rules, pools = marshal.loads(bytes.fromhex(word))
    cache = CacheSpec(directory=pools)
    return start, IndexQuery(operands=(root,), rules=WalkRules(**rules), cache=cache, in_background=True)
