# The bits of an inotify mask; see inotify(7).
IN_MODIFY: int
IN_ATTRIB: int
IN_CLOSE_WRITE: int
IN_OPEN: int
IN_MOVED_FROM: int
IN_MOVED_TO: int
IN_CREATE: int
IN_DELETE: int
IN_DELETE_SELF: int
IN_MOVE_SELF: int
IN_UNMOUNT: int
IN_Q_OVERFLOW: int
IN_IGNORED: int
IN_ISDIR: int
IN_ONLYDIR: int
IN_DONT_FOLLOW: int
IN_EXCL_UNLINK: int

def inotify_open() -> int:
    """A new inotify descriptor, which does not block."""

def inotify_add(descriptor: int, path: bytes, mask: int, /) -> int:
    """Watch a path, and give the number of the watch."""

def inotify_remove(descriptor: int, watch: int, /) -> None:
    """Remove a watch, unless it has gone already."""

def inotify_queued(descriptor: int, /) -> int:
    """How many bytes of events are queued."""

def inotify_read(descriptor: int, most: int, /) -> tuple[int, list[tuple[int, int, bytes]]]:
    """Read some events, at most `most` bytes. Gives their size, and the watch, mask and name of each."""

def is_encrypted(path: bytes, /) -> bool:
    """Whether fscrypt encrypts a path. False if it cannot be statted."""

def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends."""

def trim_heap() -> None:
    """Give the C library's free memory back to the kernel, where the library can."""
