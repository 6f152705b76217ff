"""The flags that choose how grep and wc read. They set fields of ReadSpec, Query and Request."""

from dejafind.flags.table import Flag, stores, whole_number
from dejafind.query.reading import ADVICE, IO_MODES, LARGEST_BLOCK


def byte_count(text: str) -> int:
    """A number of bytes, which may end in K, M or G."""
    shift = {"K": 10, "M": 20, "G": 30}.get(text[-1:], 0)
    digits = text[:-1] if shift else text
    if not digits.isdigit():
        raise ValueError("expected a whole number, which may end in K, M or G")
    return whole_number(str(whole_number(digits) << shift))


def _block_size(text: str) -> int:
    size = byte_count(text)
    if not 1 <= size <= LARGEST_BLOCK:
        raise ValueError(f"expected a size from 1 to {LARGEST_BLOCK >> 30}G")
    return size


READ_FLAGS = (
    Flag(
        "-j --threads",
        "Use NUM threads. 0, the default, means one for each core.",
        stores("threads", whole_number),
        "NUM",
    ),
    Flag(
        "--io",
        "Choose how files are read. With read, each thread reads its own blocks; with blocked, one thread "
        "reads for all; mmap maps large files; direct bypasses the page cache; auto picks for each file.",
        stores("io"),
        "MODE",
        choices=IO_MODES,
    ),
    Flag(
        "--block-size",
        "Read SIZE bytes at a time. SIZE may end in K, M or G.",
        stores("block_size", _block_size),
        "SIZE",
    ),
    Flag(
        "--madvise",
        "Tell the kernel how large files will be read.",
        stores("madvise"),
        "ADVICE",
        choices=ADVICE,
    ),
    Flag(
        "--scheduler",
        "Read on the workers of the Dask scheduler at ADDRESS. They must see the same paths.",
        stores("scheduler"),
        "ADDRESS",
    ),
    Flag(
        "--device",
        "Count, or search for fixed strings, on DEVICE. With opencl, that is a GPU if there is one.",
        stores("device"),
        "DEVICE",
        choices=("cpu", "opencl"),
    ),
)
