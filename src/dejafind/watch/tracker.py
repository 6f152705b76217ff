"""Follows one tree with inotify, and tells which of its files need no stat.

A file is vouched for only while any change to it must bring an event. A store through a mapping brings none,
and inotify does not tell whether an open is for writing. So every file starts out unsure, and any event, even
an open, makes it so again. `_examine` alone ends that, on proof that the file has one link, a watch of its
own that would tell of a second, and no writer.

Opens are heard through the file's own watch. Its directory would miss one made by way of /proc/self/fd, under
a name that the file never had there or has lost.

Paths are relative to the root, and those of directories end in a slash.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Collection
from itertools import islice

from dejafind.engine.session import inside
from dejafind.engine.watcher_link import News, Position
from dejafind.store.cache_directory import within
from dejafind.system import kernel
from dejafind.watch.journal import Journal

_NAMES = kernel.CREATE | kernel.DELETE | kernel.MOVED_FROM | kernel.MOVED_TO
_CONTENTS = kernel.MODIFY | kernel.ATTRIB | kernel.CLOSE_WRITE
_ITSELF = kernel.MOVE_SELF | kernel.DELETE_SELF
_EXACTLY = kernel.ONLY_DIRECTORY | kernel.DONT_FOLLOW
_FOR_A_DIRECTORY = _NAMES | _CONTENTS | _ITSELF | kernel.NOT_ONCE_UNLINKED | _EXACTLY
_FOR_A_FILE = _CONTENTS | _ITSELF | kernel.OPEN

_TO_EXAMINE = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY
# Each step takes a millisecond or two, which is how long a search may have to wait.
_NAMES_A_STEP, _FILES_A_STEP = 1000, 100
_KEPT_FOR_DIRECTORIES = 0.05  # of the watches
_SUBVOLUME_INODE = 256  # the number of the top directory of every Btrfs subvolume


class Lost(Exception):
    """Events were missed, or the root is another directory now. Start a new tracker."""


class TooLarge(Exception):
    """Too little of the tree could be watched to pay for the rest."""


class Tracker:
    def __init__(
        self, root: bytes, mounts: Collection[bytes], pools: bytes, budget: int, taken: Callable[[], int]
    ) -> None:
        """All trackers together have `budget` watches, and `taken` tells how many they hold."""
        self._root = os.path.join(root, b"")
        self._budget = budget
        self._taken = taken
        self._pools = inside(root, pools) if within(pools, root) else None
        self._mounts = [inside(root, point)[:-1] for point in mounts if point != root and within(point, root)]
        self.inotify = kernel.Inotify()
        self.journal = Journal()
        self.last_change: float | None = None  # for whoever keeps the index current to reset
        self.short_of_watches = False
        self.directories: dict[int, bytes] = {}
        self.files: dict[int, bytes] = {}
        self._ancestors: dict[int, bytes] = {}  # each with the name in it that leads to the root
        self._subvolumes: set[bytes] = set()
        self._blind: set[bytes] = set()  # directories that could not be watched or listed
        self._unscanned: dict[bytes, None] = {b"": None}
        self._waiting: dict[bytes, bool] = {}  # to be examined, each with whether it was more than opened
        self._unwatched: set[bytes] = set()  # files that were examined, and got no watch of their own
        self._watch_ancestors(root)

    @property
    def watches(self) -> int:
        return len(self.directories) + len(self.files) + len(self._ancestors)

    @property
    def blind(self) -> list[bytes]:
        return [*self._blind, *self._mounts, *self._unscanned]

    @property
    def backlog(self) -> int:
        return len(self._unscanned) + len(self._waiting)

    def news(self, since: Position | None) -> News:
        self.drain()
        return self.journal.news(since, self.blind)

    def drain(self, opened_by_us: Collection[bytes] = ()) -> None:
        gone, changed = set(), set()
        for watch, mask, name in self.inotify.queued():
            directory = self.directories.get(watch)
            if mask & _NAMES and directory is not None:
                changed.add(directory)
            if mask & (kernel.OVERFLOW | kernel.UNMOUNT):
                raise Lost
            if directory is None:
                if watch in self.files:
                    self._about_a_file(watch, mask, opened_by_us)
                elif watch in self._ancestors and name in (b"", self._ancestors[watch]):
                    raise Lost
            elif not name:
                self._about_a_directory_itself(watch, mask)
            elif mask & kernel.IS_DIRECTORY:
                self._about_a_subdirectory(path := directory + name + b"/", mask)
                # A deleted subvolume keeps its watches, and its space is not freed until they are removed.
                if mask & kernel.MOVED_FROM or (mask & kernel.DELETE and path in self._subvolumes):
                    gone.add(path)
            else:
                self.journal.names += bool(mask & _NAMES)
                self._suspect(directory + name)
                self._note_change(directory)
        if gone:
            self._subvolumes -= gone
            self._unwatch(gone)
        for path in changed:  # an empty directory can be given a key, and its first name is the first we hear
            self._shun_if_encrypted(path)

    def _shun_if_encrypted(self, directory: bytes) -> bool:
        """Its names change without an event, and a watch there would keep its key from being removed."""
        if is_encrypted := kernel.is_encrypted(self._root + directory):
            self._unwatch({directory})
            self._blind.add(directory)
        return is_encrypted

    def _suspect(self, path: bytes) -> None:
        self.journal.doubt(path)
        self._waiting[path] = True

    def _note_change(self, directory: bytes) -> None:
        if self._pools is None or not directory.startswith(self._pools):  # or indexing would never end
            self.last_change = time.monotonic()

    def _about_a_file(self, watch: int, mask: int, opened_by_us: Collection[bytes]) -> None:
        """Doubt the file. After a change, remove its watch too, since the file may have left the tree."""
        path = self.files[watch]
        if not mask & kernel.OPEN:
            self.inotify.remove(watch)
            del self.files[watch]
            self._suspect(path)
        elif path not in opened_by_us:
            self.journal.doubt(path)
            self._waiting.setdefault(path, False)

    def _about_a_directory_itself(self, watch: int, mask: int) -> None:
        """The parent has told of it too, unless this is the root."""
        if self.directories[watch]:
            if mask & kernel.IGNORED:
                del self.directories[watch]
        elif mask & _CONTENTS:
            self._about_a_subdirectory(b"", mask)
        else:
            raise Lost

    def _about_a_subdirectory(self, path: bytes, mask: int) -> None:
        self.journal.names += 1
        self._note_change(path)
        self._blind.discard(path)
        if mask & kernel.DELETE:
            self._unscanned.pop(path, None)
        else:  # it is new, or has a new mode; or it moved away, perhaps in exchange for another
            self._unscanned[path] = None

    def _unwatch(self, moved: set[bytes]) -> None:
        """Wherever in the tree these directories went, they are scanned anew there."""

        def has_moved(path: bytes) -> bool:
            while path and path not in moved:
                path = path[: path.rfind(b"/", 0, -1) + 1]
            return path in moved

        directories = {path for path in self.directories.values() if has_moved(path)}
        for watches in (self.directories, self.files):
            for watch in [w for w, path in watches.items() if path[: path.rfind(b"/") + 1] in directories]:
                self.inotify.remove(watch)
                del watches[watch]
        self._blind = {path for path in self._blind if not has_moved(path)}
        for path in [path for path in self.journal.needs_stat if path[: path.rfind(b"/") + 1] in directories]:
            self._suspect(path)

    def step(self) -> bool:
        """Do a little of the backlog, and tell whether that took in any directory."""
        self.drain()
        names = 0
        while self._unscanned and names < _NAMES_A_STEP:
            names += 10 + self._scan(self._unscanned.popitem()[0])
        if len(self.journal.needs_stat) + len(self.files) > 2 * self._budget:
            raise TooLarge
        if not names:
            with kernel.job_control_deferred():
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
                deletions = kernel.DELETE if os.lstat(child).st_ino == _SUBVOLUME_INODE else 0
                if not kernel.is_encrypted(root):
                    self._ancestors[self.inotify.add(root, kernel.MOVE_SELF | deletions | _EXACTLY)] = name
            except OSError:
                pass

    def _watch(self, watches: dict[int, bytes], path: bytes, by: bytes, mask: int, share: float) -> None:
        try:
            if self._taken() >= share * self._budget:
                raise OSError(errno.ENOSPC, "half of the user's watches are taken")
            watch = self.inotify.add(by, mask)
        except OSError as error:
            self.short_of_watches |= error.errno == errno.ENOSPC
            raise
        if watches.setdefault(watch, path) != path:
            raise OSError(errno.EEXIST, "it is watched under another name")

    def _scan(self, directory: bytes) -> int:
        """Watch first, then list: a name that comes in between is met twice, never missed."""
        self.journal.names += 1
        self._blind.discard(directory)
        if directory[:-1] in self._mounts:
            return 0
        path, count = (self._root + directory)[:-1] or b"/", 0
        try:
            self._watch(self.directories, directory, path, _FOR_A_DIRECTORY, 1)
            if self._shun_if_encrypted(directory):
                return 0
            with kernel.open_directory(path) as descriptor, os.scandir(descriptor) as entries:
                if os.fstat(descriptor).st_ino == _SUBVOLUME_INODE:
                    self._subvolumes.add(directory)
                for entry in entries:
                    count += 1
                    if entry.is_dir(follow_symlinks=False):
                        self._unscanned[directory + os.fsencode(entry.name) + b"/"] = None
                    else:
                        self._suspect(directory + os.fsencode(entry.name))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR) or not directory:
                self._blind.add(directory)
        return count

    def _examine(self) -> None:
        """Open a batch of doubtful files, discard the events of those opens, then settle each with no writer.

        Our own opens cannot be told from others', so the leases must come after the events are discarded.
        """
        batch = dict(islice(reversed(self._waiting.items()), _FILES_A_STEP))
        opened: dict[bytes, int] = {}
        blind = tuple(self._blind)  # a scan suspects every file there before that ends
        try:
            for path, was_changed in batch.items():
                self._waiting.popitem()
                if path.startswith(blind):
                    self._forget(path)
                else:
                    self._open(path, opened, was_changed or path in self._unwatched)
            self.drain(opened)
            while opened:
                path, descriptor = opened.popitem()
                is_watched = path not in self._waiting and path not in self._unwatched
                if is_watched and kernel.has_no_writer(descriptor):
                    self.journal.settle(path)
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
                self._unwatched.add(path)
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode) and status.st_nlink == 1:
                    by = b"/proc/self/fd/%d" % descriptor
                    self._watch(self.files, path, by, _FOR_A_FILE, 1 - _KEPT_FOR_DIRECTORIES)
                    if os.fstat(descriptor).st_nlink == 1:
                        self._unwatched.discard(path)
        except (FileNotFoundError, NotADirectoryError):
            self._forget(path)
        except OSError:
            self._unwatched.add(path)

    def _forget(self, path: bytes) -> None:
        """No file is there, and a new one will bring an event; or its whole directory is in doubt."""
        self._unwatched.discard(path)
        self.journal.settle(path)
