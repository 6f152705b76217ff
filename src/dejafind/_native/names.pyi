# native/output/names.h tells what the constants mean.
FILE_SETUID: int
FILE_SETGID: int
FILE_EXECUTABLE: int
FILE_LINKED: int
DIRECTORY_OTHER_WRITABLE: int
DIRECTORY_STICKY: int
LINK_BROKEN: int
CLASS_KIND: int
CLASS_COUNT: int
STEP_TEXT: int
STEP_IF_DIRECTORY: int
STEP_URL: int
STEP_SPELLED: int
STEP_LEADING: int
STEP_COLORED_NAME: int
STEP_PATH: int
STEP_NAME: int
STEP_PARENT: int
STEP_PATH_STEM: int
STEP_STEM: int

def classify_entries(cwd: int, paths: bytes, kinds: bytes, statted: int, threads: int, /) -> bytes:
    """The class of each entry that has a kind. Only the kinds whose bit is set in `statted` gain traits."""

def format_names(
    paths: bytes,
    classes: bytes,
    steps: tuple[tuple[int, bytes], ...],
    separator: bytes,
    by_class: tuple[bytes | None, ...] = ...,
    endings: tuple[tuple[bytes, bool, bytes], ...] = ...,
    unmatched: bytes = ...,
    /,
) -> bytes:
    """What the steps print for each path that has a class.

    Where a class has no colour, the last (ending, ignores case, colour) that matches gives it one.
    """
