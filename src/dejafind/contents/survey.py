"""Counts and verifies what a pool holds, for `deja cache`."""

import os
from dataclasses import dataclass, field

from dejafind import _native, pool
from dejafind.contents import log_writing, logs, queries, writing
from dejafind.contents.segments import HAS_GRAMS, Head
from dejafind.errors import describe, is_shortage
from dejafind.query.stamps import SIZE, field_of, stamp_number
from dejafind.store.manifest import Manifest
from dejafind.tree import catalog


@dataclass
class Survey:
    """What one pool holds, and what is wrong with it."""

    path: bytes
    size: int
    last_used: float
    tree: bytes | None = None
    directories: int = 0
    names: int = 0
    files: int = 0  # indexed, and unchanged since
    outdated: int = 0
    text_bytes: int = 0  # in those files, of which a search can rule out pieces
    queries: int = 0
    faults: list[str] = field(default_factory=list)


def survey(path: bytes, status: os.stat_result, *, verify: bool = False) -> Survey:
    """Count what a pool holds, or with `verify` check every checksum. Neither counts as a use of it."""
    found = Survey(path, status.st_size, status.st_mtime)
    try:
        with pool.open(path) as opened:
            manifest = Manifest(opened.root)
            found.tree = bytes(opened.read(manifest.tree)) if manifest.tree else None
            if verify:
                _verify(opened, manifest, found)
            else:
                _count(opened, manifest, found)
    except (pool.PoolError, OSError) as error:
        if is_shortage(error):  # which is no fault of the pool's
            raise
        found.faults.append(describe(error).removeprefix(f"{os.fsdecode(path)}: "))
    return found


def _count(opened: pool.Pool, manifest: Manifest, found: Survey) -> None:
    for listing in catalog.listings(opened, manifest):
        found.directories += 1
        found.names += len(listing.kinds) if listing else 0
    found.queries = len(queries.listed(opened, manifest))
    segments = writing.listed(opened, manifest)
    records = [one for one in log_writing.records(opened, manifest) if one.entry.state == logs.INDEXED]
    if not ((segments or records) and found.tree and os.path.isdir(found.tree)):
        return
    tree = os.open(found.tree, os.O_PATH | os.O_DIRECTORY)
    try:
        current = log_writing.still_current(records, tree)
        sizes = {entry.stamp: entry.size for (entry, _), same in zip(records, current, strict=True) if same}
        in_segments = set()
        for segment in segments:
            head = Head(segment, opened.read(segment.head), 0, 0)
            stamps = bytes(head.stamps)
            unchanged = _native.still_stamped(tree, bytes(opened.read(segment.paths)), stamps)
            found.files += unchanged.count(1)
            found.outdated += unchanged.count(0)
            for at, kind in enumerate(head.kinds):
                in_segments.add(stamp := stamp_number(stamps, at))
                if unchanged[at] and kind & HAS_GRAMS:
                    sizes.setdefault(stamp, field_of(stamp, SIZE))
        found.files += len(sizes.keys() - in_segments)
        found.text_bytes = sum(sizes.values())
    finally:
        os.close(tree)


def _verify(opened: pool.Pool, manifest: Manifest, found: Survey) -> None:
    parts = {
        "tables of listings": manifest.tables,
        "lists": [extent for extent in (manifest.segments, manifest.queries, manifest.logs) if extent],
        "parts of the content index": [
            part for one in writing.listed(opened, manifest) for part in one.parts
        ],
        "parts of logs": log_writing.all_parts(opened, manifest),
        "past queries": list(queries.listed(opened, manifest).values()),
    }
    outcomes = {
        name: [log_writing.is_intact(opened, extent) for extent in extents] for name, extents in parts.items()
    }
    outcomes["listings"] = [bool(one and one.is_intact) for one in catalog.listings(opened, manifest)]
    for name, intact in outcomes.items():
        if not all(intact):
            found.faults.append(f"{intact.count(False)} of {len(intact)} {name} damaged")
