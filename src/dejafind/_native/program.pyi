from typing import Self, final

from .locale_object import Locale
from .match import Matcher

# native/expression/program.h describes these.
OP_TRUE: int
OP_NAME: int
OP_PATH: int
OP_TARGET: int
OP_REGEX: int
OP_TYPE: int
OP_OTHER_TYPE: int
OP_RANGE: int
OP_MODE: int
OP_EMPTY: int
OP_ACCESS: int
OP_PRUNE: int
OP_ACTION: int
FIELD_DEVICE: int
FIELD_INODE: int
FIELD_SIZE: int
FIELD_MTIME: int
FIELD_CTIME: int
FIELD_ATIME: int
FIELD_USED: int
FIELD_LINKS: int
FIELD_USER: int
FIELD_GROUP: int
PROGRAM_END: int
REGEX_GAVE_UP: int
LEFT_TO_CALLER: int

@final
class Program:
    """An expression of find. A step is (operation, operand, low, high, pattern, if false, if true).

    With a pattern, the operand tells whether case is ignored.
    """

    def __new__(
        cls,
        steps: list[tuple[int, int, int, int, bytes, int, int]],
        matchers: tuple[Matcher, ...],
        locale: Locale,
        /,
    ) -> Self: ...

@final
class Outline:
    """A copy of some entries of a Table, in path order. native/expression/outline.h describes it."""

    def __new__(cls, slots: bytes, parents: bytes, kinds: bytes, names: bytes, /) -> Self: ...
    def select(
        self,
        program: Program,
        root: int,
        shown: bytes,
        min_depth: int,
        stamps: bytes,
        left: bytes,
        gives_stamps: bool,
        start: int,
        /,
    ) -> tuple[bytes, bytes, bytes, int]:
        """Some paths, their kinds and stamps, and the number of the entry to go on from."""
