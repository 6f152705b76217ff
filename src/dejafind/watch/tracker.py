"""Follows one tree with inotify, and tells which of its files need no stat.

A file is clean, and needs no stat, only while any change to it must bring an event. A store through a mapping
brings none, and inotify does not tell whether an open is for writing. So every file needs a stat at first,
and again after any event, even an open. Only `_examine` marks a file clean, on proof that it has one link, a
watch of its own that would report a second, and no writer.

Opens are reported by the file's own watch. Its directory's watch would miss one made through /proc/self/fd,
under a name that the file never had there or has lost.

Paths are relative to the root, and those of directories end in a slash.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from itertools import islice

from dejafind import _native
from dejafind.query.changes import ChangeSet, Position
from dejafind.system import leases
from dejafind.system.directory import AT_CWD, inside, within
from dejafind.system.inotify import Inotify
from dejafind.watch.journal import Journal

_NAMES = _native.IN_CREATE | _native.IN_DELETE | _native.IN_MOVED_FROM | _native.IN_MOVED_TO
_CONTENTS = _native.IN_MODIFY | _native.IN_ATTRIB | _native.IN_CLOSE_WRITE
_ITSELF = _native.IN_MOVE_SELF | _native.IN_DELETE_SELF
_DIRECTORY_ONLY = _native.IN_ONLYDIR | _native.IN_DONT_FOLLOW
_FOR_A_DIRECTORY = _NAMES | _CONTENTS | _ITSELF | _native.IN_EXCL_UNLINK | _DIRECTORY_ONLY
_FOR_A_FILE = _CONTENTS | _ITSELF | _native.IN_OPEN

_TO_LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOATIME
_TO_EXAMINE = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY
# Each step takes a millisecond or two, which is how long a search may have to wait.
_NAMES_A_STEP, _FILES_A_STEP = 1000, 100
_KEPT_FOR_DIRECTORIES = 0.05  # of the watches
_SUBVOLUME_INODE = 256  # the number of the top directory of every Btrfs subvolume


class EventsLost(Exception):
    """Events were missed, or the root is another directory now. Start a new tracker."""


class TooLarge(Exception):
    """Too little of the tree could be watched to pay for the rest."""


class Tracker:
    """The watches on one tree. After EventsLost or TooLarge it is of no further use."""

    def __init__(
        self, root: bytes, mounts: Collection[bytes], pools: bytes, budget: int, taken: Callable[[], int]
    ) -> None:
        """All trackers together have `budget` watches, and `taken` tells how many they hold."""
        self._root = os.path.join(root, b"")
        self._budget = budget
        self._taken = taken
        self._pools = inside(root, pools) if within(pools, root) else None
        self._mounts = [inside(root, point)[:-1] for point in mounts if point != root and within(point, root)]
        self.inotify = Inotify()
        self.journal = Journal()
        self.last_change: float | None = None  # the caller resets it, once it has scheduled indexing
        self.short_of_watches = False
        self.directories: dict[int, bytes] = {}  # by watch
        self.files: dict[int, bytes] = {}  # likewise
        self._ancestors: dict[int, bytes] = {}  # each with the name in it that leads to the root
        self._subvolumes: set[bytes] = set()
        self._unwatchable: set[bytes] = set()  # directories that could not be watched or listed
        self._unscanned: dict[bytes, None] = {b"": None}  # an ordered set
        self._waiting: dict[bytes, bool] = {}  # files to examine: True if changed, False if only opened
        self._files_without_watch: set[bytes] = set()  # examined, but no watch could be added
        self._watch_ancestors(root)

    @property
    def watches(self) -> int:
        """How many it holds."""
        return len(self.directories) + len(self.files) + len(self._ancestors)

    @property
    def unwatched_paths(self) -> list[bytes]:
        """The prefixes of the paths where a change might bring no event."""
        return [*self._unwatchable, *self._mounts, *self._unscanned]

    @property
    def backlog(self) -> int:
        """How many directories and files wait for `step`."""
        return len(self._unscanned) + len(self._waiting)

    def changes(self, since: Position | None) -> ChangeSet | None:
        """All that happened from a position up to this call."""
        self.drain()
        return self.journal.changes(since, self.unwatched_paths)

    def drain(self, opened_by_us: Collection[bytes] = ()) -> None:
        """Handle the queued events, but pass over the opens of files in `opened_by_us`."""
        gone, changed = set(), set()
        for watch, mask, name in self.inotify.queued():
            directory = self.directories.get(watch)
            if mask & _NAMES and directory is not None:
                changed.add(directory)
            if mask & (_native.IN_Q_OVERFLOW | _native.IN_UNMOUNT):
                raise EventsLost
            if directory is None:
                if watch in self.files:
                    self._on_file_event(watch, mask, opened_by_us)
                elif watch in self._ancestors and name in (b"", self._ancestors[watch]):
                    raise EventsLost
            elif not name:
                self._on_directory_event(watch, mask)
            elif mask & _native.IN_ISDIR:
                self._on_subdirectory_event(path := directory + name + b"/", mask)
                # A deleted subvolume keeps its watches, and its space is not freed until they are removed.
                if mask & _native.IN_MOVED_FROM or (mask & _native.IN_DELETE and path in self._subvolumes):
                    gone.add(path)
            else:
                self.journal.names_version += bool(mask & _NAMES)
                self._mark_changed(directory + name)
                self._note_change(directory)
        if gone:
            self._subvolumes -= gone
            self._unwatch(gone)
        # An empty directory can be encrypted without an event, so check whenever a name is added to one.
        for path in changed:
            self._unwatch_if_encrypted(path)

    def _unwatch_if_encrypted(self, directory: bytes) -> bool:
        """Stop watching a directory if it is encrypted, and tell whether it is.

        Its names change without an event, and a watch there would keep its key from being removed.
        """
        if is_encrypted := _native.is_encrypted(self._root + directory):
            self._unwatch({directory})
            self._unwatchable.add(directory)
        return is_encrypted

    def _mark_changed(self, path: bytes) -> None:
        """Have readers stat a file that may have changed, until it has been examined."""
        self.journal.mark_needs_stat(path)
        self._waiting[path] = True

    def _note_change(self, directory: bytes) -> None:
        """Note that the index is behind. Changes to the pools do not count, or indexing would never end."""
        if self._pools is None or not directory.startswith(self._pools):
            self.last_change = time.monotonic()

    def _on_file_event(self, watch: int, mask: int, opened_by_us: Collection[bytes]) -> None:
        """Have readers stat the file. After a change, remove its watch too: it may have left the tree."""
        path = self.files[watch]
        if not mask & _native.IN_OPEN:
            self.inotify.remove(watch)
            del self.files[watch]
            self._mark_changed(path)
        elif path not in opened_by_us:
            self.journal.mark_needs_stat(path)
            self._waiting.setdefault(path, False)

    def _on_directory_event(self, watch: int, mask: int) -> None:
        """Only the root needs handling here: the watch on any other's parent reports the same event."""
        if self.directories[watch]:
            if mask & _native.IN_IGNORED:
                del self.directories[watch]
        elif mask & _CONTENTS:
            self._on_subdirectory_event(b"", mask)
        else:
            raise EventsLost

    def _on_subdirectory_event(self, path: bytes, mask: int) -> None:
        self.journal.names_version += 1
        self._note_change(path)
        self._unwatchable.discard(path)
        if mask & _native.IN_DELETE:
            self._unscanned.pop(path, None)
        else:  # it is new, or has a new mode; or it moved away, perhaps in exchange for another
            self._unscanned[path] = None

    def _unwatch(self, moved: set[bytes]) -> None:
        """Remove all watches under these directories. One that moved within the tree is scanned again."""

        def has_moved(path: bytes) -> bool:
            while path and path not in moved:
                path = path[: path.rfind(b"/", 0, -1) + 1]
            return path in moved

        directories = {path for path in self.directories.values() if has_moved(path)}
        for watches in (self.directories, self.files):
            for watch in [w for w, path in watches.items() if path[: path.rfind(b"/") + 1] in directories]:
                self.inotify.remove(watch)
                del watches[watch]
        self._unwatchable = {path for path in self._unwatchable if not has_moved(path)}
        for path in [path for path in self.journal.needs_stat if path[: path.rfind(b"/") + 1] in directories]:
            self._mark_changed(path)

    def step(self) -> bool:
        """Do a little of the backlog, and tell whether any directory was scanned."""
        self.drain()
        names = 0
        while self._unscanned and names < _NAMES_A_STEP:
            names += 10 + self._scan(self._unscanned.popitem()[0])
        if len(self.journal.needs_stat) + len(self.files) > 2 * self._budget:
            raise TooLarge
        if not names:
            with leases.job_control_deferred():
                self._examine()
        return bool(names)

    def _watch_ancestors(self, root: bytes) -> None:
        """Watch each directory above the root for a move, and for the deletion of a subvolume that holds it.

        The root is statted for each search, but that would miss a swap that is undone in between. A deleted
        subvolume is reported only to its parent.
        """
        while root != b"/" and self._taken() + self.watches < self._budget:
            child, (root, name) = root, os.path.split(root)
            try:
                deletions = _native.IN_DELETE if os.lstat(child).st_ino == _SUBVOLUME_INODE else 0
                if not _native.is_encrypted(root):
                    watch = self.inotify.add(root, _native.IN_MOVE_SELF | deletions | _DIRECTORY_ONLY)
                    self._ancestors[watch] = name
            except OSError:
                pass

    def _watch(
        self, watches: dict[int, bytes], path: bytes, target: bytes | int, mask: int, share: float
    ) -> None:
        """Watch `target`, and enter it under `path`. Raises OSError once `share` of the budget is taken."""
        try:
            if self._taken() >= share * self._budget:
                raise OSError(errno.ENOSPC, "half of the user's watches are taken")
            watch = self.inotify.add(target, mask)
        except OSError as error:
            self.short_of_watches |= error.errno == errno.ENOSPC
            raise
        if watches.setdefault(watch, path) != path:
            raise OSError(errno.EEXIST, "it is watched under another name")

    def _scan(self, directory: bytes) -> int:
        """Watch a directory, then list it, and count its names.

        In that order, a name that appears in between is seen twice and never missed.
        """
        self.journal.names_version += 1
        self._unwatchable.discard(directory)
        if directory[:-1] in self._mounts:
            return 0
        path, count = (self._root + directory)[:-1] or b"/", 0
        try:
            self._watch(self.directories, directory, path, _FOR_A_DIRECTORY, 1)
            if self._unwatch_if_encrypted(directory):
                return 0
            descriptor = _native.open_below(AT_CWD, path, _TO_LIST)
            with ExitStack() as cleanup:
                cleanup.callback(os.close, descriptor)
                if os.fstat(descriptor).st_ino == _SUBVOLUME_INODE:
                    self._subvolumes.add(directory)
                for entry in cleanup.enter_context(os.scandir(descriptor)):
                    count += 1
                    if entry.is_dir(follow_symlinks=False):
                        self._unscanned[directory + os.fsencode(entry.name) + b"/"] = None
                    else:
                        self._mark_changed(directory + os.fsencode(entry.name))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR) or not directory:
                self._unwatchable.add(directory)
        return count

    def _examine(self) -> None:
        """Open a batch of files, discard the events of those opens, then mark clean each with no writer.

        Our own opens cannot be told from others', so the leases must come after the events are discarded.
        """
        batch = dict(islice(reversed(self._waiting.items()), _FILES_A_STEP))
        opened: dict[bytes, int] = {}
        unwatched = tuple(self._unwatchable)  # if one is watched again, its scan queues its files
        try:
            for path, was_changed in batch.items():
                self._waiting.popitem()
                if path.startswith(unwatched):
                    self._forget(path)
                else:
                    self._open(path, opened, was_changed or path in self._files_without_watch)
            self.drain(opened)
            while opened:
                path, descriptor = opened.popitem()
                is_watched = path not in self._waiting and path not in self._files_without_watch
                if is_watched and leases.has_no_writer(descriptor):
                    self.journal.mark_clean(path)
                os.close(descriptor)
        finally:
            for descriptor in opened.values():
                os.close(descriptor)

    def _open(self, path: bytes, opened: dict[bytes, int], needs_watch: bool) -> None:
        try:
            if not stat.S_ISREG(os.lstat(self._root + path).st_mode):  # opening a FIFO would wake its writer
                return self._forget(path)
            opened[path] = descriptor = os.open(self._root + path, _TO_EXAMINE)
            if needs_watch:
                self._files_without_watch.add(path)
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode) and status.st_nlink == 1:
                    self._watch(self.files, path, descriptor, _FOR_A_FILE, 1 - _KEPT_FOR_DIRECTORIES)
                    if os.fstat(descriptor).st_nlink == 1:
                        self._files_without_watch.discard(path)
        except (FileNotFoundError, NotADirectoryError):
            self._forget(path)
        except OSError:
            self._files_without_watch.add(path)

    def _forget(self, path: bytes) -> None:
        """Stop tracking a path that is no regular file, or that lies in an unwatched directory.

        A new file there will bring an event, and readers stat everything in an unwatched directory.
        """
        self._files_without_watch.discard(path)
        self.journal.mark_clean(path)
