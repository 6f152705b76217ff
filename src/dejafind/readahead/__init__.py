"""Context readahead, for where the kernel's does not reach: O_DIRECT and remote files.

    extents, store    what is held, within a budget, and what was read of it   (no I/O)
    costs, patterns   what a request costs; strides and dense regions          (no I/O)
    policy            what to fetch for a read                                 (no I/O)
    cache, collector  the threads that fetch it, and garbage collection on them
    source            what a cache fetches from: direct, http, filesystem
    http_session      how `open` escapes a URL and chooses its proxy
    file              `open`
    one_version       how a search reads a URL whose file may grow

See docs/python.md.
"""

from dejafind.readahead.file import open, statistics
from dejafind.readahead.store import Statistics

__all__ = ["Statistics", "open", "statistics"]
