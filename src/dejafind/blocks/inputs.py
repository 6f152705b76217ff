"""What the pipeline reads, and how. Plain data."""

from dejafind.blocks import defaults
from dejafind.query import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeAlias

    from dejafind.blocks.block import Buffers

    Input: TypeAlias = "Batch | Descriptor | Stream"

IO_MODES = ("auto", "blocked", "read", "mmap", "direct")
ADVICE = ("normal", "sequential", "random", "willneed")
LARGEST_BLOCK = 1 << 30


class ReadOptions:
    """How to read. No choice here changes a result."""

    # "read": each thread reads its own block. "blocked": one thread does all the reading, and nothing else.
    # "mmap": as "read", but a file larger than a block is mapped. "auto": "read", but "blocked" for a
    # large file that is not in the page cache. "direct" is for engine/inputs.py, and means "auto" here.
    io = "auto"
    block_size = defaults.BLOCK_SIZE
    madvise: str | None = None  # one of ADVICE, for files larger than a block
    threads = 0  # one for each core
    buffers: "Buffers | None" = None  # for many short runs to share, since new memory costs page faults

    # Where tasks run, if not on this process's threads: see dialects/places.py.
    scheduler: str | None = None
    device = "cpu"

    @property
    def is_offloaded(self) -> bool:
        return self.scheduler is not None or self.device != "cpu"


class ExplicitPaths(Batch):
    """Files that the user named, as opposed to those a walk found. They may be FIFOs or devices."""

    __slots__ = ()

    def __init__(self, paths: "Sequence[bytes]") -> None:
        if any(b"\0" in path for path in paths):
            raise ValueError("a path cannot hold a NUL byte")
        super().__init__(b"".join([path + b"\0" for path in paths]), len(paths))


class Descriptor:
    """An open file such as standard input, read from where it stands and left open."""

    def __init__(self, name: bytes, number: int) -> None:
        self.name = name
        self.number = number


class Stream:
    """Anything with `readinto`. `open` is called on any thread when the stream's turn nears.

    An OSError or DejaError from opening or reading becomes the error of the stream's last block.
    """

    walked = False  # it stands for a file that a walk found

    def __init__(self, name: bytes, open: "Callable[[], Any]", *, close: bool = True) -> None:
        self.name = name
        self.open = open
        self.close = close


def was_walked(given: "Input") -> bool:
    """Whether a walk found it, as opposed to the user's naming it."""
    return given.walked if isinstance(given, Stream) else not isinstance(given, ExplicitPaths | Descriptor)
