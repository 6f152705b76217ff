from collections.abc import Callable
from typing import Any, Self, final

from .match import Matcher

@final
class Rules:
    """A list of globs, each (flags, prefix, steps, suffix): see native/match/glob.h."""

    def __new__(cls, rules: tuple[tuple[int, bytes, bytes, bytes], ...], /) -> Self: ...

@final
class Walk:
    """One walk of one root. The arguments are the fields of `walk_plan` in native/tree/visit.h."""

    def __new__(
        cls,
        root: int,
        root_device: int,
        shown: bytes,
        absolute: bytes,
        pooled: bytes,
        depths: tuple[int, int],
        kinds: int,
        follow: bool,
        lists_dangling: bool,
        one_file_system: bool,
        prune: bool,
        full_path: bool,
        with_stamps: bool,
        with_notes: bool,
        sizes: tuple[bool, int, int],
        times: tuple[bool, int, int],
        user: tuple[int, int],
        group: tuple[int, int],
        executable: bool,
        empty: bool,
        matchers: tuple[Matcher, ...],
        markers: tuple[bytes, ...],
        vetoes: tuple[bytes, ...],
        pool: bytes | memoryview,
        tables: tuple[tuple[int, int], ...],
        settled: int,
        scope: object,
        enter: Callable[[Any, bytes, int], object],
        trust_key: Callable[[int, bytes, bool], int],
        threads: int,
        open_flags: int,
    ) -> Self: ...
    def advance(
        self, nanoseconds: int, terminator: bytes, mark_directories: bool, /
    ) -> tuple[bytes, bytes, bytes, bytes, bytes, int, bool]:
        """Walk for a while: (paths, kinds, stamps, other events, listings learned, stats so far, ended)."""

def find_listing(pool: memoryview, tables: tuple[tuple[int, int], ...], path: bytes, /) -> int:
    """The offset of a path's newest listing, or 0 if it has none intact."""

def listing_key(path: bytes, /) -> int: ...
def open_below(directory: int, path: bytes, flags: int, /) -> int:
    """openat, for a path of any length. O_NOATIME is dropped where it is refused."""

def stamp_at(directory: int, path: bytes, /) -> bytes:
    """The stamp of a path, following links; of `directory` itself for an empty one."""

def file_system_of(descriptor: int, /) -> tuple[int, int]:
    """The statfs type, and a mount id that this boot never reuses, or 0 where the kernel has none."""

def capabilities() -> int: ...
def coarsen_stamps(nanoseconds: int, /) -> None:
    """Round every stamp down, as an older kernel or file system would. For testing the guards."""
