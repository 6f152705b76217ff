"""The root of a search's pool: where everything else in it lies. See docs/format.md."""

from dejafind.pool import Extent, PoolDamaged, PoolTooNew

FORMAT = 1
_MAGIC = b"dejafind"
_PARTS_START = 24
_TABLES_START = _PARTS_START + 3 * Extent.SIZE


class Manifest:
    """The extents of the tree's path, the index's segments, the past queries and the tables of listings."""

    def __init__(self, root: bytes = b"") -> None:
        """Read a pool's root, which is empty before the first commit."""
        root = root or _MAGIC + FORMAT.to_bytes(8, "little") + bytes(_TABLES_START - 16)
        version = int.from_bytes(root[8:16], "little")
        if root[:8] == _MAGIC and version > FORMAT:
            raise PoolTooNew(f"it holds format {version}, and this dejafind reads {FORMAT}")
        if root[:8] != _MAGIC or len(root) < _TABLES_START:
            raise PoolDamaged("its root is not that of a search")
        self.garbage = int.from_bytes(root[16:24], "little")  # an estimate, in bytes
        extents = [Extent.from_bytes(root, at) for at in range(_PARTS_START, len(root), Extent.SIZE)]
        self.tree, self.segments, self.queries = (extent if extent.offset else None for extent in extents[:3])
        self.tables = extents[3:]  # of listings, the newest first

    def __bytes__(self) -> bytes:
        parts = [part or Extent(0, 0, 0) for part in (self.tree, self.segments, self.queries)]
        numbers = FORMAT.to_bytes(8, "little") + self.garbage.to_bytes(8, "little")
        return _MAGIC + numbers + b"".join(map(bytes, parts + self.tables))
