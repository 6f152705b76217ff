"""What grep prints and how it looks. The dialect decides all of it before the search starts."""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.output.grep_links import Hyperlinks


class GrepColors(Record):
    """The escape sequence that starts each part of the output. All are empty without colour."""

    path: bytes = b""
    line: bytes = b""
    column: bytes = b""
    match: bytes = b""
    highlight: bytes = b""  # the rest of a matching line
    end: bytes = b""  # ends any part
    marks_matches: bool = False  # matches have a style, so their places must be found


class GrepOutput(Record):
    """The output of one search. A field that is named like one of ripgrep's flags means the same."""

    # Or "json", "count", "count-matches", "files-with-matches", "files-without-match" or "files".
    mode: str = "lines"
    quiet: bool = False
    stats: bool = False
    include_zero: bool = False

    with_filename: bool = False
    heading: bool = False
    line_number: bool = False
    column: bool = False
    byte_offset: bool = False

    only_matching: bool = False
    vimgrep: bool = False
    trim: bool = False
    max_columns: int = 0  # 0 is no limit
    max_columns_preview: bool = False
    replacement: bytes | None = None

    null: bool = False
    path_separator: bytes = b""
    context_separator: bytes | None = b"--"
    match_field_separator: bytes = b":"
    context_field_separator: bytes = b"-"
    colors: GrepColors = GrepColors()
    links: "Hyperlinks | None" = None
