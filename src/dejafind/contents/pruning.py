"""Removes the pools of trees that are gone, for `deja cache prune`.

A tree on a disk that is not mounted is missing too. So a missing tree counts as gone only if the nearest
directory above it is on a device that the pool has seen.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from dejafind import pool
from dejafind.contents import logs, writing
from dejafind.contents.segments import Head
from dejafind.errors import describe, is_shortage
from dejafind.query.stamps import DEVICE, column
from dejafind.store.cache_directory import remove_pool
from dejafind.store.manifest import Manifest
from dejafind.system.locks import try_lock
from dejafind.tree import catalog


class Outcome(NamedTuple):
    """What became of the pool of a tree that was not found."""

    tree: bytes  # or the pool's own path, if that cannot be read
    doubt: str = ""  # why the pool was kept; empty if it was removed


def prune(path: bytes) -> Outcome | None:
    """Remove a pool if its tree is gone. Returns None if the tree is there."""
    tree = path
    try:
        with pool.open(path) as opened:
            manifest = Manifest(opened.root)
            if not manifest.tree:  # its first commit is yet to come
                return None
            tree = bytes(opened.read(manifest.tree))
            if _is_directory(tree):
                return None
            devices = {device for stamps in _stamps(opened, manifest) for device in column(stamps, DEVICE)}
        nearest = os.path.dirname(tree)
        while not _is_directory(nearest):
            nearest = os.path.dirname(nearest)
        if devices and os.stat(nearest).st_dev not in devices:
            return Outcome(tree, "its file system may be unmounted")
        return Outcome(tree, "" if _remove_unless_locked(path) else "its pool is being written")
    except (pool.PoolError, OSError) as error:
        if is_shortage(error):
            raise
        return Outcome(tree, "it cannot be read: " + describe(error).removeprefix(f"{os.fsdecode(tree)}: "))


def _is_directory(path: bytes) -> bool:
    """Raises OSError if that cannot be told. A link is none, since pools are found by resolved paths."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _stamps(opened: pool.Pool, manifest: Manifest) -> Iterator[bytes]:
    """All that the pool holds, in runs."""
    yield from (listing.stamp for listing in catalog.listings(opened, manifest) if listing)
    for segment in writing.listed(opened, manifest):
        yield bytes(Head(segment, opened.read(segment.head), 0, 0).stamps)
    if manifest.logs:
        yield from (entry.stamp for entry in logs.entries_in(opened.read(manifest.logs)))


def _remove_unless_locked(path: bytes) -> bool:
    """It holds the locks of the indexer and of the writer meanwhile."""
    with ExitStack() as held:
        for name in (path + b".lock", path):
            with suppress(FileNotFoundError):
                held.callback(os.close, lock := os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
                if not try_lock(lock):
                    return False
        remove_pool(path)
    return True
