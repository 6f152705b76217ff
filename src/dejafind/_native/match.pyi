from collections.abc import Sequence
from typing import Self, TypeAlias, final

# Each is the fields of a struct in native/match, in order.
LiteralPlan: TypeAlias = tuple[bytes, list[int], list[int], bool, bool, bool, list[int], int, int, int]
ProgramPlan: TypeAlias = tuple[list[int], list[int], list[int], int]
Pcre2Plan: TypeAlias = tuple[bytes, int, bool]

@final
class Matcher:
    """Made by match/pattern.py. ValueError is PCRE2 refusing the pattern or, from a method, giving up."""

    def __new__(
        cls,
        terminator: bytes,
        /,
        *,
        multiline: bool = False,
        crlf: bool = False,
        word: Sequence[int] = (),
        literals: LiteralPlan | None = None,
        program: ProgramPlan | None = None,
        pcre2: Pcre2Plan | None = None,
    ) -> Self: ...
    def records(self, text: bytes, /) -> list[tuple[int, int]]:
        """The start and end of each record that holds a match."""

    def spans(self, subject: bytes, group: int = 0, /) -> list[tuple[int, int]]:
        """Where each match in one record is, or a group of it: (-1, -1) if that took no part."""

    def pcre2_groups(self) -> tuple[int, dict[str, int]]:
        """How many groups PCRE2 counts, and their names."""

def pcre2_version() -> tuple[str, bool]:
    """The library's version and whether it has a JIT; OSError if it cannot be loaded."""
