"""One watched tree: keeps a tracker on it, paces that tracker's work, and keeps the index current."""

import os
import time
from collections.abc import Callable

from dejafind.query.changes import ChangeSet, Position
from dejafind.system import file_systems
from dejafind.system.mounts import Mounts
from dejafind.watch.status import TreeStatus
from dejafind.watch.tracker import EventsLost, TooLarge, Tracker

# The file systems whose events report every change. On others a change may come from another machine, or a
# mapping may outlive its file's last event (overlayfs).
_TRUSTED = ("ext4", "xfs", "btrfs")

# All in seconds. Events are taken in batches, since waking for each would cost more than handling it.
_BETWEEN_DRAINS = 0.005
_BEFORE_EXAMINING = 0.1
_LONGEST_BEFORE_EXAMINING = 3.0
_BEFORE_RESTARTING = 0.25
_QUIET_BEFORE_INDEXING = 3.0
_LONGEST_BEFORE_INDEXING = 120.0
_INDEXER_PAUSE_FACTOR = 20  # between runs, the indexer pauses this many times as long as it ran
_BURST = 20  # so many files in one drain suggest that a program is going through the tree

# After this many steps without a search or a change, stop examining files. Otherwise two watchers of one tree
# would examine each other's opens for ever. It is enough for a few passes over the largest tree.
_MOST_IDLE_STEPS = 10_000

NEVER = float("inf")


class WatchedTree:
    """It never waits. Its owner calls `work` at `next_work`, and when `descriptor` is readable."""

    def __init__(
        self,
        root: bytes,
        pools: bytes,
        mounts: Mounts,
        budget: int,
        taken: Callable[[], int],
        spawn_indexer: Callable[[], int],
    ) -> None:
        """`pools` is the directory of the pools. `budget` and `taken` are for the Tracker."""
        self.root = root
        self.pools = pools
        self.tracker: Tracker | None = None
        self.indexer = 0  # its process, while one runs
        self.restarts = 0
        self._mounts = mounts
        self._budget = budget
        self._taken = taken
        self._spawn_indexer = spawn_indexer
        self._why_untracked = ""
        self._identity: object = None
        self._mount_changes = -1
        self._nearby_mounts: dict[bytes, bytes] = {}
        self._steps_left = _MOST_IDLE_STEPS
        self._start_at, self._listen_at, self._step_at = 0.0, NEVER, NEVER
        self._behind_since = self._unindexed_since = self._index_at = NEVER
        self._indexer_began = self._indexer_paused_until = 0.0

    @property
    def is_settled(self) -> bool:
        """Whether no scanning or examining is pending."""
        return not self.tracker.backlog if self.tracker else self._start_at == NEVER

    @property
    def descriptor(self) -> int | None:
        """What to wait on for events, if they are wanted now."""
        return self.tracker.inotify.descriptor if self.tracker and self._listen_at == NEVER else None

    @property
    def next_work(self) -> float:
        """When `work` is next due, on the monotonic clock."""
        return min(self._start_at, self._listen_at, self._step_at, NEVER if self.indexer else self._index_at)

    def changes(self, since: Position | None) -> ChangeSet | None:
        """All that happened from a position up to this call. None if that is not known."""
        self._steps_left = _MOST_IDLE_STEPS
        change_set = None
        try:
            self._check_identity()
            change_set = self.tracker.changes(since) if self.tracker else None
        except EventsLost:
            self._restart()
        self._schedule()
        return change_set

    def _check_identity(self) -> None:
        if self._identity != self._current_identity():
            raise EventsLost

    def _current_identity(self) -> object:
        """What must stay the same for the watches to be on the right directories."""
        if self._mount_changes != (changes := self._mounts.changes()):
            self._mount_changes, self._nearby_mounts = changes, self._mounts.around(self.root)
            if self.tracker:  # a search may have seen a mount that has gone again
                self.tracker.journal.start_new_epoch()
        try:
            status = os.stat(self.root)
        except OSError:
            return None
        return status.st_dev, status.st_ino, self._nearby_mounts

    def work(self, *, has_events: bool) -> None:
        """Do what is due, which takes a millisecond or two."""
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
                self._check_identity()
                has_scanned = self.tracker.step()
                if self._mount_changes != self._mounts.changes():  # the step may have watched another mount
                    raise EventsLost
                if has_scanned and self._nearby_mounts != self._mounts.around(self.root):
                    raise EventsLost
        except EventsLost:
            self._restart()
        except TooLarge:
            self._give_up("it has far more files than half of fs.inotify.max_user_watches")
        self._schedule()
        if now >= self._index_at and not self.indexer:
            self._start_indexer()

    def _drain(self, tracker: Tracker, now: float) -> None:
        """Handle the events. After a burst, put off examining, to leave the processors to its cause."""
        before = tracker.backlog
        tracker.drain()
        self._listen_at = now + _BETWEEN_DRAINS
        if tracker.backlog - before > _BURST and now < self._behind_since + _LONGEST_BEFORE_EXAMINING:
            self._step_at = now + _BEFORE_EXAMINING

    def _schedule(self) -> None:
        tracker, now = self.tracker, time.monotonic()
        if tracker and tracker.last_change:
            self._steps_left, tracker.last_change = _MOST_IDLE_STEPS, None
            self.index_soon(now)
        if not (tracker and tracker.backlog and self._steps_left > 0):
            self._step_at = self._behind_since = NEVER
        elif self._behind_since == NEVER:
            self._step_at, self._behind_since = min(self._step_at, now + _BEFORE_EXAMINING), now

    def _start(self) -> None:
        self._nearby_mounts = self._mounts.around(self.root)
        self._start_at, self._identity = NEVER, self._current_identity()
        try:
            descriptor = os.open(self.root, os.O_PATH | os.O_DIRECTORY)
            try:
                kind = file_systems.kind_of(descriptor)
            finally:
                os.close(descriptor)
            if kind not in _TRUSTED:
                self._give_up(f"events on {kind} do not tell of every change")
            elif os.path.realpath(self.root) != self.root:  # noqa: TID251 (it is absolute)
                self._give_up("its path now leads through a link")
            else:
                mounts = self._nearby_mounts.values()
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
        """Remove all its watches."""
        if self.tracker:
            self.tracker.inotify.close()
            self.tracker = None

    def index_soon(self, now: float) -> None:
        """Schedule the indexer for when changes have paused, or have gone on for too long."""
        self._unindexed_since = min(self._unindexed_since, now)
        due = min(now + _QUIET_BEFORE_INDEXING, self._unindexed_since + _LONGEST_BEFORE_INDEXING)
        self._index_at = max(due, self._indexer_paused_until)

    def _start_indexer(self) -> None:
        self._unindexed_since = self._index_at = NEVER
        self._indexer_began = time.monotonic()
        try:
            self.indexer = self._spawn_indexer()
        except OSError:  # searches read what is not indexed
            pass

    def indexer_ended(self) -> None:
        """Note that its process has been reaped, and start the pause before the next."""
        now = time.monotonic()
        self.indexer = 0
        self._indexer_paused_until = now + min(
            _INDEXER_PAUSE_FACTOR * (now - self._indexer_began), _LONGEST_BEFORE_INDEXING
        )
        self._index_at = max(self._index_at, self._indexer_paused_until)

    def status(self) -> TreeStatus:
        """For `deja watch status`."""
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
            "blind": tracker.unwatched_paths[:100] if tracker else [],
            "short_of_watches": bool(tracker and tracker.short_of_watches),
        }
