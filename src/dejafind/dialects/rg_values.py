"""What the flags of `deja grep` set, and the actions of those that do more than store a value."""

import os

from dejafind.dialects.read_flags import byte_count
from dejafind.dialects.request import Request
from dejafind.flags.table import FlagValues, appends, whole_number
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import CacheSpec, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.flags.table import Action

NO_IGNORE = dict.fromkeys(("ignore_dot", "git_ignore", "git_exclude", "git_global", "ignore_parent"), False)
_ESCAPES = {b"0": b"\0", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\\": b"\\"}


class RgRequest(Request):
    """A search and its output. Without a query, `output.mode` tells what to print instead."""

    query: GrepQuery | None
    output: GrepOutput
    messages: bool  # tell of files that cannot be read
    ignore_messages: bool = True  # and of bad lines in ignore files
    # `run` makes `output.links` from these, since that may start a program.
    link_format: str = ""
    hostname_program: str = ""
    types: tuple[tuple[str, tuple[str, ...]], ...] = ()  # for --type-list: each name, with its globs


class RgFlags(FlagValues):
    """The command line as it was given. rg.py freezes it, and nothing outside the dialect sees it."""

    records = (MatchSpec, WalkRules, ReadSpec, CacheSpec, GrepQuery, GrepOutput, RgRequest)

    mode = "lines"  # as in GrepOutput; or "type-list", "pcre2-version" or "generate", which search nothing
    generate = ""  # the kind of page
    reads_config = messages = True
    explain = False

    pattern_sources: tuple[tuple[str, bool], ...] = ()  # each with whether it names a file of patterns
    around: int | None = None
    lines_before: int | None = None
    lines_after: int | None = None

    unrestricted = 0  # how often -u was given
    ignore_dot = uses_ignore_files = True
    globs_ignore_case = False
    plain_globs: tuple[bytes, ...] = ()
    caseless_globs: tuple[bytes, ...] = ()
    type_changes: tuple[tuple[str, str], ...] = ()  # ("add", "clear", "select" or "reject", its value)

    # None leaves the choice to other flags and to the terminal.
    with_filename: bool | None = None
    heading: bool | None = None
    line_number: bool | None = None
    column: bool | None = None
    color = "auto"
    color_settings: tuple[tuple[str, str, str], ...] = ()


def unescaped(text: str) -> bytes:
    """The bytes of a separator, in which \\t, \\n, \\r, \\0, \\\\ and \\xFF are escapes."""
    result, rest = b"", os.fsencode(text)
    while rest:
        plain, backslash, rest = rest.partition(b"\\")
        result += plain
        if rest[:1] in _ESCAPES:
            result, rest = result + _ESCAPES[rest[:1]], rest[1:]
        elif rest[:1] == b"x" and len(rest) >= 3 and not rest[1:3].strip(b"0123456789abcdefABCDEF"):
            result, rest = result + bytes([int(rest[1:3], 16)]), rest[3:]
        else:
            result += backslash
    return result


def one_byte(text: str) -> bytes:
    """Convert the value of --path-separator, which may be empty."""
    if len(separator := unescaped(text)) > 1:
        raise ValueError("expected one byte")
    return separator


def codec_name(label: str) -> str:
    """Convert the value of --encoding."""
    from dejafind.scan.grep_decoding import codec_for

    return label if label in ("auto", "none") else codec_for(label)


def check_size(flags: RgFlags, text: str) -> None:
    """The action of a flag that takes a size and has no effect."""
    byte_count(text)


def stores_context(name: str) -> "Action":
    """The action of -A, -B or -C, each of which ends --passthru."""

    def choose(flags: RgFlags, text: str) -> None:
        setattr(flags, name, whole_number(text))
        flags.passthru = False

    return choose


def stores_order(reverse: bool) -> "Action":
    """The action of --sort or --sortr."""

    def choose(flags: RgFlags, key: str) -> None:
        flags.sort, flags.reverse = ("path", False) if key == "none" else (key, reverse)

    return choose


def appends_type_change(change: str) -> "Action":
    """The action of a flag about file types. They apply once all flags are read."""
    return appends("type_changes", lambda text: (change, text))


def set_preprocessor(flags: RgFlags, program: str) -> None:
    """The action of --pre, which ends -z unless the program is empty."""
    flags.preprocessor = program
    if program:
        flags.decompress = False


def unrestrict(flags: RgFlags, _: str) -> None:
    """The action of -u, which lifts one more filter each time."""
    flags.unrestricted += 1
    if flags.unrestricted == 1:
        flags.update(NO_IGNORE)
    elif flags.unrestricted == 2:
        flags.hidden = True
    elif flags.unrestricted == 3:
        flags.binary = "report"
    else:
        raise ValueError("it can be given at most three times")


def leave_json(flags: RgFlags, _: str) -> None:
    """The action of --no-json, which leaves any other mode as it is."""
    if flags.mode == "json":
        flags.mode = "lines"


def set_page(flags: RgFlags, kind: str) -> None:
    """The action of --generate."""
    flags.mode, flags.generate = "generate", kind


def color_setting(text: str) -> tuple[str, str, str]:
    """Convert the value of --colors. The import waits until then, as most searches have no colour."""
    from dejafind.output.grep_colors import parse_color_setting

    return parse_color_setting(text)


def link_format(text: str) -> str:
    """Convert the value of --hyperlink-format."""
    from dejafind.output.grep_links import parse_link_format

    return parse_link_format(text)
