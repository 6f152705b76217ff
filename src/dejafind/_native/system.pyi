STAMP_SIZE: int
STAMP_FIELDS: tuple[int, int, int, int, int]  # which 64-bit word is the device, inode, size, mtime and ctime

def spawn_detached(command: tuple[bytes, ...], env: tuple[bytes, ...], closed: bytes, /) -> int:
    """Start a program in `/`, in a session of its own, and give its id.

    Its standard descriptors are /dev/null, and the 32-bit ones in `closed` are closed before it runs.
    """

def exit_on_bus_error(line: bytes, /) -> None:
    """From now on, a read of a mapping beyond its file's end writes this line and exits with status 2."""

def find_writers() -> tuple[bytes, bytes, bool]:
    """What /proc shows of all processes, and whether every one could be inspected.

    First comes a line "INODE LINK" for each descriptor that is open for writing, and then "INODE PATH" and
    a NUL for each shared mapping.
    """

def memory_file() -> int:
    """The descriptor of a new file that has no name."""

def read_would_wait(descriptor: int, offset: int, /) -> bool:
    """Whether that byte must come from a device. False if the file system cannot tell."""

def stamp_each(root: int, paths: bytes, /) -> bytes:
    """The stamp of each path, not following a link; zeros where there is none."""

def open_below(directory: int, path: bytes, flags: int, /) -> int:
    """openat, for a path of any length. O_NOATIME is dropped where it is refused."""

def stamp_at(directory: int, path: bytes, /) -> bytes:
    """The stamp of a path, following links; of `directory` itself for an empty one."""

def file_system_of(descriptor: int, /) -> tuple[int, int]:
    """The statfs type, and a mount id that this boot never reuses, or 0 where the kernel has none."""

def birth_time(cwd: int, path: bytes, /) -> tuple[int, int]:
    """When a file was created, in seconds and nanoseconds. Python's stat does not tell."""

def identify(path: bytes, /) -> tuple[tuple[int, int], int]:
    """A file's (device, inode) and its size.

    Unlike lstat it asks for no times. Since Linux 6.13, asking makes the next write update them, which added
    50 µs to a 140 µs sync.
    """

def sync_file_system(descriptor: int, /) -> None:
    """syncfs, which Python lacks."""

def capabilities() -> int:
    """A bit for each effective capability of this thread."""

def coarsen_stamps(nanoseconds: int, /) -> None:
    """Round every stamp down, as an older kernel or file system would. For testing the guards."""
