def gather(table: bytes, numbers: bytes, width: int, /) -> bytes:
    """The table's item for each 32-bit number; zeros for one past its end."""

def scatter(table: bytearray, numbers: bytes, items: bytes, width: int, /) -> None:
    """Put each item in the table at its number, unless that is past the end."""

def marked(table: bytes, numbers: bytes, value: int, /) -> bytes:
    """A copy of the table with this value at each of the numbers."""

def compress(items: bytes, mask: bytes, width: int, /) -> bytes:
    """The items whose byte in the mask is not zero. With a width of 0, each item ends with a NUL."""

def positions(mask: bytes, /) -> bytes:
    """The 32-bit number of each byte that is not zero."""

def intersection(one: bytes, other: bytes, /) -> bytes:
    """The bits that two sets of one length both have."""

def union(one: bytes, other: bytes, /) -> bytes: ...
def difference(one: bytes, other: bytes, /) -> bytes: ...
def running_costs(stamps: bytes, ranges: bytes, each: int, /) -> bytes:
    """For each file and for the end, in 64 bits: the bytes to search before it, plus `each` for a file."""

def stamps_within(stamps: bytes, sizes: tuple[int, int], times: tuple[int, int], /) -> bytes:
    """A 1 for each stamp of a file that exists, with a size in the range and an mtime strictly inside its."""

def total_size(stamps: bytes, /) -> int: ...
def still_stamped(root: int, paths: bytes, stamps: bytes, /) -> bytes:
    """A 1 for each path that has its stamp."""
