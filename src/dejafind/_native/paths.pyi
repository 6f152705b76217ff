from typing import Self, final

@final
class Paths:
    """Packed paths, each ending in NUL, numbered from 0 and found by hash."""

    def __new__(cls, paths: bytes, /) -> Self: ...
    def number(self, wanted: bytes, /) -> bytes:
        """The 32-bit number of each wanted path; the count of paths for one that is not among them."""

    def pick(self, numbers: bytes, /) -> bytes:
        """The paths with these numbers."""
