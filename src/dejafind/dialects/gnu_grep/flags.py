"""GNU grep's flags. An action that refuses its value raises BadValue with GNU grep's words."""

import os

from dejafind.errors import UsageError
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, FlagValues, appends, stores
from dejafind.output.gnu_grep import GnuOutput
from dejafind.query.gnu_grep import GnuMatchSpec
from dejafind.query.specs import CacheSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.flags.table import Action

_LARGEST = 1 << 61  # more than any real count, yet C can add two
_DIRECTORY_ACTIONS = ("read", "recurse", "skip")
_BINARY_TYPES = {"binary": "report", "text": "text", "without-match": "skip"}
_COLOR_WORDS = {"always": "always yes force", "never": "never no none", "auto": "auto tty if-tty"}


class BadValue(UsageError, ValueError):
    """The value of a flag is wrong, or conflicts with an earlier one."""


class Misuse(ValueError):
    """A mistake after which GNU grep prints its usage. The message may be empty."""

    status = 2


class BadChoice(Misuse):
    """The value of --directories is none of its choices."""

    status = 1


class GnuFlags(FlagValues):
    """What the flags of COMMAND set."""

    records = (GnuMatchSpec, GnuOutput, CacheSpec)

    syntax = ""  # until a flag chooses
    binary = "report"
    pattern_sources: tuple[tuple[str, bool], ...] = ()  # each with whether it names a file
    word = whole = count = quiet = follow = explain = wants_help = wants_version = False
    messages = True
    listing = ""  # the mode that -l or -L asks for
    max_count: int | None = None
    lines_before: int | None = None
    lines_after: int | None = None
    around: int | None = None
    names_files: bool | None = None
    label = b"(standard input)"
    color = "never"
    directories = "read"
    devices = ""  # or "read" or "skip"; by default only those that are named are read
    file_filters: tuple[tuple[str, str], ...] = ()  # "include", "exclude" or "exclude-from", and its value
    excluded_directories: tuple[bytes, ...] = ()


def _syntax(name: str) -> "Action":
    def choose(flags: GnuFlags, _: str) -> None:
        if flags.syntax not in ("", name):
            raise BadValue("conflicting matchers specified")
        flags.syntax = name

    return choose


def _integer(text: str) -> int | None:
    """As strtoimax reads all of a text; None if it cannot."""
    signed = text.lstrip(" \t\n\v\f\r")
    digits = signed[1:] if signed.startswith(("+", "-")) else signed
    if not (digits.isascii() and digits.isdigit()):
        return None
    size = min(int(digits.lstrip("0")[:20] or 0), _LARGEST)
    return -size if signed[0] == "-" else size


def context_length(text: str) -> int:
    """Convert the value of -A, -B or -C, or the digits of -NUM."""
    if (length := _integer(text)) is None or length < 0:
        raise BadValue(f"{text}: invalid context length argument")
    return length


def _max_count(text: str) -> int | None:
    if (count := _integer(text)) is None:
        raise BadValue("invalid max count")
    return None if count < 0 else count


def _binary_type(text: str) -> str:
    if text not in _BINARY_TYPES:
        raise BadValue("unknown binary-files type")
    return _BINARY_TYPES[text]


def _device_action(text: str) -> str:
    if text not in ("read", "skip"):
        raise BadValue("unknown devices method")
    return text


def _directory_action(text: str) -> str:
    meant = [action for action in _DIRECTORY_ACTIONS if action.startswith(text)]
    if len(meant) != 1:
        problem = f"{'ambiguous' if meant else 'invalid'} argument '{text}' for '--directories'"
        choices = "".join([f"\n  - '{action}'" for action in _DIRECTORY_ACTIONS])
        raise BadChoice(f"{problem}\nValid arguments are:{choices}")
    return meant[0]


def _set_color(flags: GnuFlags, text: str) -> None:
    meant = [when for when, words in _COLOR_WORDS.items() if text.lower() in words.split()]
    flags.update({"color": meant[0]} if meant else {"wants_help": True})


def _filter(kind: str) -> "Action":
    return appends("file_filters", lambda text: (kind, text))


_PATTERNS = (
    Flag("-G --basic-regexp", "Read patterns as basic regexes, which is the default.", _syntax("basic")),
    Flag("-E --extended-regexp", "Read patterns as extended regexes.", _syntax("extended")),
    Flag("-F --fixed-strings --fixed-regexp", "Read patterns as plain text.", _syntax("fixed")),
    Flag("-P --perl-regexp", "Read the pattern as a regex of PCRE2.", _syntax("perl")),
    Flag(
        "-e --regexp",
        "Search for PATTERNS, one on each line. It may be repeated, and then no operand is a pattern.",
        appends("pattern_sources", lambda text: (text, False)),
        "PATTERNS",
    ),
    Flag(
        "-f --file",
        "Take patterns from the lines of FILE. An empty file has none, and so matches nothing.",
        appends("pattern_sources", lambda text: (text, True)),
        "FILE",
    ),
    Flag("-i --ignore-case -y", "Ignore case, as the locale defines it.", {"case": "insensitive"}),
    Flag("--no-ignore-case", "Let case matter, which is the default.", {"case": "sensitive"}),
    Flag("-w --word-regexp", "Match only where no letter, digit or _ is on either side.", {"word": True}),
    Flag("-x --line-regexp", "Match only whole lines.", {"whole": True}),
    Flag("-v --invert-match", "Select the lines that do not match.", {"invert": True}),
    Flag("-z --null-data", "End lines with NUL, in the input and the output.", {"null_data": True}),
)
_RESULTS = (
    Flag("-c --count", "Print the number of selected lines in each file.", {"count": True}),
    Flag(
        "-l --files-with-matches", "Name the files with a selected line.", {"listing": "files-with-matches"}
    ),
    Flag("-L --files-without-match", "Name the files without one.", {"listing": "files-without-match"}),
    Flag(
        "-o --only-matching", "Print each match that is not empty, on its own line.", {"only_matching": True}
    ),
    Flag(
        "-q --quiet --silent", "Print nothing, and exit with 0 at the first selected line.", {"quiet": True}
    ),
    Flag(
        "-m --max-count",
        "Stop each file after NUM selected lines. Standard input is left just after the last, if it can be.",
        stores("max_count", _max_count),
        "NUM",
    ),
    Flag("-s --no-messages", "Say nothing of files that cannot be read.", {"messages": False}),
    Flag(
        "--color --colour",
        "Colour the output: always, never, or auto for a terminal. GREP_COLORS chooses the colours.",
        _set_color,
        "WHEN",
        tuple(_COLOR_WORDS),
        implied="auto",
    ),
    Flag("--line-buffered", "Accepted; output is never held back while input is awaited.", {}),
)
_PREFIXES = (
    Flag("-n --line-number", "Print the number of each line.", {"line_number": True}),
    Flag(
        "-b --byte-offset", "Print the offset of each line, or with -o of each match.", {"byte_offset": True}
    ),
    Flag("-H --with-filename", "Print the name of the file, even if there is one.", {"names_files": True}),
    Flag("-h --no-filename", "Leave out the names of the files.", {"names_files": False}),
    Flag("--label", "Call standard input LABEL.", stores("label", os.fsencode), "LABEL"),
    Flag("-T --initial-tab", "Pad the numbers, and start the text at a tab stop.", {"initial_tab": True}),
    Flag("-Z --null", "Follow the name of a file with NUL.", {"null": True}),
)
_CONTEXT = (
    Flag(
        "-A --after-context", "Print NUM lines after each one.", stores("lines_after", context_length), "NUM"
    ),
    Flag("-B --before-context", "Print NUM lines before it.", stores("lines_before", context_length), "NUM"),
    Flag(
        "-C --context",
        "Print NUM lines on each side that -A or -B does not set. -NUM means the same.",
        stores("around", context_length),
        "NUM",
    ),
    Flag("--group-separator", "Part groups by TEXT, not --.", stores("group_separator", os.fsencode), "TEXT"),
    Flag("--no-group-separator", "Print no line between groups.", {"group_separator": None}),
)
_FILES = (
    Flag(
        "-r --recursive",
        "Search all files under each directory, or the current one. Only links that are named are followed.",
        {"directories": "recurse"},
    ),
    Flag(
        "-R --dereference-recursive",
        "The same, through all links.",
        {"directories": "recurse", "follow": True},
    ),
    Flag(
        "--include",
        "Search the files whose names match GLOB. The last --include or --exclude that matches decides; "
        "if none does, a file is searched unless the first of them is --include.",
        _filter("include"),
        "GLOB",
    ),
    Flag("--exclude", "Skip the files whose names match GLOB.", _filter("exclude"), "GLOB"),
    Flag(
        "--exclude-from", "Take globs for --exclude from the lines of FILE.", _filter("exclude-from"), "FILE"
    ),
    Flag(
        "--exclude-dir",
        "Skip the directories whose names match GLOB.",
        appends("excluded_directories", os.fsencode),
        "GLOB",
    ),
    Flag(
        "-d --directories",
        "What to do with a directory: read it, which fails; skip it; or recurse.",
        stores("directories", _directory_action),
        "ACTION",
        _DIRECTORY_ACTIONS,
    ),
    Flag(
        "-D --devices",
        "Whether to read or skip devices, FIFOs and sockets. By default -r skips those that are not named.",
        stores("devices", _device_action),
        "ACTION",
        ("read", "skip"),
    ),
    Flag(
        "--binary-files",
        "What a NUL or bad encoding means: binary only notes a match, text prints it, and without-match "
        "passes over it.",
        stores("binary", _binary_type),
        "TYPE",
        tuple(_BINARY_TYPES),
    ),
    Flag("-a --text", "The same as --binary-files=text.", {"binary": "text"}),
    Flag("-I", "The same as --binary-files=without-match.", {"binary": "skip"}),
    Flag("-U --binary", "Accepted; it has an effect only on Windows.", {}),
)

COMMAND = Command(
    "gnu-grep",
    "Search the contents of files, as GNU grep does.",
    [
        "[OPTION]... PATTERNS [FILE]...",
        "[OPTION]... -e PATTERNS... [FILE]...",
        "[OPTION]... -f FILE... [FILE]...",
    ],
    {
        "Patterns": _PATTERNS,
        "Results": _RESULTS,
        "Before each line": _PREFIXES,
        "Context": _CONTEXT,
        "Files": _FILES,
        "Memory": CACHE_FLAGS,
    },
    description="Prints the lines that match any of the patterns. Without a FILE, or for -, it reads "
    "standard input. No ignore file is obeyed, and hidden files are searched. The status is 0 if a line was "
    "selected, 1 if none was, and 2 after an error.",
    examples=[
        ("-rn TODO src", "Find TODO under src, with line numbers."),
        ("-rlE 'colou?r' --include='*.css' .", "Name the style sheets that have either spelling."),
        (r"-o '\<\(.\).*\1\>' words", "Print the longest stretches that start and end with one letter."),
    ],
    abbreviations=True,
)
