from collections.abc import Callable
from typing import NamedTuple, Self, TypedDict, final, type_check_only

from dejafind.tree.scopes import Scope

from .entry import *  # noqa: F403
from .locale_object import *  # noqa: F403
from .match import Matcher
from .program import *  # noqa: F403
from .program import Program as Program

# The codes of events. native/tree/visit.h describes them.
WALK_REUSED: int
WALK_READ_NEW: int
WALK_READ_CHANGED: int
WALK_READ_RECENT: int
WALK_READ_UNTRUSTED: int
WALK_READ_DAMAGED: int
WALK_LOOP: int
WALK_GAVE_UP: int
WALK_VETOED: int
WALK_OTHER_FILE_SYSTEM: int
WALK_BY_GLOB: int
WALK_BY_TYPE: int
WALK_BY_IGNORE_FILE: int
WALK_BY_GIT: int
WALK_HIDDEN: int

@type_check_only
class WalkEvent(NamedTuple):
    """Something that happened at a path, other than its being selected."""

    code: int  # one of the above, or an errno
    path: bytes  # from the root
    depth: int  # for WALK_LOOP, that of the ancestor

@type_check_only
class WalkSlice(NamedTuple):
    """What a walk found in one slice of time."""

    paths: bytes  # this and the next two are those of a Batch
    kinds: bytes
    stamps: bytes
    events: list[WalkEvent]
    listings: bytes  # new ones to remember, packed end to end
    statted: int  # how many entries needed a stat
    ended: bool

@type_check_only
class WalkPlan(TypedDict):
    """What `Walk` runs. `walk_plan` in native/tree/visit.h describes the fields."""

    root: int
    root_device: int
    open_flags: int
    threads: int
    count_processors: Callable[[], int]
    # Where to go.
    max_depth: int
    follow: bool
    one_file_system: bool
    prune: bool
    ignore_containing: tuple[bytes, ...]
    markers: tuple[bytes, ...]
    scope: Scope
    enter: Callable[[Scope, bytes, int], Scope]
    # What to select.
    min_depth: int
    kinds: int
    lists_dangling: bool
    follows_as_fts: bool
    matchers: tuple[Matcher, ...]
    full_path: bool
    absolute: bytes
    by_size: bool
    sizes: tuple[int, int]
    by_time: bool
    times: tuple[int, int]
    user: tuple[int, int]
    group: tuple[int, int]
    executable: bool
    empty: bool
    program: Program | None
    contents_first: bool
    # What to give.
    shown: bytes
    terminator: bytes
    mark_directories: bool
    with_stamps: bool
    with_all_events: bool
    # What to reuse and remember.
    pool: bytes | memoryview
    tables: tuple[tuple[int, int], ...]
    pooled: bytes
    settled: int
    learns: bool
    trust_key: Callable[[int, bytes, bool], int]

@final
class Walk:
    """One walk of one root."""

    def __new__(cls, plan: WalkPlan, /) -> Self: ...
    def advance(self, nanoseconds: int, /) -> WalkSlice:
        """Walk for about this long. No thread of the walk outlives the call."""
