"""The writer's dealings with names: the lock, and new files that get a name only once they are whole."""

import errno
import fcntl
import os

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
            status = os.lstat(path)
        except FileNotFoundError:
            return False
        return (status.st_dev, status.st_ino) == self.identity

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


def lock_pool(path: str, wait: bool) -> tuple[Descriptor, Descriptor]:
    """The lock on the file now at `path`, and a second descriptor to write it by.

    They are two because a mapping keeps its descriptor's lock alive, and children inherit mappings.
    """
    while True:
        lock = Descriptor(open_own_file(path, os.O_RDWR))
        try:
            try:
                fcntl.flock(lock.number, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise PoolBusy(f"{path}: another writer has the pool") from None
            file = Descriptor(open_own_file(path, os.O_RDWR))
        except BaseException:
            lock.close()
            raise
        if file.identity == lock.identity:
            return lock, file
        # It was rewritten while we waited.
        file.close()
        lock.close()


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
