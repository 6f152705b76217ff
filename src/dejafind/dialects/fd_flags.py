"""The flags of `deja find`."""

import os

from dejafind.dialects.filter_flags import FilterFlags, filter_flags
from dejafind.dialects.request import Request
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, appends, stores, whole_number
from dejafind.query.specs import CacheSpec


class FdFlags(FilterFlags):
    """What the flags of COMMAND set."""

    records = (*FilterFlags.records, CacheSpec, Request)

    patterns: tuple[str, ...] = ()  # those of --and
    glob = fixed = prune = False
    absolute = list_details = print0 = quiet = only_one = show_errors = False
    color = "auto"
    hyperlink = "never"
    strip_cwd_prefix: str | None = None
    separator: bytes | None = None
    template: bytes | None = None
    completions: str | None = None
    base_directory: bytes | None = None
    max_results: int | None = None
    threads = batch_size = 0
    max_buffer_time = 0  # accepted, and of no use, since the output is always sorted
    search_paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # each with its words joined by NUL
    batch_commands: tuple[str, ...] = ()


_WHEN = ("auto", "always", "never")


def _thread_count(text: str) -> int:
    if count := whole_number(text):
        return count
    raise ValueError("expected a number above zero")


def _set_max_results(flags: FdFlags, text: str) -> None:
    flags.max_results, flags.only_one = whole_number(text), False


_PATTERN_FLAGS = (
    Flag(
        "-s --case-sensitive",
        "Match case exactly. By default only a capital letter asks for that.",
        {"case": "sensitive"},
    ),
    Flag("-i --ignore-case", "Match either case.", {"case": "insensitive"}),
    Flag("-g --glob", "Read the pattern as a glob that must match the whole name.", {"glob": True}),
    Flag("--regex", "Read the pattern as a regex, which is the default.", {"glob": False}),
    Flag("-F --fixed-strings --literal", "Read the pattern as plain text.", {"fixed": True}),
    Flag("--and", "Require another pattern too. May be repeated.", appends("patterns"), "PATTERN"),
    Flag("-p --full-path", "Match the absolute path and not just the name.", {"full_path": True}),
    Flag("--prune", "Do not enter directories that match.", {"prune": True}),
)

_OUTPUT_FLAGS = (
    Flag("-a --absolute-path", "Print absolute paths.", {"absolute": True}, undo="--relative-path"),
    Flag("-l --list-details", "Print what ls -l says of each result.", {"list_details": True}),
    Flag("-0 --print0", "End each result with NUL, for xargs -0.", {"print0": True}),
    Flag("-c --color", "Colour the output, as LS_COLORS says.", stores("color"), "WHEN", choices=_WHEN),
    Flag(
        "--hyperlink --hyper",
        "Make each path a terminal hyperlink. With auto, only when there is colour.",
        stores("hyperlink"),
        "WHEN",
        choices=_WHEN,
        implied="auto",
    ),
    Flag(
        "--format",
        "Print each result through a template. See -x for its marks.",
        stores("template", os.fsencode),
        "TEMPLATE",
    ),
    Flag("--path-separator", "Print this in place of each slash.", stores("separator", os.fsencode), "TEXT"),
    Flag(
        "--strip-cwd-prefix",
        "Leave out the leading ./ that -0, -x and -X give.",
        stores("strip_cwd_prefix"),
        "WHEN",
        choices=_WHEN,
        implied="always",
    ),
    Flag("--max-results", "Stop after this many results.", _set_max_results, "COUNT"),
    Flag("-1", "Stop after the first result.", {"max_results": None, "only_one": True}),
    Flag("-q --quiet --has-results", "Print nothing; exit 0 if anything matches, else 1.", {"quiet": True}),
    Flag("--show-errors", "Tell of directories that cannot be read, and of loops.", {"show_errors": True}),
)

_COMMAND_FLAGS = (
    Flag(
        "-x --exec",
        "Run a command for each result, several at once. It takes the arguments up to ';' and uses no shell. "
        "{} is the path, {/} its name, {//} its directory, {.} the path without its extension and {/.} the "
        "name without it; {{ and }} are braces. Without a mark, the path is the last argument.",
        appends("commands"),
        "COMMAND",
        rest=True,
    ),
    Flag(
        "-X --exec-batch",
        "Run a command once, with all results as arguments. One mark of -x may say where they go.",
        appends("batch_commands"),
        "COMMAND",
        rest=True,
    ),
    Flag(
        "--batch-size",
        "Give -X at most this many results a run.",
        stores("batch_size", whole_number),
        "COUNT",
    ),
)

_OTHER_FLAGS = (
    Flag(
        "-C --base-directory", "Change to this directory first.", stores("base_directory", os.fsencode), "DIR"
    ),
    Flag("--search-path", "Search this path, in place of the operands.", appends("search_paths"), "DIR"),
    Flag(
        "-j --threads",
        "Use this many threads. The default is one a core.",
        stores("threads", _thread_count),
        "COUNT",
    ),
    Flag(
        "--scheduler",
        "Walk on the workers of the Dask scheduler at ADDRESS. They must see the same paths.",
        stores("scheduler"),
        "ADDRESS",
    ),
    Flag("--max-buffer-time", "", stores("max_buffer_time", whole_number), "MILLISECONDS"),
    Flag(
        "--gen-completions",
        "",
        stores("completions"),
        "SHELL",
        choices=("", "bash", "zsh", "fish", "powershell"),
        implied="",
    ),
    *CACHE_FLAGS,
)

COMMAND = Command(
    "find",
    "Find files and directories by name.",
    ["[FLAG...] [PATTERN] [PATH...]"],
    {
        "Patterns": _PATTERN_FLAGS,
        "Filters": filter_flags("-L --follow --dereference"),
        "Output": _OUTPUT_FLAGS,
        "Commands": _COMMAND_FLAGS,
        "Other": _OTHER_FLAGS,
    },
    description="Prints, in path order, the entries under each PATH whose name holds a match of PATTERN, a "
    "regex. Hidden and ignored entries are skipped. The flags, output and exit status are those of fd.",
    examples=[
        ("nvme linux/", "Names under linux/ that hold 'nvme', in either case."),
        ("-e py -t f --changed-within 1d", "Python files changed in the last day."),
        ("-g '*.orig' -X rm", "Remove every file that ends in .orig."),
        ("--explain nvme", "See what the pool saved."),
    ],
)
