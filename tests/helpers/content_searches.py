"""Searches of contents in this process that also tell what the index did for them."""

import ctypes
import mmap
import os

from commands import captured_context

from dejafind.dialects import rg
from dejafind.engine.grep import GrepSearch
from dejafind.engine.resources import Resources
from dejafind.output.grep_printing import GrepPrinter


class Grepped:
    """One search with the flags of `deja grep`."""

    def __init__(self, root, pattern, *flags):
        self.errors, self.output, self.totals = [], b"", [0, 0]
        ctx = captured_context().replace(on_error=self.errors.append)
        patterns = [f"--regexp={text}" for text in ([pattern] if isinstance(pattern, str) else pattern)]
        request = rg.parse([*flags, *patterns, "--", os.fsdecode(root)], ctx)
        format = GrepPrinter(request.output, request.query.match, ctx).format
        with GrepSearch(request.query, format, ctx, Resources()) as search:
            for found in search:
                self.output += b"".join(item for item in found.items if isinstance(item, bytes))
                self.errors += [item for item in found.items if isinstance(item, Exception)]
                self.totals = [self.totals[0] + found.files, self.totals[1] + found.searched]
        self.output = self.output.replace(os.fsencode(root) + b"/", b"")
        self.read, self.ruled_out = self.totals[0], ctx.stats.ruled_out_files
        self.totals = [self.read + self.ruled_out, self.totals[1] + ctx.stats.ruled_out_bytes]
        self.filter_stats = next(iter(ctx.stats.filters), None)
        self.notes = ctx.stats.notes
        self.written = sum(pool.written for pool in ctx.stats.pools)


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
