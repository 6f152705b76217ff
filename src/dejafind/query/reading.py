"""How a query's files are read."""

from dejafind.query.record import Record

IO_MODES = ("auto", "blocked", "read", "mmap", "direct")
ADVICE = ("normal", "sequential", "random", "willneed")
LARGEST_BLOCK = 1 << 30


class ReadSpec(Record):
    """Where the text of a file comes from, and how it is read."""

    # "read": each thread reads its own block. "blocked": one thread does all the reading, and nothing else.
    # "mmap": as "read", but a file larger than a block is mapped. "auto": "read", but "blocked" for a
    # large file that is not in the page cache. "direct": bypass the page cache.
    io: str = "auto"
    block_size: int = 0  # 0 lets the pipeline choose
    madvise: str | None = None  # one of ADVICE, for files larger than a block

    # Only these change the text.
    decompress: bool = False
    preprocessor: str = ""  # a program whose output is read in place of each file
    preprocessor_globs: tuple[bytes, ...] = ()

    @property
    def converts(self) -> bool:
        """Whether the text may differ from the bytes on disk."""
        return self.decompress or bool(self.preprocessor)
