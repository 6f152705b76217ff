from typing import Self, TypeAlias, final

from _typeshed import ReadableBuffer

from .match import Matcher

# The formatted output, the records of lines left unformatted, and those lines' text.
_Written: TypeAlias = tuple[bytes, bytes, bytes]

@final
class Grep:
    """The kernels of native/scan/grep.h, whose structures travel as bytes of 64-bit words.

    A method raises ValueError with the reason if a matcher gives up.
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
        tally: bytes,
        name: bytes,
        earlier: bytes,
        text: ReadableBuffer,
        hits: bytes,
        terminators: int,
        /,
    ) -> tuple[_Written, bytes]:
        """What was written, and the new tally."""

    def search_files(
        self, data: ReadableBuffer, parts: bytes, names: bytes, on_nul: int, every_file: bool, /
    ) -> tuple[_Written, bytes, bytes, bytes]:
        """What was written, the rows, the outcomes and the totals."""

def start_of_last_lines(text: ReadableBuffer, terminator: int, count: int, /) -> int: ...
def birth_time(path: bytes, /) -> tuple[int, int]:
    """When a file was created, in seconds and nanoseconds. Python's stat does not tell."""
