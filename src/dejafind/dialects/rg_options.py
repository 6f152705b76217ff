"""What the flags of `deja grep` set, and the defaults that depend on other flags and on the terminal."""

import os

from dejafind.engine.grep import GrepOptions
from dejafind.output.grep_colors import Colors, Links

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class RgFlags(GrepOptions):
    starts_indexer = True
    # "lines", "json", "count", "count-matches", "files-with-matches", "files-without-match",
    # or one that searches nothing: "files", "type-list", "pcre2-version", "generate".
    mode = "lines"
    generate = ""
    pattern_sources: "Sequence[tuple[str, bool]]" = ()  # each with whether it names a file
    reads_config = True
    quiet = False
    stats = False
    messages = True
    ignore_messages = True

    unrestricted = 0
    uses_ignore_files = True
    plain_globs: "Sequence[bytes]" = ()
    caseless_globs: "Sequence[bytes]" = ()
    globs_ignore_case = False
    type_changes: "Sequence[tuple[str, str]]" = ()  # ("add", "clear", "select" or "reject", its value)

    # None until `settle` decides.
    around: int | None = None
    lines_before: int | None = None
    lines_after: int | None = None
    with_filename: bool | None = None
    heading: bool | None = None
    line_number: bool | None = None
    column: bool | None = None

    byte_offset = False
    only_matching = False
    vimgrep = False
    trim = False
    include_zero = False
    max_columns = 0
    max_columns_preview = False
    replacement: bytes | None = None
    null = False
    path_separator = b""
    context_separator: bytes | None = b"--"
    match_field_separator = b":"
    context_field_separator = b"-"
    color = "auto"
    color_settings: "Sequence[tuple[str, str, str]]" = ()
    link_format = ""
    hostname_program = ""

    def settle(self, *, is_one_file: bool, is_only_stdin: bool) -> None:
        """Decide all that no flag did."""
        is_terminal = os.isatty(1)
        if self.mode == "count-matches" and self.invert:
            self.mode = "count"
        elif self.mode == "count" and self.only_matching:
            self.mode = "count-matches"
        self.exact_totals = self.stats = self.stats or self.mode == "json"
        self.before = (self.around if self.lines_before is None else self.lines_before) or 0
        self.after = (self.around if self.lines_after is None else self.lines_after) or 0
        self.heading = not self.vimgrep and (is_terminal if self.heading is None else self.heading)
        if self.with_filename is None:
            self.with_filename = self.vimgrep or not is_one_file
        if self.column is None:
            self.column = self.vimgrep
        if self.line_number is None:
            is_read_by_a_person = is_terminal and not is_only_stdin
            self.line_number = self.mode == "json" or is_read_by_a_person or self.column or self.vimgrep

        in_color = self.color in ("always", "ansi")
        if self.color == "auto" and is_terminal:
            in_color = os.environ.get("TERM", "dumb") != "dumb" and "NO_COLOR" not in os.environ
        self.colors = Colors(self.color_settings if in_color else None)
        self.links = Links(self.link_format, self.hostname_program) if in_color and self.link_format else None

        self.globs = [(glob, self.globs_ignore_case) for glob in self.plain_globs]
        self.globs += [(glob, True) for glob in self.caseless_globs]
        if not self.uses_ignore_files:
            self.ignore_files = ()

    def spelled(self, name: bytes) -> bytes:
        return name.replace(b"/", self.path_separator) if self.path_separator else name

    def label(self, name: bytes) -> bytes:
        """A path that stands alone: spelled, coloured and linked."""
        text = self.colors.path + self.spelled(name) + self.colors.end
        return self.links.around(text, name) if self.links else text
