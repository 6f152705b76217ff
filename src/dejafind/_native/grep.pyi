from typing import NamedTuple, Self, final, type_check_only

from _typeshed import ReadableBuffer

from .match import Matcher

# native/scan/grep.h explains the constants and the fields.
WRITES_NOTHING: int
WRITES_TEXT: int
WRITES_JSON: int
WRITES_RECORDS: int
NUL_QUITS: int
NUL_HIDES: int
NUL_SOUGHT_IN_LINES: int
WINDOW: int
UNKNOWN: int
NO_MATCH: int
MATCHED: int

# A `hit` and a `record` are so many 64-bit words, and these are their places.
HIT_WORDS: int
HIT_START: int
HIT_END: int
HIT_LINE: int
HIT_LINES: int
RECORD_WORDS: int
RECORD_POSITION: int
RECORD_IS_MATCH: int
RECORD_NUMBER: int
RECORD_OFFSET: int
RECORD_TEXT_END: int

@final
class FileProgress:
    """How far the search of one file has got. A new one is at the file's start."""

    offset: int
    line: int
    after_left: int
    hits: int
    matched_lines: int
    matches: int
    searched: int
    binary_offset: int
    on_nul: int
    stopped: int
    def __new__(cls, pickled: bytes = b"", /) -> Self: ...
    @property
    def was_abandoned(self) -> bool:
        """Whether the file turned out to be binary and was given up."""

@type_check_only
class FileRow(NamedTuple):
    place: int  # in the block
    is_irregular: int
    output_end: int
    records_end: int
    progress: FileProgress

@type_check_only
class SearchedFiles(NamedTuple):
    output: bytes  # the lines that the kernel formatted
    records: bytes  # those that it left
    texts: bytes  # the text of those
    rows: bytes  # for file_rows
    outcomes: bytes  # one for each file
    irregular: int  # how many files were not searched, and so are not in the totals that follow
    files: int
    matched_files: int
    matched_lines: int
    matches: int
    searched: int

@final
class Grep:
    """The kernels of native/scan/grep.h.

    An unknown setting is a TypeError. A method raises ValueError with the reason if a matcher gives up.
    """

    def __new__(
        cls,
        selecting: Matcher,
        shown: Matcher,
        conditions: tuple[tuple[Matcher, bool], ...],
        settings: dict[str, int | bytes],
        /,
    ) -> Self: ...
    def select(self, text: ReadableBuffer, more_follows: bool, /) -> tuple[bytes, int]:
        """The hits, and the number of terminators."""

    def holds(self, condition: int, text: ReadableBuffer, /) -> bool: ...
    def spans(self, subject: ReadableBuffer, start: int, before: int, groups: int, most: int, /) -> bytes: ...
    def report(
        self,
        progress: FileProgress,
        name: bytes,
        earlier: bytes,
        text: ReadableBuffer,
        hits: bytes,
        terminators: int,
        /,
    ) -> tuple[bytes, bytes, bytes]:
        """Advance `progress` over `text`. Returns `output`, `records` and `texts`, as in SearchedFiles."""

    def search_files(
        self,
        data: ReadableBuffer,
        parts: bytes,
        names: bytes,
        on_nul: int,
        every_file: bool,
        ranges: bytes = ...,
        place: int = ...,
        /,
    ) -> SearchedFiles:
        """Search a block of whole files. `ranges` is a ReadPlan's, in which the first file has `place`."""

def file_rows(rows: bytes, /) -> list[FileRow]:
    """Unpack the rows of a SearchedFiles. Plain output needs none, so search_files leaves them packed."""

def start_of_last_lines(text: ReadableBuffer, terminator: int, count: int, /) -> int: ...
