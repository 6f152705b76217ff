from collections.abc import Callable
from typing import Any, Self, TypeAlias, final

from .match import Matcher

_Records: TypeAlias = tuple[bytes, bytes, bytes]  # an output of WRITES_RECORDS
_Spans: TypeAlias = tuple[tuple[int, int], ...]  # in characters; (-1, -1) for a group that took no part

def first_groups(matcher: Matcher, subject: bytes, kept: int, groups: int, /) -> _Spans:
    """The first match and its groups, cut to the first `kept` bytes. ValueError if the matcher gives up."""

@final
class LineReader:
    """Yields a `kind`, which has the fields of `dejafind.Match`, for each line of the records.

    `attributes` gives a line that has a match its `__dict__`. If the records have `groups`, it is called
    with those of the first match. Otherwise it is None, or a dict for most lines and one for those in CRLF.
    """

    def __new__(
        cls,
        kind: type[tuple[Any, ...]],
        attributes: Callable[[_Spans], dict[str, Any]] | tuple[dict[str, Any], ...] | None,
        groups: int,
        /,
    ) -> Self: ...
    def load(self, records: _Records, /) -> Self:
        """Go on with the next output of the search."""

    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

@final
class MatchTable:
    """The `match_table` of native/scan/columns.h, for one thread at a time."""

    def __new__(cls, groups: int, multiline: bool, /) -> Self: ...
    def load(self, records: _Records, /) -> None:
        """Go on with the next output of the search."""

    def fill(self) -> bool:
        """Add rows. True if it stopped because the batch is full. OverflowError for a group of 2 GiB."""

    def take(self, allocate: Callable[[int], Any], /) -> tuple[int, Any, list[tuple[list[Any], bool]]] | None:
        """The batch, in buffers from `allocate`; None if it is empty.

        It is the number of rows, the line numbers, and for each text column its three buffers and whether it
        is all ASCII.
        """
