from typing import NamedTuple, Self, final, type_check_only

from .program import Program

PATH_MAX: int

@type_check_only
class FileStatus(NamedTuple):
    device: int
    inode: int
    mode: int
    links: int
    user: int
    group: int
    special: int  # the device that it stands for
    size: int
    blocks: int  # of 512 bytes
    atime: tuple[int, int]  # seconds and nanoseconds
    mtime: tuple[int, int]
    ctime: tuple[int, int]

@final
class Entry:
    """A file that a Program is run on. `candidate` in native/expression/program.h describes the fields."""

    directory: int  # a descriptor, which it does not own
    from_directory: bytes
    path: bytes
    depth: int
    kind: int
    follows: bool
    has_status: bool
    is_pruned: bool
    error: int

    def __new__(
        cls,
        directory: int,
        from_directory: bytes,
        name: bytes,
        path: bytes,
        depth: int,
        kind: int,
        follows: bool,
        /,
    ) -> Self: ...
    def status(self) -> FileStatus:
        """It is taken once, by the first test or call that needs it. Raises OSError."""

    def run(self, program: Program, step: int, /) -> int:
        """Take steps from this one. Gives PROGRAM_END, an action, or a test that set `error`."""

@final
class Entries:
    """The names in an open directory, read at once and sorted. Making it may raise OSError."""

    count: int

    def __new__(cls, directory: int, prefix: bytes, depth: int, follows: bool, /) -> Self: ...
    def next(self, directory: int, program: Program | None, /) -> Entry | None:
        """The next that may be a directory, or on which the program stops short of its end."""

def start_program(
    words: list[bytes],
    variables: list[bytes],
    directory: int,
    streams: tuple[int, int, int],
    places: list[bytes] = ...,
    /,
) -> int:
    """The id of the child. See native/system/programs.h."""
