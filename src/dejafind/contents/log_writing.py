"""Stores logs in a pool, drops the outdated ones, and carries the rest through a compaction.

Records share sections, so a section is garbage only once no record has it.
"""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from dejafind import _native
from dejafind.contents import logs
from dejafind.contents.logs import Entry, LogHead, Section
from dejafind.pool import Extent, Pool, PoolDamaged, Transaction
from dejafind.store.manifest import Manifest

if TYPE_CHECKING:
    from dejafind.contents.log_building import LogBuild

# So long is an outdated record kept, in case its file comes back or is found under another name.
_KEPT_SECONDS = 24 * 3600
_NOTHING = Extent(0, 0, 0)


class Record(NamedTuple):
    """All that a pool holds of one log."""

    entry: Entry
    head: LogHead

    def parts(self) -> list[Extent]:
        """The extents that it refers to."""
        extents = [part for section in self.head.sections() for part in (section.filters, section.points)]
        return [self.entry.head, *[extent for extent in extents if extent.length]]


def _read(pool: Pool, extent: Extent | None) -> memoryview | None:
    try:
        return pool.read(extent) if extent else None
    except PoolDamaged:
        return None


def is_intact(pool: Pool, extent: Extent) -> bool:
    """Check an extent without keeping its pages in this process, since a pool's logs may take gigabytes."""
    data = _read(pool, extent)
    _native.release_pages(pool.data)  # a fault maps the pages around its own too
    return data is not None


def records(pool: Pool, manifest: Manifest) -> list[Record]:
    """Those whose heads are intact, whoever stored them."""
    entries = logs.entries_in(_read(pool, manifest.logs))
    heads = [LogHead.parse(_read(pool, entry.head)) for entry in entries]
    return [Record(entry, head) for entry, head in zip(entries, heads, strict=True) if head is not None]


def all_parts(pool: Pool, manifest: Manifest) -> list[Extent]:
    """Every extent that the list leads to, once each."""
    heads = [entry.head for entry in logs.entries_in(_read(pool, manifest.logs))]
    return [*{*heads, *[part for record in records(pool, manifest) for part in record.parts()]}]


def still_current(listed: list[Record], root: int) -> bytes:
    """A 1 for each record whose path has its stamp. `root` is a descriptor of the pool's tree."""
    paths = b"".join([head.path.replace(b"\0", b"") + b"\0" for _, head in listed])
    return _native.still_stamped(root, paths, b"".join([entry.stamp for entry, _ in listed]))


def _write_list(transaction: Transaction, manifest: Manifest, old: list[Record], new: list[Record]) -> None:
    freed = {part for record in old for part in record.parts()}
    freed.difference_update(*[record.parts() for record in new])
    manifest.garbage += sum(extent.length for extent in (*freed, manifest.logs) if extent)
    manifest.logs = transaction.append(*[bytes(entry) for entry, _ in new]) if new else None


def add(
    transaction: Transaction, manifest: Manifest, builds: Iterable[tuple[bytes, int, "LogBuild"]]
) -> None:
    """Store each build under its key and with its state, in place of any entry with that key."""
    old = records(transaction.base, manifest)
    # A compaction may have moved a part since a build noted its extent.
    held = {
        (section.digest, part.checksum): part
        for _, head in old
        for section in head.sections()
        for part in (section.filters, section.points)
    }

    def stored(digest: bytes, part: bytes | Extent) -> Extent:
        if not isinstance(part, Extent):
            return transaction.append(part) if part else _NOTHING
        if not part.length:
            return _NOTHING
        # One that has become garbage is still there, until a compaction.
        is_garbage = (digest, part.checksum) not in held and is_intact(transaction.base, part)
        return part if is_garbage else held[digest, part.checksum]

    new = {record.entry.key: record for record in old}
    for key, state, build in builds:
        rows = []
        try:
            for one in list(build.sections) if state in (logs.INDEXED, logs.UNFINISHED) else ():
                if one.filters:
                    one.filters, one.points = stored(one.digest, one.filters), stored(one.digest, one.points)
                    rows.append(Section(one.digest, one.size, one.lines, one.filters, one.points))
        except KeyError:  # the pool has been cleared, so this is left to the next run
            continue
        if state == logs.UNFINISHED and key in new:  # an interrupted run may have got further
            rows += new[key].head.sections()[len(rows) :]
        head = LogHead(build.counts[:3], build.digest, b"".join(map(bytes, rows)), build.path)
        since = int(time.time()) if state == logs.BEING_WRITTEN else 0
        size = build.size if state == logs.NO_ROOM else sum(row.size for row in rows)
        new[key] = Record(Entry(key, state, build.traits, since, size, transaction.append(bytes(head))), head)
    _write_list(transaction, manifest, old, [*new.values()])


def pruned(listed: list[Record], root: int, *, keeps_outdated: bool) -> list[Record]:
    """The records to keep. Those that are outdated get the time at which that was first seen.

    Such a one goes after a day, or once its file has a later record that makes it useless.
    """
    now, mask = int(time.time()), still_current(listed, root)
    current = [record for record, is_current in zip(listed, mask, strict=True) if is_current]
    files = {entry.file_id for entry, _ in current}
    indexed = [(entry, head) for entry, head in current if entry.state == logs.INDEXED]
    successors = {entry.file_id for entry, _ in indexed} | {
        head.rows[: logs.DIGEST_SIZE] for _, head in indexed
    }
    kept = []
    for record, is_current in zip(listed, mask, strict=True):
        entry, head = record
        if not is_current:
            entry.since = entry.since or now
            marks = {entry.file_id, head.rows[: logs.DIGEST_SIZE]}
            is_replaced = bool(marks & successors) if head.rows else entry.file_id in files
            if is_replaced or not keeps_outdated or abs(now - entry.since) > _KEPT_SECONDS:
                continue
        kept.append(record)
    return kept


def keep(
    transaction: Transaction, manifest: Manifest, choose: Callable[[list[Record]], list[Record]]
) -> None:
    """Keep only the records that a function chooses, with any change that it makes to their entries."""
    old = records(transaction.base, manifest)
    _write_list(transaction, manifest, old, choose(old))


def copy_all(rewrite: Transaction, manifest: Manifest, allows: Callable[[bytes], bool]) -> None:
    """Carry into a new pool the records that are intact, and whose paths the settings allow."""
    old, moved = rewrite.base, {_NOTHING: _NOTHING}

    def copy(extent: Extent) -> Extent:
        if extent not in moved:
            moved[extent] = rewrite.append(old.read(extent))
            _native.release_pages(old.data)
        return moved[extent]

    entries = []
    for entry, head in [record for record in records(old, manifest) if allows(record.head.path)]:
        try:
            rows = [
                Section(one.digest, one.size, one.lines, copy(one.filters), copy(one.points))
                for one in head.sections()
            ]
        except PoolDamaged:
            continue
        head.rows = b"".join(map(bytes, rows))
        entry.head = rewrite.append(bytes(head))
        entries.append(bytes(entry))
    manifest.logs = rewrite.append(*entries) if entries else None
