"""What find's options set."""

from dejafind.query.record import Record

SECOND = 10**9
DAY = 86400 * SECOND
NO_LIMIT = 1 << 31


class Options(Record):
    """What holds for the whole run."""

    links: str = "P"  # or "H" or "L", as those flags
    min_depth: int = 0
    max_depth: int = NO_LIMIT
    contents_first: bool = False
    one_file_system: bool = False
    ignores_races: bool = False
    start_list: bytes | None = None  # the file of -files0-from
    debug: tuple[str, ...] = ()
    began: int = 0  # in nanoseconds since 1970
    is_posix: bool = False  # POSIXLY_CORRECT is set
