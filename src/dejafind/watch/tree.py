"""One watched tree: keeps a model on the right directory, paces its background work, and keeps it indexed."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from dejafind import _native
from dejafind.contents.background import WORTH_INDEXING, IndexJob, spawn_indexer
from dejafind.context import Context
from dejafind.dialects.walk_rules import RG_RULES
from dejafind.model.directories import EventsLost
from dejafind.model.open_indexes import OpenIndexes
from dejafind.model.slots import WIDTH, Unanswerable
from dejafind.model.text_store import TextStore
from dejafind.model.tree_model import TreeModel, WatchBudget
from dejafind.query.record import Record
from dejafind.query.stamps import FILE_COST, cost_of
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system import file_systems
from dejafind.system.mounts import Mounts
from dejafind.watch import catch_up
from dejafind.watch.status import TreeStatus

# The file systems whose events report every change. On others a change may come from another machine.
_TRUSTED = ("ext4", "xfs", "btrfs", "overlay")

# All in seconds. Background work waits for a pause in events and searches, and so leaves them the processors.
# Without a pause, it runs half of the time.
_QUIET_AFTER_EVENTS, _QUIET_AFTER_A_SEARCH = 0.05, 0.01
_LONGEST_TURN = 0.25
_BEFORE_RESTARTING = 0.25
# To make a model after a shortage, or to vouch for refused files. The latter waits longer if it is costly.
_BEFORE_RETRYING = 1.0
_BETWEEN_LOOKS_AT_THE_POOL, _MOST_LOOKS = 1.0, 60  # while an indexer may be running
_QUIET_BEFORE_INDEXING = 3.0
_LONGEST_BEFORE_INDEXING = 120.0
_INDEXER_PAUSE_FACTOR = 20  # between runs, the indexer pauses this many times as long as it ran

# Between two searches, each file's opens are examined about this often. Otherwise a long build would keep us
# busy for nobody, and two servers of one tree would examine each other's opens for ever.
_PASSES_OVER_OPENS = 3
_MOST_WEIGHED = WORTH_INDEXING // FILE_COST  # a tree with more files is large, whatever their sizes
_BYTES_AN_ENTRY = 200  # in a model and its views. A model may take half of the memory budget.
_TOLERATED_GARBAGE = 100_000  # slots or watch numbers that are used up, beyond twice those in use

NEVER = float("inf")


class Shared(Record):
    """What all trees have in common."""

    watches: WatchBudget
    text: TextStore
    indexes: OpenIndexes
    mounts: Mounts
    ctx: Context  # the server's own
    retire: Callable[[TreeModel], None]  # has a model closed in the background
    obstacle: str = ""  # why no tree can have a model


def why_not_modelled(root: bytes) -> str:
    """Why events cannot be trusted for a directory; empty if they can."""
    try:
        descriptor = os.open(root, os.O_PATH | os.O_DIRECTORY)
    except OSError as error:
        return error.strerror or str(error)
    try:
        if (kind := file_systems.kind_of(descriptor)) not in _TRUSTED:
            return f"events on {kind} do not tell of every change"
        if _native.plain_mount_of(descriptor) is None:
            return "it is encrypted, or Linux is older than 5.8"
    finally:
        os.close(descriptor)
    return "" if os.path.realpath(root) == root else "its path now leads through a link"  # noqa: TID251


class WatchedTree:
    """Searches call `model_for_search` and `note_search`. The rest runs on the background thread."""

    def __init__(self, root: bytes, cache: CacheDirectory, shared: Shared) -> None:
        self.root = root
        self.cache = cache  # of the latest search
        self._shared = shared
        self.model: TreeModel | None = None
        self.why_unmodelled = ""
        self.restarts = 0
        self.last_searched = time.monotonic()
        self.cost = float("inf")  # of reading all its needed files, when they were last counted
        self._weighed_at: object = None  # the counts of changes and watches, at that time
        self.keeps_text = False  # it has had a search of contents
        self.prepare: Callable[[TreeModel], None] = lambda _: None  # makes the views that a new model needs

        self.indexing_context: Context | None = None  # set if it is watched by hand
        self.indexer = 0  # its process, while one runs
        self._unindexed_since = self._index_at = NEVER
        self._indexer_began = self._indexer_paused_until = 0.0

        self._identity: object = None
        self._nearby_mounts: tuple[int, dict[bytes, bytes]] = -1, {}
        self._start_at = NEVER
        self._start_failed_at = NEVER  # for want of descriptors, inotify instances or memory
        self._work: Iterator[None] | None = None
        self._work_at = self._waiting_since = self._look_at = NEVER
        self._turn_ends = self._retry_at = 0.0
        self._wants_retry = False
        self._opens_to_examine = self._looks_left = 0
        self._seen = (0, 0, 0)  # the model's changes to names and to files, and its opens

    @property
    def is_by_hand(self) -> bool:
        """Whether it stays until it is stopped."""
        return self.indexing_context is not None

    def _current_identity(self) -> object:
        """What must stay the same for the watches to be on the right directories."""
        if self._nearby_mounts[0] != (changes := self._shared.mounts.changes()):
            self._nearby_mounts = changes, self._shared.mounts.around(self.root)
        try:
            status = os.stat(self.root)
        except OSError:
            return None
        return status.st_dev, status.st_ino, self._nearby_mounts[1]

    def start(self) -> None:
        """Make a model, or else say why not in `why_unmodelled`."""
        self._start_at = self._start_failed_at = NEVER
        self._identity = self._current_identity()
        self.why_unmodelled = self._shared.obstacle or why_not_modelled(self.root)
        if self.why_unmodelled:
            return
        try:
            descriptor = os.open(self.root, os.O_PATH | os.O_DIRECTORY)
            try:
                mount, kind = _native.plain_mount_of(descriptor), file_systems.kind_of(descriptor)
            finally:
                os.close(descriptor)
            model = TreeModel(self.root, mount or 0, self._shared.watches, is_overlay=kind == "overlay")
        except OSError as error:
            self.why_unmodelled, self._start_failed_at = error.strerror or str(error), time.monotonic()
            return
        self._seen, self._work = (0, 0, 0), None
        self.model = model
        self.prepare(model)
        self.work_soon(0)

    def restart(self) -> None:
        """Give up the model, and make another soon."""
        if self._start_at == NEVER:
            self._give_up("it is about to be scanned again")
            self.restarts += 1
            self._start_at = time.monotonic() + _BEFORE_RESTARTING

    def _give_up(self, why: str) -> None:
        model, self.model, self.why_unmodelled = self.model, None, why
        if model:
            model.is_lost = True
            self._shared.retire(model)

    def close(self) -> None:
        """Give up the model for good, and end the indexer."""
        self._give_up("it is no longer watched")
        if self.indexer:
            with suppress(ProcessLookupError):
                os.kill(self.indexer, signal.SIGTERM)

    @property
    def is_due_to_start(self) -> bool:
        """Whether the pause after `restart` is over."""
        return time.monotonic() >= self._start_at

    def check_identity(self) -> None:
        """Raise EventsLost if the root is another directory now, or a mount has come or gone."""
        if self._identity != self._current_identity():
            raise EventsLost

    @property
    def has_gone(self) -> bool:
        """Whether its directory could not be found, when that was last tried."""
        return self._identity is None

    def model_for_search(self) -> TreeModel:
        """Raises EventsLost if it needs a restart, and Unanswerable if it has no model."""
        self.last_searched, model = time.monotonic(), self.model
        self.check_identity()
        if model is None:
            if self.last_searched > self._start_failed_at + _BEFORE_RETRYING:
                raise EventsLost
            raise Unanswerable(self.why_unmodelled)
        return model

    def note_search(self, *, left_work: bool, met_doubts: bool) -> bool:
        """Renew the allowances of the background work. Tells whether that has newly become due."""
        model, was_due = self.model, self._work_at != NEVER
        is_starved = self._opens_to_examine <= 0
        self._opens_to_examine = _PASSES_OVER_OPENS * model.files.counts.slots if model else 0
        self._looks_left = _MOST_LOOKS
        is_retry_due = met_doubts and self.last_searched >= self._retry_at
        self._wants_retry |= is_retry_due
        totals = self._totals(model) if model else self._seen
        if left_work or is_retry_due or is_starved or totals != self._seen:
            self._note_totals(totals)
            self.work_soon(_QUIET_AFTER_A_SEARCH)
        return not was_due and self._work_at != NEVER

    def work_soon(self, seconds: float) -> None:
        """Have a pass of background work begin after so long without further cause."""
        now = time.monotonic()
        self._work_at, self._waiting_since = now + seconds, min(self._waiting_since, now)

    @staticmethod
    def _totals(model: TreeModel) -> tuple[int, int, int]:
        counts = model.files.counts
        return model.directories.version, counts.changes + counts.overflows, counts.opens

    def drain(self) -> None:
        """Apply the queued events, unless a search has the model and so will do that."""
        if (model := self.model) and model.lock.acquire(0):
            try:
                model.drain()
            finally:
                model.lock.release()
            totals = self._totals(model)
            if totals[:2] != self._seen[:2] or (totals != self._seen and self._opens_to_examine > 0):
                self.work_soon(_QUIET_AFTER_EVENTS)
            self._note_totals(totals)

    def _note_totals(self, totals: tuple[int, int, int]) -> None:
        if totals[:2] != self._seen[:2]:
            self.index_soon()
        self._seen = totals

    @property
    def is_settled(self) -> bool:
        """Whether no listing, examining or loading is pending."""
        return self._start_at == NEVER and not (self.model and (self._work or self._work_at != NEVER))

    @property
    def next_work(self) -> float:
        """When `work` is next due, on the monotonic clock."""
        return min(
            self._start_at, self._look_at, self._next_step(), NEVER if self.indexer else self._index_at
        )

    def _next_step(self) -> float:
        model = self.model
        if not model or not (self._work or self._work_at != NEVER):
            return NEVER
        if self._work and time.monotonic() < self._turn_ends:
            return 0
        quiet = max(model.last_used + _QUIET_AFTER_A_SEARCH, 0 if self._work_at == NEVER else self._work_at)
        return min(quiet, self._waiting_since + _LONGEST_TURN)

    def work(self) -> None:
        """Do a little of what is due. Raises EventsLost."""
        now = time.monotonic()
        if now >= self._index_at and not self.indexer:
            self._start_indexer()
        if now >= self._look_at:
            self._look_at = NEVER
            self.work_soon(0)
        if not (model := self.model) or now < self._next_step() or model.lock.waiting:
            return
        if now >= self._waiting_since + _LONGEST_TURN:
            self._turn_ends = now + _LONGEST_TURN
        self._waiting_since = max(now, self._turn_ends)
        if not self._work:
            self._work, self._work_at = self._pass(model), NEVER
        before = self._totals(model)
        if next(self._work, NEVER) == NEVER:
            self._work, self._turn_ends = None, 0
            self._waiting_since = NEVER if self._work_at == NEVER else now
        # The step's own opens are no reason for another pass, but any change is.
        with model.lock:
            model.drain()
        if (totals := self._totals(model))[:2] != before[:2]:
            self.work_soon(_QUIET_AFTER_EVENTS)
        self._note_totals(totals)

    def _pass(self, model: TreeModel) -> Iterator[None]:
        shared = self._shared
        self.check_identity()
        for _ in catch_up.update_views(model, shared.ctx):
            if self._is_too_large(model):
                return
            yield
        began, retries, self._wants_retry = time.thread_time(), self._wants_retry, False
        yield from catch_up.examine_changed(model, retries_refused=retries)
        if retries:
            self._retry_at = time.monotonic() + _BEFORE_RETRYING * max(1, 100 * (time.thread_time() - began))
        yield from catch_up.confirm_ignore_files(model, shared.ctx)
        if self.keeps_text:
            self._prepare_index(model)
            yield
            if self._weighed_at != (totals := (*self._totals(model)[:2], model.files.counts.watches)):
                self._weighed_at = totals
                self._weigh(model)
            yield from catch_up.load_text(model, shared.text, wanted_only=True)
            yield from catch_up.load_text(model, shared.text, wanted_only=False)
        if self._opens_to_examine > 0:
            yield from self._examine_opened(model)
        shared.text.give_back_excess()

    def _examine_opened(self, model: TreeModel) -> Iterator[None]:
        """A presumption is always checked. The other files wait while a program is still opening more."""
        for presumed in (True, False):
            for count in catch_up.examine_opened(model, presumed=presumed):
                self._opens_to_examine -= count
                yield
                if not presumed and self._work_at != NEVER:
                    return

    def _weigh(self, model: TreeModel) -> None:
        self._shared.text.compact(model)
        with model.lock:
            needed = model.table.flagged(all=_native.ENTRY_NEEDED, most=_MOST_WEIGHED)
            is_all = len(needed) < _MOST_WEIGHED * WIDTH
            self.cost = cost_of(model.table.column(needed, _native.STAMP_COLUMN)) if is_all else float("inf")

    def _is_too_large(self, model: TreeModel) -> bool:
        with model.lock:
            counts = model.table.counts()
        in_use = counts.slots - counts.gone
        if max(counts.gone, counts.last_watch - counts.watches) > 2 * in_use + _TOLERATED_GARBAGE:
            raise EventsLost
        if is_too_large := in_use * _BYTES_AN_ENTRY > self._shared.text.budget // 2:
            self._give_up("it has too many names for the server's memory")
        return is_too_large

    def _prepare_index(self, model: TreeModel) -> None:
        """Open the index and look the files up in it. Look again later if an indexer may be at work."""
        indexes = self._shared.indexes
        store = indexes.open_store(self.cache, self.cache.tree_serving(self.root))
        index = indexes.content_index(store)
        index.prepare()
        with model.lock:
            needed = model.table.flagged(all=_native.ENTRY_NEEDED)
            numbers = _native.gather(model.files.numbers(index.kernel.number), needed, WIDTH)
            unknown = _native.compress(needed, index.lacks(numbers), WIDTH)
            unindexed_cost = cost_of(model.table.column(unknown, _native.STAMP_COLUMN))
        if unindexed_cost >= WORTH_INDEXING and self._looks_left > 0:
            self._looks_left -= 1
            self._look_at = time.monotonic() + _BETWEEN_LOOKS_AT_THE_POOL

    def index_soon(self) -> None:
        """If it is watched by hand, have it indexed once changes have paused, or have gone on for too long.

        Any other tree is indexed as it would be without a server: by a search that reads a lot.
        """
        if self.is_by_hand:
            now = time.monotonic()
            self._unindexed_since = min(self._unindexed_since, now)
            due = min(now + _QUIET_BEFORE_INDEXING, self._unindexed_since + _LONGEST_BEFORE_INDEXING)
            self._index_at = max(due, self._indexer_paused_until)

    def _start_indexer(self) -> None:
        assert self.indexing_context
        self._unindexed_since, self._indexer_began = NEVER, time.monotonic()
        with suppress(OSError):  # searches read what is not indexed
            job = IndexJob(root=self.root, rules=RG_RULES)
            self.indexer = spawn_indexer(job, self.cache.directory, self.indexing_context)
        self._index_at = NEVER

    def indexer_ended(self) -> None:
        """Note that its process has been reaped, and start the pause before the next."""
        now = time.monotonic()
        pause = min(_INDEXER_PAUSE_FACTOR * (now - self._indexer_began), _LONGEST_BEFORE_INDEXING)
        self.indexer, self._indexer_paused_until = 0, now + pause
        self._index_at = max(self._index_at, self._indexer_paused_until)

    def status(self) -> TreeStatus:
        """For `deja watch status`. It may be called on any thread."""
        status: TreeStatus = {
            "root": self.root,
            "by_hand": self.is_by_hand,
            "settled": self.is_settled,
            "untracked": self.why_unmodelled,
            "indexing": bool(self.indexer) or self._index_at != NEVER,
            "restarts": self.restarts,
            "directories": 0,
            "files": 0,
            "unsure": 0,
            "blind": [],
            "short_of_watches": False,
            "text": 0,
        }
        if not (model := self.model):
            return status
        with model.lock:
            directories = model.directories
            doubtful = model.table.flagged(all=_native.ENTRY_NEEDED | _native.ENTRY_CHANGED)
            refused = [*directories.foreign, *directories.unwatched][:100]
            status["blind"] = [directories.paths[slot] for slot in refused]
            status["directories"], status["files"] = directories.watched, model.table.counts().watches
            status["unsure"], status["text"] = len(doubtful) // WIDTH, self._shared.text.held_by(model)
            status["short_of_watches"] = self.is_short_of_watches
        return status

    @property
    def is_short_of_watches(self) -> bool:
        """Whether something in it is checked by stamp because no watch was left."""
        if not (model := self.model):
            return False
        with model.lock:
            refused = model.table.flagged(all=_native.ENTRY_NEEDED | _native.ENTRY_REFUSED, most=1)
            return bool(
                model.directories.unwatched or (refused and self._shared.watches.left_for_files() <= 0)
            )
