from collections.abc import Sequence
from typing import Final, Self, TypeAlias, TypedDict, final, type_check_only

# From native/match/characters.h and literals.h.
SIDE_EDGE: Final[int]
SIDE_LINE_FEED: Final[int]
SIDE_CARRIAGE_RETURN: Final[int]
SIDE_ASCII_WORD: Final[int]
SIDE_WIDE_WORD: Final[int]
SIDE_OTHER: Final[int]
SIDE_INVALID: Final[int]
SIDE_COUNT: Final[int]
ANYWHERE: Final[int]
MAX_SIMD_LITERALS: Final[int]
MAX_PROBE_OFFSET: Final[int]

# From native/match/bit_streams.h.
STREAM_CLASS: Final[int]
STREAM_AND: Final[int]
STREAM_OR: Final[int]
STREAM_FILL: Final[int]
STREAM_WORDS: Final[int]

# From native/match/nfa.h.
OP_MATCH: Final[int]
OP_BYTE: Final[int]
OP_CHARACTER: Final[int]
OP_SPLIT: Final[int]
OP_ASSERT: Final[int]
OP_SAVE: Final[int]
OP_BACKREFERENCE: Final[int]
INSTRUCTION_WORDS: Final[int]
READS_BYTES: Final[int]
READS_CHARACTERS: Final[int]

# From native/match/glob.h.
STEP_ONE: Final[int]
STEP_MANY: Final[int]
STEP_DIRECTORIES: Final[int]
STEP_OPEN: Final[int]
STEP_OR: Final[int]
STEP_CLOSE: Final[int]
MAX_GLOB_STEPS: Final[int]
RULE_KEEPS: Final[int]
RULE_DIRECTORIES_ONLY: Final[int]
RULE_FILES_ONLY: Final[int]
RULE_WHOLE_PATH: Final[int]

@type_check_only
class LiteralPlan(TypedDict):
    """A search for strings. `literals` in native/match/literals.h explains the fields."""

    joined: bytes
    starts: list[int]
    ranks: list[int]
    caseless: bool
    kelvin: bool
    long_s: bool
    folds: list[int]
    probes: list[int]
    key_width: int
    before: int
    after: int
    has_empty: bool

@type_check_only
class StreamPlan(TypedDict):
    """A prefilter by classes of bytes. `stream_program` in native/match/bit_streams.h explains the fields."""

    code: list[int]
    bitmaps: bytes
    longest: int  # -1 for no bound
    shortest: int  # so many bytes from the start of a match hold no terminator
    is_exact: bool

@type_check_only
class ProgramPlan(TypedDict):
    """An automaton. `nfa` in native/match/nfa.h explains the fields."""

    code: list[int]
    bounds: list[int]
    starts: list[int]
    reads: int

# The pattern, PCRE2's options, and whether a subject may be searched a slice of starting positions at a time.
Pcre2Plan: TypeAlias = tuple[bytes, int, bool]

# The program, `uppers` and `is_utf8` of native/match/backreferences.h.
BackreferencePlan: TypeAlias = tuple[ProgramPlan, list[int], bool]

@final
class Matcher:
    """Made by match/pattern.py. Raises ValueError if PCRE2 refuses the pattern or gives up on a text."""

    def __new__(
        cls,
        terminator: bytes,
        /,
        *,
        multiline: bool = False,
        crlf: bool = False,
        word: Sequence[int] = (),
        literals: LiteralPlan | None = None,
        before_literal: int = -1,
        streams: StreamPlan | None = None,
        program: ProgramPlan | None = None,
        pcre2: Pcre2Plan | None = None,
        posix: bool = False,
        backreferences: BackreferencePlan | None = None,
    ) -> Self: ...
    def records(self, text: bytes, /) -> list[tuple[int, int]]:
        """The start and end of each record that holds a match."""

    def spans(self, subject: bytes, group: int = 0, /) -> list[tuple[int, int]]:
        """Where each match in one record is, or a group of it: (-1, -1) if that took no part."""

    def pcre2_groups(self) -> tuple[int, dict[str, int]]:
        """How many groups PCRE2 counts, and their names."""

def pcre2_version() -> tuple[str, bool]:
    """The library's version and whether it has a JIT; OSError if it cannot be loaded."""

def cancel_on(flag: bytearray | None, /) -> None:
    """Make slow matching on the calling thread give up once `flag[0]` is not zero. None ends that.

    The match fails with the reason "the search was cancelled". A flag that has been set must stay set.
    """

def assertion_mask(before: int, after: int, /) -> int:
    """The assertion that allows these sides before and after a position. Each is a sum of `1 << SIDE_*`."""

def pack_glob_step(kind: int, members: bytes, /) -> bytes:
    """One step of a rule for `Rules`. `members` has a bit for each byte that it accepts, the lowest first."""
