MAYBE_LINKED: int  # added to a kind: the path may lead through a symbolic link

def survey_paths(directory: int, paths: bytes, /) -> tuple[bytes, int]:
    """The kind of each NUL-ended path, and the total size of the regular files.

    A kind is the d_type with links followed, or 0 if the path cannot be statted, and perhaps MAYBE_LINKED.
    """

def process_identity(process: int, line_starts: bytes, links: bytes, /) -> bytes:
    """What /proc shows of a process. In the arguments and the result, each item ends with NUL.

    These are the rest of those lines of `status`, the device and inode behind each link, and the label.
    """

def are_missing(paths: bytes, /) -> bool:
    """Whether each NUL-ended absolute path is surely missing, for any process with our view of the files."""

def meets_no_link(directory: int, path: bytes, /) -> bool:
    """Whether a path ends, or turns out to be missing, before any symbolic link. False if that is unknown."""

def io_priority(process: int, /) -> int:
    """As ioprio_get(2) packs the class and the level. 0, which means that none is set, if it is unknown."""

def keep_free_memory(largest_block: int, most: int, /) -> None:
    """Let malloc reuse blocks of up to that size, and keep up to `most` free bytes, if it can be told."""
