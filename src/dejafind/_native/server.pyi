def meets_no_link(directory: int, path: bytes, /) -> bool:
    """Whether a path ends, or turns out to be missing, before any symbolic link. False if that is unknown."""

def io_priority(process: int, /) -> int:
    """As ioprio_get(2) packs the class and the level. 0, which means that none is set, if it is unknown."""

def keep_free_memory(largest_block: int, most: int, /) -> None:
    """Let malloc reuse blocks of up to that size, and keep up to `most` free bytes, if it can be told."""
