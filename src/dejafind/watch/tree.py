"""One watched tree: keeps a tracker on it, paces that tracker's work, and keeps the index current."""

import os
import time
from collections.abc import Callable

from dejafind.contents import background
from dejafind.engine.watcher_link import News, Position
from dejafind.query import WalkRules
from dejafind.system.mounts import Mounts
from dejafind.tree import freshness
from dejafind.watch.tracker import Lost, TooLarge, Tracker

# Elsewhere a change may come from another machine, or a mapping outlive its file's last event (overlayfs).
_TRUSTED = ("ext4", "xfs", "btrfs")

# All in seconds. Events are taken in batches, since waking for each would cost more than handling it.
_BETWEEN_DRAINS = 0.005
_BEFORE_EXAMINING = 0.1
_LONGEST_BEFORE_EXAMINING = 3.0
_BEFORE_RESTARTING = 0.25
_QUIET_BEFORE_INDEXING = 3.0
_LONGEST_BEFORE_INDEXING = 120.0
_INDEXER_RESTS = 20  # times as long as it ran
_STORM = 20  # files in one drain

# Two watchers of one tree would examine each other's opens for ever. So this many steps, which is a few times
# round the largest tree, must be followed by a search or a change.
_STEPS_UNASKED = 10_000

NEVER = float("inf")


class Tree:
    def __init__(
        self, root: bytes, pools: bytes, mounts: Mounts, budget: int, taken: Callable[[], int]
    ) -> None:
        self.root = root
        self.pools = pools
        self.tracker: Tracker | None = None
        self.indexer = 0  # its process, while one runs
        self.restarts = 0
        self._mounts = mounts
        self._budget = budget
        self._taken = taken
        self._why_untracked = ""
        self._place: object = None
        self._mount_changes = -1
        self._around: dict[bytes, bytes] = {}
        self._steps_left = _STEPS_UNASKED
        self._start_at, self._listen_at, self._step_at = 0.0, NEVER, NEVER
        self._behind_since = self._unindexed_since = self._index_at = NEVER
        self._indexer_began = self._indexer_rested = 0.0

    @property
    def is_settled(self) -> bool:
        return not self.tracker.backlog if self.tracker else self._start_at == NEVER

    @property
    def descriptor(self) -> int | None:
        """What to wait on for events, if they are wanted now."""
        return self.tracker.inotify.descriptor if self.tracker and self._listen_at == NEVER else None

    @property
    def next_work(self) -> float:
        return min(self._start_at, self._listen_at, self._step_at, NEVER if self.indexer else self._index_at)

    def news(self, since: Position | None) -> News:
        self._steps_left = _STEPS_UNASKED
        news = None
        try:
            self._check_place()
            news = self.tracker.news(since) if self.tracker else None
        except Lost:
            self._restart()
        self._plan()
        return news

    def _check_place(self) -> None:
        if self._place != self._look():
            raise Lost

    def _look(self) -> object:
        """What must stay the same for the watches to be on the right directories."""
        if self._mount_changes != (changes := self._mounts.changes()):
            self._mount_changes, self._around = changes, self._mounts.around(self.root)
            if self.tracker:  # a search may have seen a mount that has gone again
                self.tracker.journal.begin_anew()
        try:
            status = os.stat(self.root)
        except OSError:
            return None
        return status.st_dev, status.st_ino, self._around

    def work(self, *, has_events: bool) -> None:
        now = time.monotonic()
        try:
            if now >= self._start_at:
                self._start()
            if now >= self._listen_at:
                self._listen_at = NEVER
            if self.tracker and has_events:
                self._drain(self.tracker, now)
            if self.tracker and now >= self._step_at:
                self._steps_left -= 1
                self._check_place()
                has_scanned = self.tracker.step()
                if self._mount_changes != self._mounts.changes():  # there is no telling what it watched
                    raise Lost
                if has_scanned and self._around != self._mounts.around(self.root):
                    raise Lost
        except Lost:
            self._restart()
        except TooLarge:
            self._give_up("it has far more files than half of fs.inotify.max_user_watches")
        self._plan()
        if now >= self._index_at and not self.indexer:
            self._start_indexer()

    def _drain(self, tracker: Tracker, now: float) -> None:
        """A program that is opening file after file needs the processors more than we do."""
        before = tracker.backlog
        tracker.drain()
        self._listen_at = now + _BETWEEN_DRAINS
        if tracker.backlog - before > _STORM and now < self._behind_since + _LONGEST_BEFORE_EXAMINING:
            self._step_at = now + _BEFORE_EXAMINING

    def _plan(self) -> None:
        tracker, now = self.tracker, time.monotonic()
        if tracker and tracker.last_change:
            self._steps_left, tracker.last_change = _STEPS_UNASKED, None
            self.index_soon(now)
        if not (tracker and tracker.backlog and self._steps_left > 0):
            self._step_at = self._behind_since = NEVER
        elif self._behind_since == NEVER:
            self._step_at, self._behind_since = min(self._step_at, now + _BEFORE_EXAMINING), now

    def _start(self) -> None:
        self._around = self._mounts.around(self.root)
        self._start_at, self._place = NEVER, self._look()
        try:
            descriptor = os.open(self.root, os.O_PATH | os.O_DIRECTORY)
            try:
                kind = freshness.file_system(descriptor)
            finally:
                os.close(descriptor)
            if kind not in _TRUSTED:
                self._give_up(f"events on {kind} do not tell of every change")
            elif os.path.realpath(self.root) != self.root:
                self._give_up("its path now leads through a link")
            else:
                mounts = self._around.values()
                self.tracker = Tracker(self.root, mounts, self.pools, self._budget, self._taken)
                self._step_at = 0.0
        except OSError as error:
            self._give_up(error.strerror or str(error))

    def _restart(self) -> None:
        if self._start_at == NEVER:
            self._give_up("it is about to be scanned again")
            self.restarts += 1
            self._start_at = time.monotonic() + _BEFORE_RESTARTING
            self.index_soon(time.monotonic())

    def _give_up(self, why: str) -> None:
        self._why_untracked = why
        self.close()

    def close(self) -> None:
        if self.tracker:
            self.tracker.inotify.close()
            self.tracker = None

    def index_soon(self, now: float) -> None:
        self._unindexed_since = min(self._unindexed_since, now)
        due = min(now + _QUIET_BEFORE_INDEXING, self._unindexed_since + _LONGEST_BEFORE_INDEXING)
        self._index_at = max(due, self._indexer_rested)

    def _start_indexer(self) -> None:
        self._unindexed_since = self._index_at = NEVER
        self._indexer_began = time.monotonic()
        filters = WalkRules()
        filters.dialect = "rg"
        try:
            self.indexer = background.spawn_indexer(self.root, self.pools, filters)
        except OSError:  # searches read what is not indexed
            pass

    def indexer_ended(self) -> None:
        now = time.monotonic()
        self.indexer = 0
        self._indexer_rested = now + min(
            _INDEXER_RESTS * (now - self._indexer_began), _LONGEST_BEFORE_INDEXING
        )
        self._index_at = max(self._index_at, self._indexer_rested)

    def status(self) -> dict[str, object]:
        tracker = self.tracker
        return {
            "root": self.root,
            "settled": self.is_settled,
            "untracked": "" if tracker else self._why_untracked or "it is about to be scanned",
            "indexing": bool(self.indexer) or self._index_at != NEVER,
            "restarts": self.restarts,
            "directories": len(tracker.directories) if tracker else 0,
            "files": len(tracker.files) if tracker else 0,
            "unsure": len(tracker.journal.needs_stat) if tracker else 0,
            "blind": tracker.blind[:100] if tracker else [],
            "short_of_watches": bool(tracker and tracker.short_of_watches),
        }
