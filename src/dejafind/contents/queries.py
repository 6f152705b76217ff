"""Past queries: the files in which a recent pattern had no match. See docs/internals/format.md.

A pattern is stored as a digest, so that a pool does not list what was searched for.
"""

from dejafind import __version__
from dejafind.contents.segments import ContentIndex, as_bytes, as_set
from dejafind.pool import Extent, PoolDamaged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.pool import Pool, Transaction
    from dejafind.store.manifest import Manifest

MOST_QUERIES = 64
_DIGEST_SIZE = 16
_ENTRY_SIZE = _DIGEST_SIZE + Extent.SIZE
_AS_DIGITS, _FROM_DIGITS = bytes.maketrans(b"\0\1", b"01"), bytes.maketrans(b"01", b"\0\1")


def _digest(key: bytes) -> bytes:
    from _blake2 import blake2b  # hashlib would load OpenSSL

    # Another release may have corrected what a pattern matches.
    return blake2b(__version__.encode() + b"\0" + key, digest_size=_DIGEST_SIZE).digest()


def listed(pool: "Pool", manifest: "Manifest") -> dict[bytes, Extent]:
    """Each query's record by its digest, the latest last."""
    try:
        entries = pool.read(manifest.queries) if manifest.queries else memoryview(b"")
        starts = range(0, len(entries), _ENTRY_SIZE)
        return {
            bytes(entries[at : at + _DIGEST_SIZE]): Extent.from_bytes(entries, at + _DIGEST_SIZE)
            for at in starts
        }
    except PoolDamaged:
        return {}


def write_list(transaction: "Transaction", manifest: "Manifest", records: dict[bytes, Extent]) -> None:
    """Store the list of the queries' records, and point the manifest at it."""
    entries = [digest + bytes(record) for digest, record in records.items()]
    manifest.queries = transaction.append(*entries) if entries else None


def recall(index: ContentIndex, key: bytes) -> int | None:
    """The set of files without a match; None if the pattern is not remembered."""
    entries = bytes(index.store.read(index.store.manifest.queries) or b"")
    at = entries.find(_digest(key)) if entries and not len(entries) % _ENTRY_SIZE else -1
    is_listed = at >= 0 and not at % _ENTRY_SIZE
    record = index.store.read(Extent.from_bytes(entries, at + _DIGEST_SIZE)) if is_listed else None
    if record is None:
        return None
    bits_by_name = {}
    while record:
        name, length = (int.from_bytes(record[at : at + 8], "little") for at in (0, 8))
        bits_by_name[name] = int.from_bytes(record[16 : 16 + length], "little")
        record = record[16 + length :]
    digits = []
    for head in index.heads:
        bits = bits_by_name.get(head.query_name, 0) & (1 << head.files) - 1
        digits.append(f"{bits | 1 << head.files:b}"[:0:-1])
    return as_set("".join(digits).encode().translate(_FROM_DIGITS))


def remembering(index: ContentIndex, key: bytes, no_match: int) -> "Callable[[Transaction, Manifest], None]":
    """The change to a pool that stores the set of files without a match, in place of the oldest query."""
    digits = as_bytes(no_match, index.files).translate(_AS_DIGITS)
    parts = []
    for head in index.heads:
        bits = int(b"0" + digits[head.first_file : head.first_file + head.files][::-1], 2)
        length = (bits.bit_length() + 7) // 8
        parts += [as_bytes(head.query_name, 8), as_bytes(length, 8), as_bytes(bits, length)]

    def change(transaction: "Transaction", manifest: "Manifest") -> None:
        records = listed(transaction.base, manifest)
        dropped = [records.pop(_digest(key), None), manifest.queries]
        while len(records) >= MOST_QUERIES:
            dropped.append(records.pop(next(iter(records))))
        manifest.garbage += sum(extent.length for extent in dropped if extent)
        write_list(transaction, manifest, records | {_digest(key): transaction.append(*parts)})

    return change
