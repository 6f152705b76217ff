from typing import NamedTuple, Self, final, type_check_only

LISTING_ROW_FORMAT: str  # of a row of a table of listings, for `struct`: the path's key, and the offset

@final
class Rules:
    """A list of globs, each (flags, prefix, steps, suffix): see native/match/glob.h."""

    def __new__(cls, rules: tuple[tuple[int, bytes, bytes, bytes], ...], /) -> Self: ...
    def skips(self, path: bytes, is_directory: bool, /) -> bool:
        """Whether the last rule that matches is one that does not keep."""

@final
class Layer:
    """Rules, with the event for an entry that they skip. See `layer` in native/tree/visit.h."""

    def __new__(
        cls,
        rules: Rules,
        event: int,
        /,
        *,
        prefix: bytes = b"",
        strip: int = 0,
        only_skips: bool = False,
        base: bytes = b"",
    ) -> Self: ...

@type_check_only
class Listing(NamedTuple):
    """One directory's names, as a pool stores them."""

    offset: int  # of its bytes, in the data that it was read from
    length: int
    stamp: bytes
    path: bytes  # from the pool's tree: empty, or ending in a slash
    kinds: bytes  # a d_type for each name
    names: bytes  # sorted, each ending in NUL
    is_intact: bool

def read_listing(data: bytes | memoryview, offset: int, /) -> Listing | None:
    """The listing at an offset; None if it is too damaged to be taken apart."""

def find_listing(pool: memoryview, tables: tuple[tuple[int, int], ...], path: bytes, /) -> int:
    """The offset of a path's newest listing, or 0 if it has none intact."""

def listing_key(path: bytes, /) -> int:
    """The hash by which a table finds a path's listing."""
