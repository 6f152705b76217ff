"""Writes and compacts the listings in a pool; native/tree/listing.c reads them. See docs/internals/format.md.

A commit appends the new listings and a small table that points at them. A table is merged into the one before
it when it grows to half that one's size. So there are few to search, and a small change rewrites no big one.
"""

import struct

from dejafind import _native
from dejafind.pool import PoolDamaged
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from dejafind._native import Listing
    from dejafind.pool import Extent, Pool, Transaction
    from dejafind.store.manifest import Manifest

_ROW = struct.Struct(_native.LISTING_ROW_FORMAT)
_COPY_AT_ONCE = 4 << 20


def subdirectories(listing: "Listing") -> set[bytes]:
    """The paths that the listings of its subdirectories have."""
    entries = zip(listing.names.split(b"\0"), listing.kinds, strict=False)
    return {listing.path + name + b"/" for name, kind in entries if kind == KINDS["d"]}


def _with_bytes(data: "bytes | memoryview", listing: "Listing") -> "tuple[Listing, memoryview]":
    return listing, memoryview(data)[listing.offset : listing.offset + listing.length]


def _rows(pool: "Pool", table: "Extent") -> dict[int, int]:
    try:
        return dict(_ROW.iter_unpack(pool.read(table)))
    except (PoolDamaged, struct.error):
        return {}


def _all_rows(pool: "Pool", manifest: "Manifest") -> dict[int, int]:
    rows: dict[int, int] = {}
    for table in reversed(manifest.tables):
        rows |= _rows(pool, table)
    return rows


def _write_table(transaction: "Transaction", rows: dict[int, int]) -> "Extent":
    return transaction.append(b"".join([_ROW.pack(*row) for row in sorted(rows.items())]))


def _split(run: bytes) -> "Iterator[tuple[Listing, memoryview]]":
    at = 0
    while listing := _native.read_listing(run, at):
        at += listing.length
        yield _with_bytes(run, listing)


def _append(transaction: "Transaction", records: "list[tuple[Listing, memoryview]]") -> dict[int, int]:
    """Write the listings, and give their rows."""
    offset = transaction.append(*[data for _, data in records]).offset
    rows = {}
    for listing, _ in records:
        rows[_native.listing_key(listing.path)] = offset
        offset += listing.length
    return rows


def add(
    transaction: "Transaction", manifest: "Manifest", runs: list[bytes], allowed: "Callable[[bytes], bool]"
) -> None:
    """Store the listings that walks learned, but for those whose path is not allowed."""
    records = [(listing, data) for run in runs for listing, data in _split(run) if allowed(listing.path)]
    if not records:
        return
    base = transaction.base
    manifest.garbage += _outdated_by([listing for listing, _ in records], base, manifest)
    rows = _append(transaction, records)
    while manifest.tables and 2 * len(rows) * _ROW.size >= manifest.tables[0].length:
        merged = manifest.tables.pop(0)
        rows = _rows(base, merged) | rows
        manifest.garbage += merged.length
    manifest.tables.insert(0, _write_table(transaction, rows))


def _outdated_by(listings: "list[Listing]", pool: "Pool", manifest: "Manifest") -> int:
    """The bytes of the listings that these replace, and of the subtrees that they no longer hold."""
    tables = tuple((table.offset, table.length) for table in manifest.tables)

    def stored(path: bytes) -> "Listing | None":
        offset = _native.find_listing(pool.data, tables, path)
        return _native.read_listing(pool.data, offset) if offset else None

    total = 0
    gone: list[bytes] = []
    for listing in listings if tables else ():
        if old := stored(listing.path):
            total += old.length
            gone += subdirectories(old) - subdirectories(listing)
    while gone:
        if old := stored(gone.pop()):
            total += old.length
            gone += subdirectories(old)
    return total


def listings(pool: "Pool", manifest: "Manifest") -> "Iterator[Listing | None]":
    """The newest listing of each path, intact or not. None stands for one whose header is damaged."""
    for offset in sorted(_all_rows(pool, manifest).values()):
        yield _native.read_listing(pool.data, offset)


def copy_current(
    rewrite: "Transaction", manifest: "Manifest", root: int, allowed: "Callable[[bytes], bool]"
) -> None:
    """Carry into a new pool the listings whose directories, under the descriptor `root`, are unchanged."""
    rows: dict[int, int] = {}
    run: list[tuple[Listing, memoryview]] = []
    size = 0
    for listing in filter(None, listings(rewrite.base, manifest)):
        if (
            listing.is_intact
            and allowed(listing.path)
            and _stamp_or_none(root, listing.path) == listing.stamp
        ):
            run.append(_with_bytes(rewrite.base.data, listing))
            size += listing.length
            if size >= _COPY_AT_ONCE:
                rows |= _append(rewrite, run)
                run, size = [], 0
    rows |= _append(rewrite, run)
    manifest.tables = [_write_table(rewrite, rows)] if rows else []


def _stamp_or_none(root: int, path: bytes) -> bytes | None:
    try:
        return _native.stamp_at(root, path)
    except (OSError, ValueError):
        return None
