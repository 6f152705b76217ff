"""The query for matching lines."""

from dejafind.query.reading import ReadSpec
from dejafind.query.record import Record
from dejafind.query.specs import Query


class MatchSpec(Record):
    """Which lines grep selects."""

    patterns: tuple[str, ...] = ()  # any of them
    required: tuple[str, ...] = ()  # and each of these
    forbidden: tuple[str, ...] = ()  # and none of these
    per_file: bool = False  # those two speak of the file, not of the line

    engine: str = "default"  # or "pcre2", or "auto" for whichever takes the pattern
    fixed: bool = False
    case: str = "sensitive"  # or "insensitive" or "smart"
    boundary: str = ""  # or "word" or "line"
    unicode: bool = True
    multiline: bool = False
    dotall: bool = False
    crlf: bool = False
    null_data: bool = False

    invert: bool = False
    max_count: int | None = None
    before: int = 0
    after: int = 0
    passthru: bool = False
    stop_on_nonmatch: bool = False

    binary: str = "skip"  # for a walked file with a NUL; or "report" that it matches; or "text" for all files
    encoding: str = "auto"  # by the byte-order mark; or "none"; or the name of a Python codec


class GrepQuery(Query):
    """The matching lines of some files, and of the regular files under some directories."""

    match: MatchSpec = MatchSpec()
    read: ReadSpec = ReadSpec()
    sort: str = "path"  # or "modified", "accessed" or "created"
    reverse: bool = False
    may_map: bool = True  # treat binary files as ripgrep does those that it maps
    exact_totals: bool = False  # the totals will be shown, so a file that is ruled out must add to them
    output_file: tuple[int, int] = (0, 0)  # the device and inode of a file that walks must leave out

    @property
    def is_in_walk_order(self) -> bool:
        """Whether files are searched in the order in which they are found."""
        return self.sort == "path" and not self.reverse
