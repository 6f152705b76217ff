"""One tree's model, which all searches of that tree share."""

import errno
import os
import threading
import time

from dejafind import _native
from dejafind.context import Context
from dejafind.model import verdicts, view
from dejafind.model.directories import Directories, EventsLost
from dejafind.model.files import Files
from dejafind.model.slots import WIDTH, Unanswerable, each, packed
from dejafind.model.verdicts import Verdicts
from dejafind.model.view import Snapshot, View
from dejafind.system.inotify import Inotify
from dejafind.tree.scopes import markers_of
from dejafind.tree.walk import WalkSpec

_MOST_VIEWS = 24  # each takes up to 30 bytes an entry
_KEPT_FOR_DIRECTORIES = 0.05  # of the watches

# How much a search may list and judge, in the units of View.update. Past that, the ordinary walk is quicker.
_WORK_FOR_ANY_SEARCH = 400
_ENTRIES_FOR_A_UNIT_OF_WORK = 16


class WatchBudget:
    """The inotify watches that all models together may hold."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.models: list[TreeModel] = []

    @property
    def taken(self) -> int:
        """How many they hold."""
        return sum([model.directories.watches + model.files.counts.watches for model in self.models[:]])

    def has_one_for_a_directory(self) -> bool:
        """Whether any is left."""
        return self.taken < self.most

    def left_for_files(self) -> int:
        """Some are kept back, since one directory without a watch costs more than one file."""
        return int(self.most * (1 - _KEPT_FOR_DIRECTORIES)) - self.taken


class ModelLock:
    """Lets one thread use a model, and tells the background work when a search is waiting for its turn."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.waiting: list[None] = []  # an item for each thread, since a list's operations are atomic

    def acquire(self, seconds: float = -1) -> bool:
        """False if the lock could not be had in that time."""
        if self._lock.acquire(blocking=False):
            return True
        self.waiting.append(None)
        try:
            return self._lock.acquire(timeout=seconds)
        finally:
            self.waiting.pop()

    def release(self, *_: object) -> None:
        """End the turn."""
        self._lock.release()

    __enter__, __exit__ = acquire, release


class TreeModel:
    """Every use of its parts needs `lock`. Making it may raise OSError."""

    def __init__(self, root: bytes, mount: int, budget: WatchBudget, *, is_overlay: bool) -> None:
        self.root = root
        self.mount = mount
        self.is_overlay = is_overlay
        self.lock = ModelLock()
        self.is_lost = False  # it must not be used again
        self.last_used = 0.0  # by a search, on the monotonic clock
        self.views: dict[object, View] = {}  # the most recently used last
        self._verdicts: dict[object, Verdicts] = {}
        self._budget = budget
        # Files have a queue of their own, so that a flood of opens cannot lose the changes to names.
        self.file_events = Inotify()
        try:
            self.table = _native.Table(
                os.path.join(root, b""), mount, self.file_events.descriptor, is_overlay
            )
            self.files = Files(self.table, root, budget.left_for_files)
            spare = budget.has_one_for_a_directory
            self.directories = Directories(
                self.table, root, mount, spare, self._note_listing, is_overlay=is_overlay
            )
        except BaseException:
            self.file_events.close()
            raise
        budget.models.append(self)
        self.directories.watch_ancestors()

    def close(self) -> None:
        """Remove all its watches, which takes a while for a large tree. Snapshots can still be spelled."""
        with self.lock:
            self.is_lost = True
            self.views.clear()
            self._verdicts.clear()
            self.files.forget_numbers()
            del self.directories.on_listed  # a cycle, which would keep the table until a collection
        self.file_events.close()
        self.directories.inotify.close()
        self._budget.models.remove(self)

    def _note_listing(self, directory: int, has_gone: bool) -> None:
        for some in self._verdicts.values():
            some.note_listing(directory, has_gone)

    def drain(self) -> None:
        """Apply every event up to now. Raises EventsLost."""
        if self.is_lost:
            raise EventsLost
        try:
            self.directories.drain()
            self.files.drain()
        except BaseException:  # some events may have been read and not applied
            self.is_lost = True
            raise

    def view_for(self, spec: WalkSpec, ctx: Context) -> View:
        """The view with the walk's root and rules, which may need an update."""
        rules = spec.rules
        base = self.root if rules.ignore_parent or not markers_of(rules) else spec.real
        known = self._verdicts.get(key := verdicts.key_of(rules, base))
        if not (known and known.is_unchanged_above(ctx)):
            known = Verdicts(self.table, self.files, rules, base, ctx)
        found = self.views.pop(view_key := view.key_of(spec, ctx), None)
        if found and found.verdicts is known and found.has_same_rules(ctx):
            self.views[view_key] = found
            return found
        found = View(self.table, self.directories, known, self.root, spec, ctx)
        self._verdicts[key] = known
        current = [item for item in self.views.items() if item[1].verdicts in self._verdicts.values()]
        self.views = dict([*current, (view_key, found)][-_MOST_VIEWS:])
        used = [one.verdicts for one in self.views.values()]
        self._verdicts = {key: one for key, one in self._verdicts.items() if one in used}
        return found

    def snapshot_for(self, spec: WalkSpec, ctx: Context) -> tuple[View, Snapshot]:
        """The entries that the walk would meet now. Raises Unanswerable or EventsLost."""
        self.last_used = time.monotonic()
        self.drain()
        checked = self.directories.check_refused()
        if ctx.stats.walk:
            ctx.stats.walk.statted += checked
        found = self.view_for(spec, ctx)
        found.verdicts.check(found.inside, ctx)
        work_left = _WORK_FOR_ANY_SEARCH + self.files.counts.slots // _ENTRIES_FOR_A_UNIT_OF_WORK
        for work in found.update(ctx):
            if (work_left := work_left - work) < 0:
                raise Unanswerable("the server is still listing this tree")
        assert found.snapshot
        if found.verdicts.is_faulty(found.inside):
            raise Unanswerable("an ignore file has a bad line")
        if self.directories.foreign and not self.directories.foreign.isdisjoint(
            each(found.snapshot.selected.refused)
        ):
            raise Unanswerable("the search enters a mount, an encrypted directory or a very long path")
        return found, found.snapshot

    def settle(self, snapshot: Snapshot, files: bytes) -> int:
        """Make the stamps of a snapshot's files current, and tell how many needed a stat."""
        doubts_then, doubtful = snapshot.doubts
        doubts = self.files.counts.doubts
        snapshot.doubts = doubts, self.files.settle(doubtful if doubts == doubts_then else files)
        return len(snapshot.doubts[1]) // WIDTH

    def errors_in(self, snapshot: Snapshot, shown: bytes) -> list[OSError]:
        """What a walk would report of the directories that it may not list."""
        if not (denied := self.directories.denied):
            return []
        slots = packed([slot for slot in each(snapshot.selected.refused) if slot in denied])
        paths = self.table.spell(slots, snapshot.root, shown or b"./").split(b"\0")[:-1]
        return [OSError(errno.EACCES, os.strerror(errno.EACCES), os.fsdecode(path)) for path in paths]
