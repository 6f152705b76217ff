def spawn_detached(command: tuple[bytes, ...], closed: tuple[int, ...], /) -> int:
    """Start a program in `/`, in a session of its own, and give its id.

    Its standard descriptors are /dev/null, and those in `closed` are closed before it runs.
    """

def exit_on_bus_error(line: bytes, /) -> None:
    """From now on, a read of a mapping beyond its file's end writes this line and exits with status 2."""

def memory_file() -> int:
    """The descriptor of a new file that has no name."""

def read_would_wait(descriptor: int, offset: int, /) -> bool:
    """Whether that byte must come from a device. False if the file system cannot tell."""
