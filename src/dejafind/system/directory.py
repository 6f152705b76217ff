"""The directory that a caller's relative paths start from.

A process has one current directory for all its threads. So a search never changes or reads it, and goes
through one of these instead.
"""

import os
import stat

from dejafind._native import MAYBE_LINKED, survey_paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

AT_CWD = -100  # in place of a directory's descriptor: the process's current directory
_KIND_SHIFT = 12  # from the type in a mode to a d_type
_FILE_KINDS = bytes([stat.S_IFREG >> _KIND_SHIFT, stat.S_IFREG >> _KIND_SHIFT | MAYBE_LINKED])


def within(path: bytes, directory: bytes) -> bool:
    """Whether a path is the directory or lies under it. Both are resolved."""
    return (path + b"/").startswith(os.path.join(directory, b""))


def inside(tree: bytes, real: bytes) -> bytes:
    """The relative path from a tree to a directory in it: empty, or ending in a slash."""
    return os.path.join(real, b"")[len(os.path.join(tree, b"")) :]


class Survey:
    """What some operands were when they were statted, all in one call."""

    def __init__(self, directory: int, operands: "Sequence[object]") -> None:
        """An operand that is no path counts as a missing file, and so does an empty one."""
        self.operands = operands
        self.paths = b"\0".join([one if isinstance(one, bytes) else b"" for one in operands])
        # A byte for each, as `_native.survey_paths` tells, and the total size of the regular files.
        self.kinds, self.size = survey_paths(directory, self.paths + b"\0" if operands else b"")
        if len(self.kinds) != len(operands):
            raise ValueError("a path cannot hold a NUL byte")
        self.are_all_files = not self.kinds.strip(_FILE_KINDS)

    def is_directory(self, place: int) -> bool:
        """Whether the operand at that place is one."""
        return self.kinds[place] & ~MAYBE_LINKED == stat.S_IFDIR >> _KIND_SHIFT


class Directory:
    """An open directory; by default, whichever is the process's current one."""

    surveyed: Survey | None = None  # the latest; each search drops it as it ends

    def __init__(self, descriptor: int = AT_CWD, path: bytes | None = None) -> None:
        """It takes the descriptor over, and closes it once nothing refers to this object.

        A thread that is still reading for a search that has ended can then never meet a reused number.
        """
        self.descriptor = descriptor
        self._path = path

    def __del__(self, close: "object" = os.close) -> None:
        if self.descriptor >= 0:
            close(self.descriptor)  # type: ignore[operator]  # bound early, since `os` may be gone at exit

    def enter(self, path: bytes) -> "Directory":
        """Another directory, as `cd` would reach it from this one."""
        try:
            entered = Directory(self.open(os.path.join(path, b"."), os.O_PATH | os.O_DIRECTORY))
        except OSError as error:
            error.filename = path
            raise
        if path.startswith(b"/") or not self.is_deleted():  # `..` leads even out of a removed directory
            entered._path = self.resolve(path)
        return entered

    def path(self) -> bytes:
        """Its absolute path, without links. Raises FileNotFoundError if it has been removed."""
        if self.descriptor == AT_CWD:
            return os.getcwdb()
        if self._path is None:
            self._path = os.readlink(b"/proc/self/fd/%d" % self.descriptor)
        if self._path.endswith(b" (deleted)") and not os.path.lexists(self._path):
            import errno

            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._path

    def is_deleted(self) -> bool:
        """Whether it has been removed."""
        try:
            self.path()
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def for_child(self) -> bytes | None:
        """The `cwd` for a subprocess that is to start here."""
        if self.descriptor == AT_CWD:
            return None
        link = b"/proc/self/fd/%d" % self.descriptor
        return link if os.path.exists(link) else self.path()

    def absolute(self, path: bytes) -> bytes:
        """As os.path.abspath."""
        return os.path.normpath(path if path.startswith(b"/") else os.path.join(self.path(), path))

    def resolve(self, path: bytes, *, strict: bool = False) -> bytes:
        """As os.path.realpath."""
        if self.descriptor == AT_CWD or path.startswith(b"/"):
            return os.path.realpath(path or b".", strict=strict)
        if path in (b"", b".", b"./"):
            return self.path()
        return os.path.realpath(os.path.join(self.path(), path), strict=strict)

    def open(self, path: bytes | str, flags: int = os.O_RDONLY) -> int:
        """As os.open. It also serves as the `opener` of the built-in open."""
        return os.open(path, flags, dir_fd=self.descriptor)

    def read(self, path: bytes | str, most: int = -1) -> bytes:
        """A file's bytes, up to `most` of them."""
        with open(path, "rb", opener=self.open) as file:
            return file.read(most)

    def stat(self, path: bytes | str, *, follow: bool = True) -> os.stat_result:
        """As os.stat."""
        return os.stat(path, dir_fd=self.descriptor, follow_symlinks=follow)

    def exists(self, path: bytes | str, *, follow: bool = True) -> bool:
        """As os.path.exists, or without `follow` as os.path.lexists."""
        try:
            return (
                os.access(path, os.F_OK, dir_fd=self.descriptor)
                if follow
                else bool(self._type_of(path, False))
            )
        except ValueError:
            return False

    def survey(self, operands: "Sequence[object]") -> Survey:
        """The latest is kept, since several stages of a search ask about its operands, which may be many."""
        known = self.surveyed
        if not (known and (known.operands is operands or known.operands == operands)):
            known = self.surveyed = Survey(self.descriptor, operands)
        return known

    def is_directory(self, path: bytes | str) -> bool:
        """As os.path.isdir."""
        return self._type_of(path) == stat.S_IFDIR

    def is_file(self, path: bytes | str) -> bool:
        """As os.path.isfile."""
        return self._type_of(path) == stat.S_IFREG

    def _type_of(self, path: bytes | str, follow: bool = True) -> int | None:
        try:
            return stat.S_IFMT(os.stat(path, dir_fd=self.descriptor, follow_symlinks=follow).st_mode)
        except (OSError, ValueError):
            return None
