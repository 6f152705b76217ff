"""Keeps a table's directories true to the disk. A directory is watched and listed once a search enters it.

An event only marks a directory as changed. It is listed again when a search, or the work that prepares for
one, next enters it, so a run of changes costs one listing.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from dejafind import _native
from dejafind._native import ENTRY_CHANGED, ENTRY_REFUSED, ROOT_SLOT
from dejafind.model.slots import Unanswerable, each, packed
from dejafind.query.stamps import CTIME, field_of
from dejafind.system.directory import AT_CWD
from dejafind.system.inotify import Inotify
from dejafind.tree import freshness

_NAMES = _native.IN_CREATE | _native.IN_DELETE | _native.IN_MOVED_FROM | _native.IN_MOVED_TO
_ITSELF = _native.IN_MOVE_SELF | _native.IN_DELETE_SELF
_FOR_A_DIRECTORY = _NAMES | _ITSELF | _native.IN_ATTRIB | _native.IN_ONLYDIR
# An overlay may give a file that was copied up a new inode at any time, once its name has left the kernel's
# cache. The file's own watch then falls silent, so there its directory reports writes too.
_WRITES = _native.IN_MODIFY | _native.IN_CLOSE_WRITE
_FOR_AN_ANCESTOR = _native.IN_MOVE_SELF | _native.IN_ONLYDIR | _native.IN_DONT_FOLLOW
_TO_LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_NOATIME
_SUBVOLUME_INODE = 256  # the number of the top directory of every Btrfs subvolume

# A live search fails on a path over PATH_MAX. With this limit on a directory's path and on the spelling of a
# search's root, no path that the model gives can be one.
LONGEST_PATH = 1900


class EventsLost(Exception):
    """Events were missed, or the root is another directory now. The model is of no further use."""


class Directories:
    """The directories of one table, and their watches."""

    def __init__(
        self,
        table: _native.Table,
        root: bytes,
        mount: int,
        has_watch_to_spare: Callable[[], bool],
        on_listed: Callable[[int, bool], None],
        *,
        is_overlay: bool,
    ) -> None:
        """`on_listed` is told of each directory whose children were set anew, and whether it has gone."""
        self._table = table
        self._root = os.path.join(root, b"")
        self._mount = mount
        self._is_overlay = is_overlay
        self._has_watch_to_spare = has_watch_to_spare
        self.on_listed = on_listed
        self.inotify = Inotify()
        self.version = 0  # goes up whenever one is marked as changed
        self.paths = {ROOT_SLOT: b""}  # of those that were entered: from the root, with a final slash
        self._slots = {b"": ROOT_SLOT}  # the reverse
        self._watches: dict[int, int] = {}  # by slot
        self._watched: dict[int, int] = {}  # the reverse
        self._ancestors: dict[int, bytes] = {}  # by watch, the name in it that leads to the root

        # Those that are refused, by the reason.
        self.unwatched: dict[int, bool] = {}  # checked by stamp; False while that is too young to trust
        self.denied: set[int] = set()  # we may not list them
        self.foreign: set[int] = set()  # left to the ordinary walk: mount points, encrypted, or too deep
        # Not refused: we may list them, but could not stat their entries when we last did.
        self.unsearchable: set[int] = set()

    @property
    def watches(self) -> int:
        """How many it holds."""
        return len(self._watches) + len(self._ancestors)

    @property
    def watched(self) -> int:
        """How many of the tree's directories have a watch."""
        return len(self._watches)

    def watch_ancestors(self) -> None:
        """Watch each directory above the root for a move, and for the deletion of a subvolume that holds it.

        The root is statted for each search, but that would miss a swap that is undone in between. A deleted
        subvolume is reported only to its parent, and its space is not freed while it has watches.
        """
        path = self._root[:-1] or b"/"
        while path != b"/" and self._has_watch_to_spare():
            child, (path, name) = path, os.path.split(path)
            with suppress(OSError):
                deletions = _native.IN_DELETE if os.lstat(child).st_ino == _SUBVOLUME_INODE else 0
                descriptor = os.open(path, os.O_PATH)
                try:
                    is_encrypted = _native.plain_mount_of(descriptor) is None
                finally:
                    os.close(descriptor)
                if not is_encrypted:
                    self._ancestors[self.inotify.add(path, _FOR_AN_ANCESTOR | deletions)] = name

    def drain(self) -> None:
        """Apply the queued events. Raises EventsLost."""
        changed_files: dict[int, set[bytes]] = {}  # their names, by directory
        for watch, mask, name in self.inotify.directory_events(names_files=self._is_overlay):
            slot = self._watched.get(watch)
            if mask & (_native.IN_Q_OVERFLOW | _native.IN_UNMOUNT):
                raise EventsLost
            if slot is None:
                if watch in self._ancestors and (not mask & _NAMES or name == self._ancestors[watch]):
                    raise EventsLost
            elif name and not mask & _native.IN_ISDIR:
                changed_files.setdefault(slot, set()).add(name)
                if mask & _NAMES:
                    self._mark_changed(slot)
            elif mask & _NAMES:
                self._mark_changed(slot)
                # Whatever has a subdirectory's name now may be another directory.
                if name and (child := self._slots.get(self.paths[slot] + name + b"/")):
                    self._empty(child)
            elif mask & (_native.IN_ATTRIB | _WRITES):
                if not name and not self._is_accessible(slot):
                    self._empty(slot)
            elif slot == ROOT_SLOT:
                raise EventsLost
            else:
                self._empty(slot)
        for slot, names in changed_files.items():
            self._table.note_changes(self._table.children(slot, tuple(names)))

    def check_refused(self) -> int:
        """Mark those that may have changed without an event, and tell how many were looked at."""
        for slot in [slot for slot in self.denied if self._is_accessible(slot, os.R_OK)]:
            self._mark_changed(slot)
        if self.unwatched:
            changed = each(self._table.restamp(packed(self.unwatched), 1))
            for slot in [*changed, *[slot for slot, is_settled in self.unwatched.items() if not is_settled]]:
                self._mark_changed(slot)
        return len(self.denied) + len(self.unwatched)

    def _is_accessible(self, slot: int, rights: int = os.R_OK | os.X_OK) -> bool:
        return os.access(self._root + self.paths[slot][:-1], rights, effective_ids=True)

    def _mark_changed(self, slot: int) -> None:
        self._table.mark(packed([slot]), ENTRY_CHANGED)
        self.version += 1

    def _empty(self, slot: int) -> None:
        """Forget all that a directory holds, and its watch."""
        self._mark_changed(slot)
        self._unwatch(slot)
        self._set_children(slot, -1)

    def _unwatch(self, slot: int) -> None:
        if (watch := self._watches.pop(slot, None)) is not None:
            del self._watched[watch]
            self.inotify.remove(watch)
        self.unwatched.pop(slot, None)
        self.denied.discard(slot)
        self.foreign.discard(slot)
        self.unsearchable.discard(slot)

    def _set_children(self, slot: int, descriptor: int) -> None:
        removed = list(each(self._table.relist(slot, descriptor)))
        self.on_listed(slot, False)
        for gone in removed:
            if (path := self.paths.pop(gone, None)) is not None:
                del self._slots[path]
                self._unwatch(gone)
                removed += each(self._table.relist(gone, -1))
                self.on_listed(gone, True)

    def relist(self, slot: int, parent: int) -> None:
        """Watch a directory, then list it. In that order, a name that appears in between is never missed."""
        if slot not in self.paths:
            self.paths[slot] = self._table.spell(packed([slot]), ROOT_SLOT, b"", b"/")
            self._slots[self.paths[slot]] = slot
        path = (self._root + self.paths[slot])[:-1] or b"/"
        if len(path) > LONGEST_PATH:
            return self._refuse(slot, self.foreign)
        try:
            descriptor = _native.open_below(AT_CWD, path, _TO_LIST)
        except OSError as error:
            if error.errno != errno.EACCES:
                raise Unanswerable(f"{os.fsdecode(path)}: {error.strerror}") from None
            return self._refuse(slot, self.denied)
        try:
            # An encrypted directory's names change without an event, and a watch would pin its key.
            if _native.plain_mount_of(descriptor) != self._mount:
                return self._refuse(slot, self.foreign)
            self.denied.discard(slot)
            is_watched = slot in self._watches or self._watch(slot, parent, descriptor)
            if not os.access(b".", os.X_OK, dir_fd=descriptor, effective_ids=True):
                self.unsearchable.add(slot)
            if not is_watched:
                self._take_stamp(slot, descriptor)
            self._set_children(slot, descriptor)
            self._table.mark(
                packed([slot]), 0 if is_watched else ENTRY_REFUSED, ENTRY_CHANGED | ENTRY_REFUSED
            )
        finally:
            os.close(descriptor)

    def _watch(self, slot: int, parent: int, descriptor: int) -> bool:
        """Nothing under an unwatched directory is watched, since no event would tell that it had moved."""
        if slot in self.unwatched or parent in self.unwatched or not self._has_watch_to_spare():
            return False
        try:
            watch = self.inotify.add(descriptor, _FOR_A_DIRECTORY | _WRITES * self._is_overlay)
        except OSError:
            return False
        if watch in self._watched or watch in self._ancestors:
            raise Unanswerable("a directory has just moved")
        self._watches[slot], self._watched[watch] = watch, slot
        return True

    def _take_stamp(self, slot: int, descriptor: int) -> None:
        settled = freshness.settled_before()
        self._table.restamp(packed([slot]), 1)
        stamp = self._table.column(packed([slot]), _native.STAMP_COLUMN)
        self.unwatched[slot] = field_of(stamp, CTIME) < settled and stamp == _native.stamp_at(descriptor, b"")

    def _refuse(self, slot: int, reason: set[int]) -> None:
        self._unwatch(slot)
        self._set_children(slot, -1)
        self._table.mark(packed([slot]), ENTRY_REFUSED, ENTRY_CHANGED)
        reason.add(slot)
