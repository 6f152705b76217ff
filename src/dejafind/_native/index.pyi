from collections.abc import Callable
from typing import Final, Self, final

# See native/index/segment.h.
HAS_GRAMS: Final[int]
IS_PLAIN: Final[int]
IS_BINARY: Final[int]
IS_COUNTED: Final[int]
FILE_KINDS: Final[int]
FILTER_ROWS: Final[int]
SEGMENT_HEADER_SIZE: Final[int]
SEGMENT_COUNTS_SIZE: Final[int]
LINE_RANGE_WORDS: Final[int]  # see native/line_ranges.h

@final
class Index:
    """Segments in a pool, each at (head, its length, rows, their length). See native/index/lookup.h.

    `whole_seconds` has a 1 for each segment whose stamps count even if their ctime is a whole second.
    """

    def __new__(
        cls, pool: bytes | memoryview, places: list[tuple[int, int, int, int]], whole_seconds: bytes = ..., /
    ) -> Self: ...
    def all_pieces(self) -> bytes:
        """The set of every piece. A set has a bit for each."""

    def narrow(self, candidates: bytes, literals: tuple[bytes, ...], /) -> bytes:
        """Of a set of pieces, those that may hold one of the literals."""

    def files_of(self, pieces: bytes, /) -> bytes:
        """The 32-bit number of each file that has one of the pieces."""

    def pieces_of(self, numbers: bytes, /) -> bytes:
        """The set of the pieces of these files."""

    def ranges(self, pieces: bytes, numbers: bytes, wanted: bytes, /) -> bytes:
        """A ReadPlan's ranges: what the pieces cover of each of the files that has a 1 in `wanted`."""

    def prepare(self) -> None:
        """Check every row and make every table now, without the GIL."""

    def bytes_held(self) -> int:
        """The size of the tables."""

    def number(self, stamps: bytes, /) -> bytes:
        """The 32-bit number of the file with each stamp; the count of files if there is none."""

    def met_damage(self) -> bool:
        """Whether a row has failed its checksum."""

def build_segment(
    paths: bytes,
    stamps: bytes,
    counts_only: bytes,
    limits: tuple[int, int, int, int],
    weigh: Callable[[int], tuple[bytes, int, float]],
    cancelled: bytearray,
    takes_leases: bool = ...,
    /,
) -> tuple[bytes, bytes, bytes, bytes]:
    """(a 1 for each file taken, the head, the rows, the counts). See native/index/build.h.

    A file with a 1 in `counts_only` gets no grams. `weigh` gets the number of pieces, and gives the
    arguments of lay_out.
    """
