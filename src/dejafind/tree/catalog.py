"""Writes and tidies the listings in a pool; native/tree/listing.c reads them. See docs/format.md.

A commit appends the new listings and a small table that points at them. A table is merged into the one before
it when it grows to half that one's size, so there are few to search and a small change rewrites no big one.
"""

import struct

from dejafind import _native
from dejafind.pool import PoolDamaged
from dejafind.tree.walk import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from dejafind.pool import Extent, Pool, Transaction
    from dejafind.store.manifest import Manifest

_HEADER = struct.Struct("<QIIQ40sII")
_ROW = struct.Struct("<QQ")
_COPY_AT_ONCE = 4 << 20


class Listing:
    """One directory's record, at `offset` in `data`."""

    def __init__(self, data: memoryview, offset: int) -> None:
        if offset + _HEADER.size > len(data):
            raise PoolDamaged("a listing lies outside the pool")
        self._checksum, length, self.count, _, self.stamp, path_length, names_length = _HEADER.unpack_from(
            data, offset
        )
        self.record = data[offset : offset + length]
        self._names = _HEADER.size + 4 * (self.count + 1) + self.count
        self._path = self._names + names_length
        self.path = bytes(self.record[self._path : self._path + path_length])

    def intact(self) -> bool:
        return bool(_native.checksum(self.record[8:]) == self._checksum)

    def subdirectories(self) -> set[bytes]:
        kinds = bytes(self.record[self._names - self.count : self._names])
        names = bytes(self.record[self._names : self._path]).split(b"\0")
        return {self.path + name + b"/" for name, kind in zip(names, kinds) if kind == KINDS["d"]}  # noqa: B905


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


def _split(run: bytes) -> "Iterator[Listing]":
    data, at = memoryview(run), 0
    while at < len(data):
        listing = Listing(data, at)
        at += len(listing.record)
        yield listing


def _append(transaction: "Transaction", listings: list[Listing]) -> dict[int, int]:
    offset = transaction.append(*[listing.record for listing in listings]).offset
    rows = {}
    for listing in listings:
        rows[_native.listing_key(listing.path)] = offset
        offset += len(listing.record)
    return rows


def add(
    transaction: "Transaction", manifest: "Manifest", runs: list[bytes], allowed: "Callable[[bytes], bool]"
) -> None:
    """Store the listings that walks learned, but for those whose path is not allowed."""
    listings = [listing for run in runs for listing in _split(run) if allowed(listing.path)]
    if not listings:
        return
    base = transaction.base
    manifest.garbage += _outdated_by(listings, base, manifest)
    rows = _append(transaction, listings)
    while manifest.tables and 2 * len(rows) * _ROW.size >= manifest.tables[0].length:
        merged = manifest.tables.pop(0)
        rows = _rows(base, merged) | rows
        manifest.garbage += merged.length
    manifest.tables.insert(0, _write_table(transaction, rows))


def _outdated_by(listings: list[Listing], pool: "Pool", manifest: "Manifest") -> int:
    """The bytes of the listings that these replace, and of the subtrees that they no longer hold."""
    tables = tuple((table.offset, table.length) for table in manifest.tables)

    def stored(path: bytes) -> Listing | None:
        offset = _native.find_listing(pool.data, tables, path)
        return Listing(pool.data, offset) if offset else None

    total = 0
    gone: list[bytes] = []
    for listing in listings if tables else ():
        if old := stored(listing.path):
            total += len(old.record)
            gone += old.subdirectories() - listing.subdirectories()
    while gone:
        if old := stored(gone.pop()):
            total += len(old.record)
            gone += old.subdirectories()
    return total


def listings(pool: "Pool", manifest: "Manifest") -> "Iterator[Listing]":
    """The newest listing of each path, intact or not."""
    for offset in sorted(_all_rows(pool, manifest).values()):
        if offset + _HEADER.size <= len(pool.data):
            yield Listing(pool.data, offset)


def copy_current(
    rewrite: "Transaction", manifest: "Manifest", root: int, allowed: "Callable[[bytes], bool]"
) -> None:
    """Carry into a new pool the listings whose directories, under the descriptor `root`, are unchanged."""
    rows: dict[int, int] = {}
    run: list[Listing] = []
    size = 0
    for listing in listings(rewrite.base, manifest):
        if listing.intact() and allowed(listing.path) and stamp_or_none(root, listing.path) == listing.stamp:
            run.append(listing)
            size += len(listing.record)
            if size >= _COPY_AT_ONCE:
                rows |= _append(rewrite, run)
                run, size = [], 0
    rows |= _append(rewrite, run)
    manifest.tables = [_write_table(rewrite, rows)] if rows else []


def stamp_or_none(root: int, path: bytes) -> bytes | None:
    try:
        return _native.stamp_at(root, path)
    except (OSError, ValueError):
        return None
