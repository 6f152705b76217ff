"""The root of a search's pool: where everything else in it lies. See docs/internals/format.md."""

from dejafind.pool import Extent, PoolDamaged, PoolTooNew

FORMAT = 2
_MAGIC = b"dejafind"
_PARTS_START = 24
_PARTS = {1: 3, 2: 4}  # by format, the extents before the tables. Format 2 adds the list of logs.


class Manifest:
    """The extents of the tree's path, the segments, the past queries, the logs and the tables of listings."""

    def __init__(self, root: bytes = b"") -> None:
        """Read a pool's root, which is empty before the first commit."""
        root = root or _MAGIC + FORMAT.to_bytes(8, "little") + bytes(8 + _PARTS[FORMAT] * Extent.SIZE)
        version = int.from_bytes(root[8:16], "little")
        if root[:8] == _MAGIC and version > FORMAT:
            raise PoolTooNew(f"it holds format {version}, and this dejafind reads {FORMAT}")
        count = _PARTS.get(version, 0)
        if root[:8] != _MAGIC or not count or len(root) < _PARTS_START + count * Extent.SIZE:
            raise PoolDamaged("its root is not that of a search")
        self.garbage = int.from_bytes(root[16:24], "little")  # an estimate, in bytes
        extents = [Extent.from_bytes(root, at) for at in range(_PARTS_START, len(root), Extent.SIZE)]
        parts = [extent if extent.offset else None for extent in extents[:count]]
        self.tree, self.segments, self.queries, self.logs = [*parts, None][:4]
        self.tables = extents[count:]  # of listings, the newest first

    def __bytes__(self) -> bytes:
        """A pool without logs keeps format 1, which every release reads."""
        version = 2 if self.logs else 1
        parts = [part or Extent(0, 0, 0) for part in (self.tree, self.segments, self.queries, self.logs)]
        numbers = version.to_bytes(8, "little") + self.garbage.to_bytes(8, "little")
        return _MAGIC + numbers + b"".join(map(bytes, parts[: _PARTS[version]] + self.tables))
