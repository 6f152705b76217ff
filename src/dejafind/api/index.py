"""`dejafind.index`."""

import os
from collections.abc import Callable

from dejafind.api.arguments import Path, check_whole_numbers
from dejafind.contents import indexing
from dejafind.contents.indexing import Indexed
from dejafind.engine.session import Session
from dejafind.query import CacheOptions, WalkRules

__all__ = ["Indexed", "index"]


def index(
    path: Path = ".",
    *,
    hidden: bool = False,
    ignore: bool = True,
    follow: bool = False,
    cache_dir: Path | None = None,
    threads: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
    on_error: Callable[[Exception], None] | None = None,
) -> Indexed:
    """Index the files that `grep` would read under a directory, in this process. See docs/python.md.

    `on_progress` gets the work done and the total. If it raises, what is done so far is kept.
    """
    check_whole_numbers(threads=threads)
    filters = WalkRules()
    filters.dialect, filters.hidden, filters.follow = "rg", hidden, follow
    filters.ignore_dot = filters.ignore_vcs = ignore
    options = CacheOptions()
    options.cache_dir = None if cache_dir is None else os.fsencode(cache_dir)
    with Session(options, on_error or (lambda _: None), threads) as session:
        done = indexing.index(session, os.fsencode(path), filters, on_progress or (lambda done, total: None))
    assert done
    return done
