"""The system calls of the watcher that Python lacks."""

import ctypes
import fcntl
import os
import signal
import struct
import termios
from collections.abc import Iterator
from contextlib import contextmanager

from dejafind import _native

MODIFY, ATTRIB, CLOSE_WRITE, OPEN = 0x2, 0x4, 0x8, 0x20
MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF = 0x40, 0x80, 0x100, 0x200, 0x400, 0x800
UNMOUNT, OVERFLOW, IGNORED, IS_DIRECTORY = 0x2000, 0x4000, 0x8000, 0x4000_0000
ONLY_DIRECTORY, DONT_FOLLOW, NOT_ONCE_UNLINKED = 0x100_0000, 0x200_0000, 0x400_0000

_EVENT = struct.Struct("iI4xI")
_SET_PARENT_DEATH_SIGNAL = 1
_ENCRYPTED = 0x800  # among the attributes of statx

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Inotify:
    def __init__(self) -> None:
        self.descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def add(self, path: bytes, mask: int) -> int:
        return _checked(_libc.inotify_add_watch(self.descriptor, path, mask))

    def remove(self, watch: int) -> None:
        _libc.inotify_rm_watch(self.descriptor, watch)  # fails only if it has gone already

    def queued(self) -> Iterator[tuple[int, int, bytes]]:
        """The watch, mask and name of each event queued by now: a storm of later ones cannot hold us."""
        (size,) = struct.unpack("i", fcntl.ioctl(self.descriptor, termios.FIONREAD, bytes(4)))
        while size > 0:
            data, at = os.read(self.descriptor, size), 0
            size -= len(data)
            while at < len(data):
                watch, mask, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield watch, mask, data[at - length : at].rstrip(b"\0")

    def close(self) -> None:
        os.close(self.descriptor)


def watch_limit() -> int:
    """How many watches this user may have, in all programs together."""
    limits = []
    for path in ("/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"):
        try:
            with open(path, "rb") as file:
                limits.append(int(file.read()))
        except OSError:
            pass
    return min(limits, default=8192)


@contextmanager
def open_directory(path: bytes) -> Iterator[int]:
    """Open a directory by its absolute path. Listing it keeps its access time, where we may ask for that."""
    descriptor = _native.open_below(-1, path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOATIME)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def job_control_deferred() -> Iterator[None]:
    """Hold back Ctrl-Z and its like. A process that stopped with a lease would block that file's writers."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def has_no_writer(descriptor: int) -> bool:
    """A read lease is refused while anyone has the file open or mapped for writing. Close it at once."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:  # or it is not ours, and there is no telling
        return False
    return True


def is_encrypted(path: bytes) -> bool:
    """By fscrypt."""
    status = ctypes.create_string_buffer(256)
    failed = _libc.statx(-1, path, 0, 0, status)
    return not failed and bool(struct.unpack_from("8xQ", status)[0] & _ENCRYPTED)


def die_with(parent: int) -> None:
    _checked(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL)))
    if os.getppid() != parent:
        os._exit(1)


def give_back_memory() -> None:
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
