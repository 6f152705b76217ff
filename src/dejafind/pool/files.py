"""The writer's dealings with names: the lock, and new files that get a name only once they are whole."""

import errno
import fcntl
import os

from dejafind import _native
from dejafind.pool.reader import PoolBusy, PoolError, open_own_file

_held: "set[Descriptor]" = set()


class Descriptor:
    """A file descriptor that a forked child does not keep, since with it the child would keep the lock."""

    def __init__(self, number: int) -> None:
        self.number = number
        status = os.fstat(number)
        self.identity = (status.st_dev, status.st_ino)
        _held.add(self)

    def is_at(self, path: str) -> bool:
        try:
            return _native.identify(os.fsencode(path))[0] == self.identity
        except FileNotFoundError:
            return False

    def close(self, *, unlock: bool = True) -> None:
        if self.number < 0:
            return
        number, self.number = self.number, -1
        _held.discard(self)
        try:
            if unlock:  # a child that has not yet run, or was forked from C, still shares the lock
                fcntl.flock(number, fcntl.LOCK_UN)
        finally:
            os.close(number)


def _close_in_child() -> None:
    for descriptor in list(_held):
        descriptor.close(unlock=False)


os.register_at_fork(after_in_child=_close_in_child)


class PoolFile:
    """A pool's file, open for writing. It has a descriptor just for the lock, because a mapping keeps its
    descriptor's lock alive, and children inherit mappings."""

    def __init__(self, path: str) -> None:
        self._path, self._encoded_path = path, os.fsencode(path)
        self._descriptors: list[Descriptor] = []
        for _ in range(2):
            self._descriptors.append(Descriptor(open_own_file(path, os.O_RDWR)))
        self._lock, self.data = self._descriptors

    def lock(self, wait: bool) -> int | None:
        """Take the lock and return the file's size; None if this is no longer the file at the path."""
        if self._lock.number < 0:  # in a forked child
            return None
        try:
            fcntl.flock(self._lock.number, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if self.data.is_at(self._path):
                raise PoolBusy(f"{self._path}: another writer has the pool") from None
            return None
        identity, size = _native.identify(self._encoded_path)
        return size if identity == self._lock.identity == self.data.identity else None

    def unlock(self) -> None:
        fcntl.flock(self._lock.number, fcntl.LOCK_UN)

    def close(self) -> None:
        for descriptor in self._descriptors:
            descriptor.close()

    __del__ = close


def open_directory_of(path: str) -> Descriptor:
    return Descriptor(os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY))


def persist_name(path: str) -> None:
    directory = open_directory_of(path)
    try:
        os.fsync(directory.number)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems cannot sync a directory
            raise
    finally:
        directory.close()


def remove_draft(path: str) -> None:
    """Remove what a writer that was killed in a rewrite may have left."""
    try:
        os.unlink(path + ".new")
    except FileNotFoundError:
        pass


class Draft(Descriptor):
    """A new file meant for `path`. It has no name, so a kill leaves nothing behind; where the file system
    cannot do that, and for an instant before a rename, it is `path.new`, which the next writer removes."""

    def __init__(self, path: str, number: int) -> None:
        super().__init__(number)
        self._path = path
        self._name = path + ".new"

    @classmethod
    def nameless(cls, path: str) -> "Draft | None":
        if not os.path.isdir("/proc/self/fd"):  # the only way to name it without privileges
            return None
        try:
            return cls(path, os.open(os.path.dirname(path), os.O_TMPFILE | os.O_RDWR, 0o600))
        except OSError as error:
            if error.errno in (errno.EOPNOTSUPP, errno.EISDIR):
                return None
            raise

    @classmethod
    def named(cls, path: str) -> "Draft":
        remove_draft(path)
        return cls(path, os.open(path + ".new", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))

    def link(self, name: str) -> None:
        # Python calls linkat, which can follow the link in /proc, only when given a dir_fd; it goes unused.
        os.link(f"/proc/self/fd/{self.number}", name, src_dir_fd=self.number, follow_symlinks=True)

    def replace(self) -> None:
        if not self.is_at(self._name):
            try:
                self.link(self._name)
            except (FileExistsError, FileNotFoundError):
                raise PoolError(f"{self._path}: the pool was removed during the rewrite") from None
        os.rename(self._name, self._path)

    def discard(self) -> None:
        try:
            if self.number >= 0 and self.is_at(self._name):
                os.unlink(self._name)
        finally:
            self.close()
