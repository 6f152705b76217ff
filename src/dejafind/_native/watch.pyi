# The bits of an inotify mask; see inotify(7).
IN_ATTRIB: int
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
IN_MODIFY: int
IN_CLOSE_WRITE: int
IN_DONT_FOLLOW: int

def inotify_open() -> int:
    """A new inotify descriptor, which does not block."""

def inotify_add(descriptor: int, path: bytes, mask: int, /) -> int:
    """Watch a path, and give the number of the watch."""

def inotify_remove(descriptor: int, watch: int, /) -> None:
    """Remove a watch, unless it has gone already."""

def directory_events(descriptor: int, names_files: bool, /) -> list[tuple[int, int, bytes]]:
    """The watch, mask and name of each event queued by now on watches of directories.

    Unless `names_files`, only a subdirectory has its name given, a run of events about one directory's files
    counts as one, and changes to those files' attributes are left out.
    """

def plain_mount_of(descriptor: int, /) -> int | None:
    """The id of an open file's mount; None if fscrypt encrypts the file, or Linux is older than 5.8."""

def trim_heap() -> None:
    """Give the C library's free memory back to the kernel, where the library can."""
