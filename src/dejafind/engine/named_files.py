"""Gives files that the user named what a walk would have given them: a directory's pool, and stamps."""

import os

from dejafind import _native
from dejafind.query import stamps
from dejafind.query.specs import may_start_processes
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system import file_systems
from dejafind.tree import freshness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from dejafind.context import Context
    from dejafind.query.inputs import Batch
    from dejafind.query.specs import CacheSpec
    from dejafind.system.directory import Directory


def directory_for(paths: list[bytes], cwd: "Directory") -> bytes | None:
    """The resolved directory whose pool is to index these files; None if only `/` holds them all.

    Relative paths in several directories get the current one, so that the parts of a long list share a pool.
    """
    packed = b"\0" + b"\0".join(paths)
    absolute = packed.count(b"\0/")
    if 0 < absolute < len(paths):
        return None
    first, last = os.path.dirname(min(paths)), os.path.dirname(max(paths))
    if first == last and packed.count(b"/") == len(paths) * paths[0].count(b"/"):
        return cwd.resolve(first)
    real = cwd.resolve(os.path.commonpath([first, last]) if absolute or first.startswith(b"..") else b"")
    return real if real != b"/" else None


def may_have_index(paths: list[bytes], spec: "CacheSpec", ctx: "Context") -> bool:
    """Whether a pool may serve these files or be made for them. If not, less code need be loaded."""
    if (spec.starts_indexer and may_start_processes(ctx.env)) or not (real := directory_for(paths, ctx.cwd)):
        return True
    cache = CacheDirectory(spec, ctx)
    return os.access(cache.pool_of(cache.tree_serving(real)), os.F_OK)


def by_directory(paths: list[bytes]) -> "Iterator[list[bytes]]":
    """The same paths in order, in runs that lie in one directory."""
    from itertools import groupby

    return ([*run] for _, run in groupby(paths, os.path.dirname))


def trusted_stamps(files: "Batch", cwd: "Directory", extra_trusted: "Collection[str]") -> bytes:
    """The stamp of each file. As in a walk, it has no inode if it is not to be trusted."""
    found = bytearray(_native.stamps_of_files(cwd.descriptor, files.paths))
    devices, inodes = stamps.column(found, stamps.DEVICE).tolist(), stamps.column(found, stamps.INODE)
    for device in set(devices) - {0}:
        path = files.paths[_native.skip_names(files.paths, 0, devices.index(device)) :].partition(b"\0")[0]
        if not _is_trusted(path, device, cwd, extra_trusted):
            for place in [place for place, own in enumerate(devices) if own == device]:
                inodes[place] = 0
    return bytes(found)


def _is_trusted(path: bytes, device: int, cwd: "Directory", extra_trusted: "Collection[str]") -> bool:
    try:
        descriptor = cwd.open(path, os.O_PATH)
    except OSError:
        return False
    try:
        kind = file_systems.kind_of(descriptor)
        return os.fstat(descriptor).st_dev == device and freshness.trusts_contents(kind, extra_trusted)
    finally:
        os.close(descriptor)
