"""The writer's files: the locked pool, and new files that get the pool's name only once they are complete."""

import os
import sys

from dejafind import _native
from dejafind.pool.reader import PoolBusy, PoolError, open_own_file
from dejafind.system import locks, unnamed_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# There is one set for the process, because a fork copies the descriptors of every thread.
_open_descriptors: "set[ParentOnlyDescriptor]" = set()


class ParentOnlyDescriptor:
    """A file descriptor that is closed in a forked child, so that the child does not keep its lock."""

    def __init__(self, number: int) -> None:
        self.number = number
        status = os.fstat(number)
        self.identity = (status.st_dev, status.st_ino)
        _open_descriptors.add(self)

    def is_at(self, path: str) -> bool:
        """Whether `path` now names this file."""
        try:
            return _native.identify(os.fsencode(path))[0] == self.identity
        except FileNotFoundError:
            return False

    def close(self, *, unlock: bool = True) -> None:
        if self.number < 0:
            return
        number, self.number = self.number, -1
        _open_descriptors.discard(self)
        try:
            # Closing is not enough: a child that has not yet run, or was forked from C, shares the lock.
            if unlock:
                locks.unlock(number)
        finally:
            os.close(number)


def _close_in_child() -> None:
    for descriptor in list(_open_descriptors):
        descriptor.close(unlock=False)


os.register_at_fork(after_in_child=_close_in_child)


class PoolFile:
    """A pool's file, open for writing.

    The lock has a descriptor of its own, because a mapping keeps its descriptor's lock alive, and children
    inherit mappings.
    """

    def __init__(self, path: str) -> None:
        self._path, self._encoded_path = path, os.fsencode(path)
        self._descriptors: list[ParentOnlyDescriptor] = []
        for _ in range(2):
            self._descriptors.append(ParentOnlyDescriptor(open_own_file(path, os.O_RDWR)))
        self._lock, self.data = self._descriptors

    def lock(self, wait: bool) -> int | None:
        """Take the lock and return the file's size; None if this is no longer the file at the path."""
        if self._lock.number < 0:  # in a forked child
            return None
        if wait:
            locks.lock(self._lock.number)
        elif not locks.try_lock(self._lock.number):
            if self.data.is_at(self._path):
                raise PoolBusy(f"{self._path}: another writer has the pool")
            return None
        identity, size = _native.identify(self._encoded_path)
        return size if identity == self._lock.identity == self.data.identity else None

    def unlock(self) -> None:
        locks.unlock(self._lock.number)

    def close(self) -> None:
        for descriptor in self._descriptors:
            descriptor.close()

    def __del__(self, is_finalizing: "Callable[[], bool]" = sys.is_finalizing) -> None:
        if not is_finalizing():  # at exit this module's names may be gone, and the kernel closes the files
            self.close()


def open_directory_of(path: str) -> ParentOnlyDescriptor:
    return ParentOnlyDescriptor(os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY))


def persist_name(path: str) -> None:
    """Make the file's directory entry durable."""
    directory = open_directory_of(path)
    try:
        os.fsync(directory.number)
    except OSError as error:
        import errno

        if error.errno != errno.EINVAL:  # some file systems cannot sync a directory
            raise
    finally:
        directory.close()


def remove_staged_file(path: str) -> None:
    """Remove the file that a writer may have left when it was killed in a rewrite."""
    try:
        os.unlink(path + ".new")
    except FileNotFoundError:
        pass


class StagedFile(ParentOnlyDescriptor):
    """A new file that is to become `path`.

    It has no name, so a kill leaves nothing behind. Where the file system cannot do that, and for an instant
    before the rename, it is named `path.new`, which the next writer removes.
    """

    def __init__(self, path: str, number: int) -> None:
        super().__init__(number)
        self._path = path
        self._name = path + ".new"

    @classmethod
    def unnamed(cls, path: str) -> "StagedFile | None":
        number = unnamed_files.create(os.path.dirname(path))
        return None if number is None else cls(path, number)

    @classmethod
    def named(cls, path: str) -> "StagedFile":
        remove_staged_file(path)
        return cls(path, os.open(path + ".new", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))

    def replace(self) -> None:
        """Put this file in the pool's place, atomically."""
        if not self.is_at(self._name):
            try:
                unnamed_files.link(self.number, self._name)
            except (FileExistsError, FileNotFoundError):
                raise PoolError(f"{self._path}: the pool was removed during the rewrite") from None
        os.rename(self._name, self._path)

    def discard(self) -> None:
        try:
            if self.number >= 0 and self.is_at(self._name):
                os.unlink(self._name)
        finally:
            self.close()
