"""Adds segments to a pool, drops them, and carries them through a compaction."""

from collections.abc import Collection, Sequence

from dejafind.contents import queries
from dejafind.contents.segments import Segment, segments_in
from dejafind.pool import Pool, PoolDamaged, Transaction
from dejafind.store.manifest import Manifest


def listed(pool: Pool, manifest: Manifest) -> list[Segment]:
    """All of a pool's segments, whoever built them; none if their list is damaged."""
    try:
        return segments_in(pool.read(manifest.segments) if manifest.segments else None)
    except PoolDamaged:
        return []


def _write_list(transaction: Transaction, manifest: Manifest, segments: list[Segment]) -> None:
    manifest.garbage += manifest.segments.length if manifest.segments else 0
    manifest.segments = transaction.append(*map(bytes, segments)) if segments else None


def add(transaction: Transaction, manifest: Manifest, parts: Sequence[bytes], trust_key: int) -> None:
    """Store a new segment. `parts` are the head, the rows, the counts and the paths."""
    segment = Segment(trust_key, *map(transaction.append, parts))
    _write_list(transaction, manifest, [*listed(transaction.base, manifest), segment])


def drop(transaction: Transaction, manifest: Manifest, names: Collection[int]) -> None:
    """Drop the oldest segment of each name: an interrupted run can leave two of the same files."""
    kept, left = [], list(names)
    for segment in listed(transaction.base, manifest):
        if segment.name in left:
            left.remove(segment.name)
            manifest.garbage += segment.size
        else:
            kept.append(segment)
    _write_list(transaction, manifest, kept)


def copy_all(rewrite: Transaction, manifest: Manifest) -> None:
    """Carry whatever is intact into a new pool."""
    old = rewrite.base
    segments = []
    for segment in listed(old, manifest):
        try:
            parts = list(map(old.read, segment.parts))
        except PoolDamaged:
            continue
        segments.append(Segment(segment.trust_key, *map(rewrite.append, parts)))
    records = {}
    for digest, record in queries.listed(old, manifest).items():
        try:
            records[digest] = rewrite.append(old.read(record))
        except PoolDamaged:
            continue
    _write_list(rewrite, manifest, segments)
    queries.write_list(rewrite, manifest, records)
