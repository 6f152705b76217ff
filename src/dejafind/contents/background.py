"""Starts the indexer behind a search that reads a lot that is not indexed.

It starts as soon as that is clear, not when the search ends: a fuzzy finder kills each search at the next
key. The lock beside a pool admits one indexer, and holds a word from the last: when it may run again, and
how much it found that cannot be indexed, which must not start it over and over.
"""

import os
import sys
import time

from dejafind import _native
from dejafind.errors import describe
from dejafind.query import WalkRules, fields_of
from dejafind.store.cache_directory import settings_path
from dejafind.tree import freshness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.engine.session import Session
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.store.store import Store
    from dejafind.tree.walk import Walk

WORTH_INDEXING = 16 << 20  # a cost, as contents/index_filter.py reckons it
_FUTILE_FOR_SECONDS = 3600
# A tenth of a busy core. At idle priority it would starve behind a long build, while holding its locks.
NICENESS = 10


def own_command() -> list[str]:
    """Runs this same installation again: as the launcher did, if it was the one to start Python."""
    if sys.flags.no_site and sys.orig_argv[1:2] == ["-ISXutf8"]:
        return [sys.executable, *sys.orig_argv[1:3]]
    return [sys.executable, "-P", "-m", "dejafind"]


def lock_path(home: "CacheDirectory", real: bytes) -> bytes:
    return home.pool_of(home.tree_serving(real)) + b".lock"


def write_indexer_state(lock: int, rest_seconds: float, unindexable_cost: int) -> None:
    os.ftruncate(lock, 0)
    os.pwrite(lock, b"%d %d" % (time.time() + rest_seconds, unindexable_cost), 0)


class IndexerLauncher:
    def __init__(self, session: "Session", store: "Store", walk: "Walk") -> None:
        self._session = session
        self._store = store
        self._walk = walk
        self._threshold: int | None = WORTH_INDEXING if session.may_start_indexer else None
        self._checked = False

    def is_ready(self) -> bool:
        """Whether an indexer could start here, and do any good."""
        if self._threshold is not None and not self._checked:
            self._checked = True
            try:
                futile = self._unindexable_cost() if self._can_index() else None
            except OSError:
                futile = None
            self._threshold = None if futile is None else self._threshold + futile
        return self._threshold is not None

    def consider(self, unindexed_cost: int, *, damaged: bool = False) -> None:
        if (unindexed_cost < WORTH_INDEXING and not damaged) or not self.is_ready():
            return
        if damaged or unindexed_cost >= (self._threshold or 0):
            self._threshold = None
            self._session.may_start_indexer = False  # one a search, however many roots it has
            try:
                spawn_indexer(self._walk.root, self._store.home.directory, self._walk.filters)
                self._session.notes.append("index: being built in the background")
            except OSError as error:
                self._session.notes.append(f"index: the indexer did not start: {describe(error)}")

    def _can_index(self) -> bool:
        home = self._store.home
        descriptor = os.open(self._walk.real, os.O_PATH)
        try:
            trusted = freshness.trusts_contents(freshness.file_system(descriptor), home.extra_trusted)
        finally:
            os.close(descriptor)
        nearest = home.directory
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest) or b"."
        return trusted and os.access(nearest, os.W_OK)

    def _unindexable_cost(self) -> int | None:
        """None while an indexer runs or rests."""
        try:
            lock = os.open(
                lock_path(self._store.home, self._walk.real), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            )
        except FileNotFoundError:
            return 0
        try:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            rested, futile = map(int, os.read(lock, 100).split())
        except ValueError:  # the last one was killed
            return 0
        finally:
            os.close(lock)
        since = time.time() - rested
        if -_FUTILE_FOR_SECONDS < since < 0:
            return None
        return futile if 0 <= since < _FUTILE_FOR_SECONDS else 0


def spawn_indexer(root: bytes, pools: bytes, filters: WalkRules) -> int:
    """It starts in `/` with none of our descriptors, so that it keeps no lock taken and no mount busy."""
    import marshal

    if filters.globs or filters.ignore_files:  # these see a path as it is spelled from here
        start = os.getcwdb()
    else:
        start, root = b"/", os.path.realpath(root or b".")
    settings = os.path.abspath(settings_path()) if os.environb.get(b"DEJA_CONFIG") else b""
    job = marshal.dumps((start, root, pools, settings, fields_of(filters, WalkRules))).hex()
    command = [*own_command(), "index", "--in-background", job]
    child = _native.spawn_detached(tuple(map(os.fsencode, command)), _open_descriptors())
    try:
        os.setpriority(os.PRIO_PROCESS, child, max(NICENESS, os.nice(0)))
        with open(f"/proc/{child}/autogroup", "wb", 0) as group:  # or its session competes as an equal
            group.write(b"%d" % NICENESS)
    except OSError:
        pass
    return child


def _open_descriptors() -> tuple[int, ...]:
    """Those above the standard three. Without /proc, all that a shell is likely to have passed on."""
    try:
        return tuple(number for number in map(int, os.listdir("/proc/self/fd")) if number > 2)
    except FileNotFoundError:
        return tuple(range(3, min(os.sysconf("SC_OPEN_MAX"), 1024)))


def adopt_job(text: str) -> tuple[bytes, bytes, WalkRules]:
    """Take on the settings of the search that started this indexer, and enter the directory to walk from.

    Gives that search's root, directory of pools and filters.
    """
    import marshal

    start, root, pools, settings, fields = marshal.loads(bytes.fromhex(text))
    os.chdir(start)
    os.environb[b"DEJA_CONFIG"] = settings
    filters = WalkRules()
    filters.__dict__.update(fields)
    return root, pools, filters
