from collections.abc import Callable
from typing import Final, Self, final

# See native/index/segment.h.
HAS_GRAMS: Final[int]
IS_PLAIN: Final[int]
IS_BINARY: Final[int]
IS_COUNTED: Final[int]
IS_LONG: Final[int]
FILE_KINDS: Final[int]
FILTER_ROWS: Final[int]
SEGMENT_HEADER_SIZE: Final[int]
SEGMENT_COUNTS_SIZE: Final[int]
PIECE_WORDS: Final[int]
PIECE_FILE: Final[int]
PIECE_START: Final[int]
PIECE_LINES_BEFORE: Final[int]

@final
class Index:
    """Segments in a pool, each at (head, its length, rows, their length). See native/index/lookup.h.

    `whole_seconds` has a 1 for each segment whose stamps count even if their ctime is a whole second.
    """

    def __new__(
        cls, pool: bytes | memoryview, places: list[tuple[int, int, int, int]], whole_seconds: bytes = ..., /
    ) -> Self: ...
    def narrow(self, candidates: bytes, literal: bytes, /) -> bytes:
        """Of the pieces with a 1 in `candidates`, those that may hold the literal."""

    def weigh(self, candidates: bytes, unit: int, /) -> bytes:
        """For each file, the size of its candidate pieces in units, rounded up; 0 if it has none."""

    def number(self, stamps: bytes, /) -> bytes:
        """The 32-bit number of the file with each stamp; the count of files if there is none."""

    def met_damage(self) -> bool:
        """Whether a row has failed its checksum."""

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
