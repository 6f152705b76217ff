from typing import NamedTuple, Self, final, type_check_only

from _typeshed import WriteableBuffer

from .match import Matcher
from .tree import Layer

# native/model/table.h explains the flags and the methods. Slots travel as packed 32-bit numbers.
ROOT_SLOT: int
MOST_EXAMINED: int
VERDICT_CHILDREN_JUDGED: int
PART_ALIGNMENT: int
KIND_COLUMN: int
PARENT_COLUMN: int
STAMP_COLUMN: int
GENERATION_COLUMN: int
ENTRY_CHANGED: int
ENTRY_OPENED: int
ENTRY_PRESUMED: int
ENTRY_REFUSED: int
ENTRY_MAY_BE_MAPPED: int
ENTRY_STALE: int
ENTRY_GONE: int
ENTRY_NEEDED: int
ENTRY_LACKS_TEXT: int
ENTRY_TEXT_WANTED: int
ENTRY_TEXT_UNFIT: int
ENTRY_IN_DOUBT: int

@type_check_only
class TableCounts(NamedTuple):
    slots: int
    gone: int
    watches: int
    last_watch: int
    changes: int
    opens: int
    overflows: int
    doubts: int

@type_check_only
class Selected(NamedTuple):
    kept: bytes
    skipped: bytes
    reasons: bytes
    pending: bytes
    refused: bytes
    entered: int

@final
class Table:
    """The entries of one tree. One thread may use it at a time, and the columns that it is given."""

    def __new__(cls, root: bytes, mount: int, events: int, is_overlay: bool, /) -> Self: ...
    def counts(self) -> TableCounts: ...
    def relist(self, directory: int, descriptor: int, /) -> bytes:
        """Give a directory the children that the descriptor has. Returns the subdirectories that it lost."""

    def children(self, directory: int, names: tuple[bytes, ...], /) -> bytes:
        """The slot of each name; 0 for one that the directory lacks."""

    def spell(
        self,
        slots: bytes,
        base: int,
        prefix: bytes = ...,
        terminator: bytes = ...,
        mark_directories: bool = ...,
        /,
    ) -> bytes:
        """The paths from the directory `base`, or for 0 the names. The terminator is NUL by default."""

    def column(self, slots: bytes, which: int, /) -> bytes:
        """One field of each entry, packed."""

    def flagged(
        self, slots: bytes = ..., /, *, all: int = 0, any: int = 0, none: int = 0, most: int = ...
    ) -> bytes:
        """Those of the slots, or of the whole table, whose flags pass."""

    def mark(self, slots: bytes, set: int, clear: int = ..., /) -> None: ...
    def note_changes(self, files: bytes, /) -> None:
        """Put these in doubt, as an event of their own watches would."""

    def of_kinds(self, slots: bytes, kinds: int, min_depth: int = ..., /) -> bytes:
        """Those with a d_type that has a bit in `kinds`, at least so far below the tree's root."""

    def closed(self, slots: bytes, suspects: bytes, /) -> bytes: ...
    def judge(
        self,
        base: int,
        directory: int,
        layers: tuple[Layer, ...],
        in_repository: bool,
        afresh: bool,
        verdicts: bytearray,
        /,
    ) -> None: ...
    def select(
        self,
        root: int,
        max_depth: int,
        layers: tuple[tuple[Layer, ...], tuple[Layer, ...], tuple[Layer, ...]],
        verdicts: bytearray,
        decisions: bytearray,
        /,
    ) -> Selected: ...
    def drain(self) -> None: ...
    def examine(
        self,
        files: bytes,
        most_watches: int,
        arena: WriteableBuffer = ...,
        at: int = ...,
        end: int = ...,
        binary_within: int = ...,
        settled: int = ...,
        /,
    ) -> int:
        """With an arena, it also reads the text that they lack, and returns where that ends."""

    def restamp(self, slots: bytes, threads: int, /) -> bytes:
        """Returns those whose stamp changed."""

    def lend(
        self, files: bytes, stamps: bytes, names: bytes, shift: int, last_used: bytearray, now: int, /
    ) -> tuple[bytes, bytes]:
        """Returns `held` and the parts."""

    def drop_text(self, shift: int, regions: bytes, /) -> None: ...
    def weigh_text(self, shift: int, regions: int, /) -> bytes:
        """The bytes in use in each region, as 64-bit numbers."""

def matching(matcher: Matcher, slots: bytes, texts: bytes, /) -> bytes:
    """The slots whose NUL-ended text matches. Raises ValueError if the matcher gives up."""
