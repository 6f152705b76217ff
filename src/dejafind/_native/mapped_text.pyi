from typing import final

from _typeshed import ReadableBuffer

from .match import Matcher

@final
class MappedText:
    """A whole file, which turns to zeros if a page of it is lost. Only the mapping thread may read it."""

    def __buffer__(self, flags: int, /) -> memoryview: ...
    def advise(self, advice: int, start: int, stop: int, /) -> None:
        """madvise, on the pages that hold a range."""

    def is_intact(self) -> bool:
        """Whether all that was read so far was the file's text."""

    def has_lost_text(self) -> bool:
        """Whether zeros may have been read in place of text. A file that only grew has lost none."""

def map_text(descriptor: int, /) -> MappedText | None:
    """Map a file, unless that cannot be made safe. The descriptor must stay open."""

def candidate_ranges(
    matcher: Matcher,
    text: ReadableBuffer,
    start: int,
    stop: int,
    block_size: int,
    head: int,
    before: int,
    after: int,
    counts_lines: bool,
    /,
) -> bytes | None:
    """The ranges of native/blocks/prefilter.h, or None if the text is too short, binary or encoded."""
