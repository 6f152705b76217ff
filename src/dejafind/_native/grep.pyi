from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias, final, type_check_only

from _typeshed import ReadableBuffer

from .match import Matcher

# native/scan/grep.h explains the constants and the fields.
WRITES_NOTHING: int
WRITES_PATHS: int
WRITES_COUNTS: int
WRITES_TEXT: int
WRITES_JSON: int
WRITES_RECORDS: int
DECODES_MARKED: int
DECODES_UNLESS_ASCII: int
DECODES_ALL: int
DECODES_NONE: int
NO_FIELD: int
LINK_PATH: int
LINK_LINE: int
LINK_COLUMN: int
NUL_QUITS: int
NUL_HIDES: int
NUL_SOUGHT_IN_LINES: int
WINDOW: int
MARK_LENGTH: int
UNKNOWN: int
NO_MATCH: int
MATCHED: int
MATCHED_UNSEEN: int
GNU_WINDOW: int
MOST_OUTPUT: int
RECORD_FILE: int
RECORD_MATCH: int
RECORD_CONTEXT: int
RECORD_END: int

# A `hit` and a `record` are so many 64-bit words, and these are their places.
HIT_WORDS: int
HIT_START: int
HIT_END: int
HIT_LINE: int
HIT_LINES: int
RECORD_WORDS: int
RECORD_KIND: int
RECORD_NUMBER: int
RECORD_OFFSET: int
RECORD_TEXT_END: int
RECORD_SPANS_END: int

# Formatted bytes; or with WRITES_RECORDS, unless there are none, the records, their texts and their spans.
# Only `report_ahead` gives a view, of memory that the kernel uses again once the view is gone.
Output: TypeAlias = bytes | memoryview | tuple[bytes, bytes, bytes]
# Takes output that the kernel cannot hold. What it raises ends the kernel's call. If it returns a
# descriptor, the kernel may write to that for the rest of the call, which saves a copy.
Sink: TypeAlias = Callable[[Output], int | None]
# As `grep_totals`.
Totals: TypeAlias = tuple[int, int, int, int, int, int, int]

@final
class FileProgress:
    """How far the search of one file has got. A new one is at the file's start."""

    offset: int
    line: int
    shown_to: int
    after_left: int
    hits: int
    matched_lines: int
    matches: int
    searched: int
    printed: int
    binary_offset: int
    on_nul: int
    stopped: int
    window_start: int
    window_end: int
    window_size: int
    hid_text: int
    last_hit_end: int
    largest_number: int
    def __new__(cls, pickled: bytes = b"", /) -> Self: ...
    @property
    def was_abandoned(self) -> bool:
        """Whether the file turned out to be binary and was given up."""

    def slide_window(self, text: ReadableBuffer, offset: int, clean_to: int, terminator: int, /) -> None: ...

@type_check_only
class SearchedFiles(NamedTuple):
    output: Output
    outcomes: bytes  # one for each file that was finished
    totals: Totals
    is_full: int  # the next file needs a sink
    failure: str  # why a matcher gave up on the next file, if it did

@final
class Grep:
    """The kernels of native/scan/grep.h. Without matchers it can only write paths.

    An unknown setting is a TypeError. A method raises ValueError with the reason if a matcher gives up.
    """

    def __new__(
        cls,
        selecting: Matcher | None,
        shown: Matcher | None,
        conditions: tuple[tuple[Matcher, bool], ...],
        settings: dict[str, int | bytes],
        /,
    ) -> Self: ...
    def select(self, text: ReadableBuffer, /) -> tuple[bytes, int]:
        """The first hits, and the number of terminators if the search counts lines."""

    def holds(self, condition: int, text: ReadableBuffer, /) -> bool: ...
    def report(
        self,
        progress: FileProgress,
        name: bytes,
        earlier: bytes,
        text: ReadableBuffer,
        hits: bytes | None,
        terminators: int,
        sink: Sink,
        /,
    ) -> Output:
        """Advance `progress` over `text`, whose hits are selected here if they are None."""

    def report_ahead(
        self, progress: FileProgress, name: bytes, text: ReadableBuffer, hits: bytes, terminators: int, /
    ) -> Output | None:
        """Advance a new `progress` as `grep_report_ahead` does. None if there is too much output."""

    def start_of_file(self, progress: FileProgress, name: bytes, /) -> Output:
        """What comes before the first line that a file shows. `report` writes that by itself."""

    def end_of_file(self, progress: FileProgress, name: bytes, /) -> tuple[Output, Totals]: ...
    def search_files(
        self,
        data: ReadableBuffer,
        parts: bytes,
        names: bytes,
        on_nul: int,
        first: int,
        sink: Sink | None,
        ranges: bytes = ...,
        place: int = ...,
        /,
    ) -> SearchedFiles:
        """Search a block of whole files from number `first` on, for as long as the kernel can.

        `ranges` is a ReadPlan's, in which the block's first file has `place`.
        """

    def list_paths(self, paths: bytes, sink: Callable[[bytes], None], /) -> bytes:
        """Write paths, which each end with NUL, as WRITES_PATHS does."""

def start_of_last_lines(text: ReadableBuffer, terminator: int, count: int, /) -> int: ...
def first_nul(text: ReadableBuffer, /) -> int:
    """Where the first NUL is, or -1."""

def without_nuls(text: ReadableBuffer, terminator: int, /) -> bytes:
    """The text with a terminator in place of each NUL."""

def decode_bytes(text: bytes | memoryview, code_page: bytes, /) -> bytes | memoryview | None:
    """The text itself if it is ASCII, or else as UTF-8 by the code page; None if that is empty."""
