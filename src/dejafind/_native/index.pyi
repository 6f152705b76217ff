from collections.abc import Callable
from typing import Self, final

@final
class Index:
    """Segments in a pool, each at (head, its length, rows, their length). See native/index/lookup.h.

    `whole_seconds` has a 1 for each segment whose stamps count even if their ctime is a whole second.
    """

    def __new__(
        cls, pool: bytes | memoryview, places: list[tuple[int, int, int, int]], whole_seconds: bytes = ..., /
    ) -> Self: ...
    def narrow(self, alive: bytes, literal: bytes, /) -> bytes: ...
    def weigh(self, alive: bytes, unit: int, /) -> bytes: ...
    def number(self, stamps: bytes, /) -> bytes: ...
    def met_damage(self) -> bool: ...

def build_segment(
    paths: bytes,
    stamps: bytes,
    limits: tuple[int, int, int, int],
    weigh: Callable[[int], tuple[bytes, int, float]],
    cancelled: bytearray,
    takes_leases: bool = ...,
    /,
) -> tuple[bytes, bytes, bytes, bytes]:
    """(a 1 for each file taken, the head, the rows, the counts). See native/index/build.h.

    `weigh` gets the number of pieces, and gives the arguments of lay_out.
    """

def sync_file_system(descriptor: int, /) -> None: ...
