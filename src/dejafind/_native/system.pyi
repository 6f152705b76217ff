def spawn_detached(command: tuple[bytes, ...], /) -> int:
    """Start a program in a session of its own, with /dev/null for its standard descriptors; give its id."""

def memory_file() -> int:
    """The descriptor of a new file that has no name."""

def read_would_wait(descriptor: int, offset: int, /) -> bool:
    """Whether that byte must come from a device. False if the file system cannot tell."""
