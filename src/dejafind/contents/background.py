"""Starts the indexer behind a search that reads a lot that is not indexed.

It starts as soon as that is clear, not when the search ends, because a fuzzy finder kills each search at the
next key. A lock file beside each pool admits one indexer at a time. It also holds the state that the last one
left: when the next may start, and how much could not be indexed, so that those files start none again.
"""

import os
import time

from dejafind.errors import describe
from dejafind.query.record import Record
from dejafind.query.specs import CacheSpec, WalkRules, may_start_processes
from dejafind.system import file_systems
from dejafind.tree import freshness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.store.store import Store

WORTH_INDEXING = 16 << 20  # a cost, as query/stamps.py reckons it
_STATE_HOLDS_FOR_SECONDS = 3600
# A job travels in the arguments, of which Linux takes 2 MiB, and 128 KiB for each. Later names are left out.
_MOST_BYTES_OF_NAMES, _LONGEST_WORD = 1 << 19, 1 << 16


class IndexJob(Record):
    """What an indexer in the background is to index."""

    root: bytes
    rules: WalkRules
    archives: bool = False  # their text too
    files: tuple[object, ...] = ()  # the operands of a search, whose paths stand in for a walk of the root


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
        self._outlooks: dict[bytes, int | str] = {}  # by root: the cost that starts one, or why none would

    def obstacle(self, store: "Store", real: bytes) -> str:
        """Why no indexer could start for a directory and do any good; empty if one could."""
        return outlook if isinstance(outlook := self._outlook(store, real), str) else ""

    def consider(
        self, store: "Store", real: bytes, job: IndexJob, unindexed_cost: int, *, damaged: bool = False
    ) -> None:
        """Start the indexer if the search has met enough unindexed files so far, or the index is damaged."""
        if unindexed_cost < WORTH_INDEXING and not damaged:
            return
        threshold = self._outlook(store, real)
        if isinstance(threshold, int) and (damaged or unindexed_cost >= threshold):
            self._may_start = False
            try:
                spawn_indexer(job, store.cache.directory, self._ctx)
                self._ctx.stats.notes.append("index: being built in the background")
            except OSError as error:
                self._ctx.stats.notes.append(f"index: the indexer did not start: {describe(error)}")

    def _outlook(self, store: "Store", real: bytes) -> int | str:
        if not self._may_start:
            return "this search starts no further process"
        if not may_start_processes(self._ctx.env, store.cache.settings):
            return "DEJA_AUTO_INDEX, CI or auto_start in the settings keeps the indexer from starting"
        if real not in self._outlooks:
            try:
                why = _why_unindexable(store.cache, real, self._ctx)
                left_out = None if why else _unindexable_cost(lock_path(store.cache, real))
            except OSError as error:
                why, left_out = describe(error), None
            why = why or "an indexer is at work, or has just ended"
            self._outlooks[real] = why if left_out is None else WORTH_INDEXING + left_out
        return self._outlooks[real]


def _why_unindexable(cache: "CacheDirectory", real: bytes, ctx: "Context") -> str:
    """Empty if the tree's stamps are trusted, and a pool could be written."""
    descriptor = os.open(real, os.O_PATH)
    try:
        kind = file_systems.kind_of(descriptor)
    finally:
        os.close(descriptor)
    if not freshness.trusts_contents(kind, cache.settings.extra_trusted):
        return f"stamps on {kind} are not trusted"
    nearest = cache.directory
    while not ctx.cwd.exists(nearest):
        nearest = os.path.dirname(nearest) or b"."
    is_writable = os.access(nearest, os.W_OK, dir_fd=ctx.cwd.descriptor)
    return "" if is_writable else "the directory of pools cannot be written"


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


def spawn_indexer(job: IndexJob, pools: bytes, ctx: "Context") -> int:
    """Start `deja index` in the background, at low priority, and give its process id."""
    import marshal

    from dejafind.system import processes

    root, rules = job.root, job.rules
    names = b"".join([one + b"\0" for one in job.files if isinstance(one, bytes) and one])
    names = names[: names.rfind(0, 0, _MOST_BYTES_OF_NAMES) + 1]
    if rules.globs or rules.ignore_files or names:  # these are spelled from the caller's directory
        start = ctx.cwd.path()
    else:
        start, root = b"/", ctx.cwd.resolve(root)
    env = dict(ctx.env)
    if env.get(b"DEJA_CONFIG"):
        env[b"DEJA_CONFIG"] = ctx.cwd.absolute(env[b"DEJA_CONFIG"])
    text = marshal.dumps((start, pools, root, rules.as_dict(), job.archives, names)).hex()
    words = [text[at : at + _LONGEST_WORD] for at in range(0, len(text), _LONGEST_WORD)]
    command = [*processes.own_command(), "index", "--in-background", *words]
    child = processes.spawn_detached([os.fsencode(word) for word in command], env)
    processes.lower_priority(child, own_session=True)
    return child


def read_job(words: list[str]) -> tuple[bytes, bytes, IndexJob]:
    """The directory to start from, that of the pools, and the job that `spawn_indexer` passed on.

    Raises ValueError, EOFError or TypeError for any other words.
    """
    import marshal

    start, pools, root, rules, archives, names = marshal.loads(bytes.fromhex("".join(words)))
    files = tuple(bytes(names).split(b"\0")[:-1])
    return start, pools, IndexJob(root=root, rules=WalkRules(**rules), archives=archives, files=files)
