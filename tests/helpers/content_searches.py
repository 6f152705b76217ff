"""Searches of contents in this process that also tell what the index did for them."""

import ctypes
import mmap
import os

from searches import with_fields

from dejafind.dialects.rg_arguments import read_flags
from dejafind.engine.grep import Grep
from dejafind.engine.session import Session
from dejafind.output.grep_summary import SummaryFormat
from dejafind.output.grep_text import TextFormat


class Grepped:
    """One search with the flags of `deja grep`."""

    def __init__(self, root, pattern, *flags):
        options, _ = read_flags([*flags, "--explain"])
        with_fields(options, patterns=[pattern] if isinstance(pattern, str) else pattern)
        options.settle(is_one_file=False, is_only_stdin=False)
        search = Grep(options, (TextFormat if options.mode == "lines" else SummaryFormat)(options))
        self.errors, self.output, self.totals = [], b"", [0, 0]
        with Session(options, self.errors.append) as session:
            for found in search.findings(session, [os.fsencode(root)]):
                self.output += b"".join(item for item in found.items if isinstance(item, bytes))
                self.errors += [item for item in found.items if isinstance(item, Exception)]
                self.totals = [self.totals[0] + found.files, self.totals[1] + found.searched]
        self.output = self.output.replace(os.fsencode(root) + b"/", b"")
        self.read = self.totals[0]
        self.totals = [self.read + session.ruled_out_files, self.totals[1] + session.ruled_out_bytes]
        self.ruled_out = session.ruled_out_files
        self.index_filter = next(iter(session.index_filters.values()), None)
        self.written = sum(store.written for store in session.stores.values())


def grep_checked(root, pattern, *flags):
    """A search with the pool, held to the same search without."""
    pooled, live = Grepped(root, pattern, *flags), Grepped(root, pattern, *flags, "--no-cache")
    assert pooled.output == live.output
    assert list(map(str, pooled.errors)) == list(map(str, live.errors))
    assert "--stats" not in flags or pooled.totals == live.totals
    return pooled


def shared_mapping(path, length):
    """Mapped with its descriptor closed, which Python's mmap never does."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    with open(path, "r+b") as file:
        address = libc.mmap(None, ctypes.c_size_t(4096), 3, mmap.MAP_SHARED, file.fileno(), ctypes.c_long(0))
    return memoryview((ctypes.c_char * length).from_address(address)).cast("B")


# Files that the index can rule out. Without them it would pass most of a small tree, and so not be used.
FILLER = {f"filler/{number}": f"nothing to see, {number}\n" for number in range(20)}
