"""A stamp is a file's device, inode, size, mtime and ctime. While it is unchanged, so is the file.

Stamps travel packed end to end, as native/system/files.h lays them out. Only this module reads their fields.
"""

from dejafind import _native

STAMP_SIZE = _native.STAMP_SIZE
DEVICE, INODE, SIZE, MTIME, CTIME = _native.STAMP_FIELDS

# Opening a file costs about as much as reading this much of it.
FILE_COST = 8 << 10
# Searching an archive costs about as much as reading a plain file this many times as large.
ARCHIVE_COST = 32


def column(stamps: bytes | bytearray | memoryview, field: int) -> memoryview:
    """One field of each stamp. Times are in nanoseconds since 1970."""
    return memoryview(stamps).cast("q" if field in (MTIME, CTIME) else "Q")[field :: STAMP_SIZE // 8]


def field_of(stamp: bytes | memoryview, field: int) -> int:
    """One field of one stamp."""
    return memoryview(stamp).cast("q" if field in (MTIME, CTIME) else "Q")[field]


def with_field(stamp: bytes, field: int, value: int) -> bytes:
    """A copy of one stamp in which a field has another value."""
    copy = bytearray(stamp)
    column(copy, field)[0] = value
    return bytes(copy)


def whole_second_device(stamp: bytes) -> int:
    """The device if the ctime has no fraction, and else 0. Tools that build images make such ctimes up."""
    return 0 if memoryview(stamp).cast("q")[CTIME] % 1_000_000_000 else field_of(stamp, DEVICE)


def stamp_number(stamps: bytes, number: int) -> bytes:
    """The stamp at a place; empty if there is none."""
    return stamps[number * STAMP_SIZE : (number + 1) * STAMP_SIZE]


def at_least(stamps: bytes, size: int) -> bytes:
    """A 1 for each file of at least this size."""
    most = (1 << 63) - 1
    return _native.stamps_within(stamps, (size, most), (-most - 1, most))


def cost_of(stamps: bytes) -> int:
    """The work of reading some files, in bytes."""
    return _native.total_size(stamps) + len(stamps) // STAMP_SIZE * FILE_COST
