"""`deja wc`: GNU wc's command line."""

import _locale
import os
import stat

from dejafind import _native
from dejafind.blocks.inputs import Descriptor, ReadOptions
from dejafind.cli import console
from dejafind.dialects.filter_flags import FilterFlags, filter_flags
from dejafind.dialects.read_flags import READ_FLAGS
from dejafind.engine.wc import Counting, count
from dejafind.errors import DejaError, PoolTruncated, UsageError
from dejafind.flags.parser import parse
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, appends, sets, stores
from dejafind.output.wc_text import STANDARD_INPUT, Printer, column_width, quoted
from dejafind.query import CacheOptions
from dejafind.scan.wc import BYTES, CHARS, LINES, WIDTH, WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from dejafind.cluster.wc import ClusterWc

_ASCII = "ANSI_X3.4-1968"
_TOTALS = ("auto", "always", "only", "never")
_LARGEST_MEASURED_LIST = 10 << 20  # GNU wc does not line up the columns for a longer --files0-from
_LONGEST_LISTED_NAME = 1 << 20  # no path is near this: the list is of something else


class WcFlags(ReadOptions, FilterFlags, CacheOptions):
    starts_indexer = True
    recursive = False
    columns: "Sequence[int]" = ()
    total = "auto"
    name_list: bytes | None = None
    debug = False


def _column(names: str, help: str, column: int) -> Flag:
    return Flag(names, help, appends("columns", lambda _: column))


def _total_choice(text: str) -> str:
    choices = [choice for choice in _TOTALS if choice.startswith(text)]
    if len(choices) != 1:
        raise ValueError(f"expected one of {', '.join(_TOTALS)}")
    return choices[0]


_COUNT_FLAGS = (
    _column("-l --lines", "Count newlines.", LINES),
    _column("-w --words", "Count runs of anything but white space.", WORDS),
    _column("-m --chars", "Count characters. Bytes that are not valid in the locale do not count.", CHARS),
    _column("-c --bytes", "Count bytes.", BYTES),
    _column("-L --max-line-length", "Find how many columns the widest line takes.", WIDTH),
)
_OTHER_GNU_FLAGS = (
    Flag(
        "--files0-from",
        "Count the files named in FILE. Each name ends with NUL; a FILE of - is standard input.",
        stores("name_list", os.fsencode),
        "FILE",
    ),
    Flag(
        "--total",
        "When to print the total: auto, always, only or never. With auto, for more than one file.",
        stores("total", _total_choice),
        "WHEN",
    ),
    Flag("--debug", "Tell on stderr which vector instructions are used.", sets(debug=True)),
)
_TREE_FLAGS = (
    Flag(
        "-r --recursive",
        "Count the files under each directory that `deja find -tf` lists.",
        sets(recursive=True),
    ),
    *filter_flags("--follow"),
    *CACHE_FLAGS,
)

COMMAND = Command(
    "wc",
    "Count lines, words and bytes, as GNU wc does.",
    ["[FLAG...] [FILE...]", "[FLAG...] --files0-from=FILE", "[FLAG...] -r [PATH...]"],
    {
        "What to count": _COUNT_FLAGS,
        "Input and output": _OTHER_GNU_FLAGS,
        "Trees": _TREE_FLAGS,
        "Reading": READ_FLAGS,
    },
    description="Counts print in the order lines, words, characters, bytes, width; with no flag, those of "
    "-l, -w and -c. A FILE may be a URL. With no FILE, or for -, standard input is read.",
    examples=[
        ("-l *.c", "Count the lines of each file, and their total."),
        ("-mL notes.txt", "Count characters, and find the widest line."),
        ("-rl -e py src", "Count the lines of the Python files under src."),
    ],
    abbreviations=True,
)


def run(arguments: list[str]) -> int:
    try:
        return _run(arguments)
    except PoolTruncated:
        raise
    except DejaError as error:  # GNU wc has the one status for every failure
        console.warn(error)
        return 1


def _run(arguments: list[str]) -> int:
    options = WcFlags()
    posix = "POSIXLY_CORRECT" in os.environ
    names = [os.fsencode(name) for name in parse(COMMAND, _as_gnu_reads(arguments, posix), options)]
    columns = options.columns or (LINES, WORDS, BYTES)
    character_set = _character_set()
    utf8 = character_set == "UTF-8"
    if not utf8 and character_set != _ASCII and set(columns) - {LINES, BYTES}:
        raise UsageError(f"cannot count words or characters in {character_set}; use a UTF-8 locale, or C")
    counting = Counting(columns, utf8=utf8, posix=posix)
    cluster = None
    if options.is_offloaded:
        from dejafind.dialects.places import placed_wc

        cluster = placed_wc(options, counting, tell=options.debug)
    if options.debug and options.device == "cpu":
        console.warn(f"using the {_native.current_simd()} kernels")

    if options.recursive:
        from dejafind.dialects.wc_tree import print_trees

        return print_trees(names, counting, options, cluster)
    if not vars(options).keys().isdisjoint(dir(FilterFlags)):
        raise UsageError("the flags that choose files need -r")

    batches: Iterable[list[bytes]] = [names]
    if options.name_list is not None:
        if names:
            extra = quoted(names[0], utf8=utf8, always=True)
            raise UsageError(f"extra operand {extra}: file operands cannot be combined with --files0-from")
        batches, names = _open_name_list(options.name_list, utf8)
    elif not names:
        batches, names = [], [b"-"]
    printer = Printer(counting, column_width(names, counting), only_total=options.total == "only")

    seen = 0
    for batch in batches:
        _count_names(batch, seen, counting, options, printer, cluster)
        seen += len(batch)
    if not seen and options.name_list is None:
        for counted in count([Descriptor(b"", STANDARD_INPUT)], counting, options):
            printer.print(counted)
    if options.total in ("always", "only") or (options.total == "auto" and seen > 1):
        printer.print_total()
    return printer.status


def _character_set() -> str:
    """The C library's name for it. As in GNU wc, any locale that is missing means the C locale."""
    try:
        _locale.setlocale(_locale.LC_ALL, "")
    except _locale.Error:  # type: ignore[attr-defined]
        return _ASCII
    return _locale.nl_langinfo(_locale.CODESET)


def _as_gnu_reads(arguments: list[str], posix: bool) -> "Iterator[str]":
    """Spell out what GNU wc takes for short, which our own flags could make ambiguous, and end the flags at
    the first operand if POSIX is asked for."""
    gnu_names = [flag.names[-1] for flag in (*_COUNT_FLAGS, *_OTHER_GNU_FLAGS)] + ["--help", "--version"]
    with_value = {name for flag in COMMAND.flags() if flag.value for name in flag.names}
    pending = iter(arguments)
    for argument in pending:
        if argument == "--":
            yield from (argument, *pending)
        elif argument == "-" or not argument.startswith("-"):
            yield from ("--", argument, *pending) if posix else (argument,)
        else:
            name, equals, value = argument.partition("=")
            longer = [full for full in gnu_names if full.startswith(name)]
            argument = longer[0] + equals + value if len(longer) == 1 else argument
            yield argument
            last_flag = argument if argument.startswith("--") else "-" + argument[-1]
            if last_flag in with_value and (its_value := next(pending, None)) is not None:
                yield its_value


def _count_names(
    names: list[bytes],
    seen: int,
    counting: Counting,
    options: WcFlags,
    printer: Printer,
    cluster: "ClusterWc | None",
) -> None:
    """Count the names that follow `seen` others, and refuse in its turn each that cannot be a file's."""
    refused = (b"", b"-") if options.name_list == b"-" else (b"",)
    start = 0
    for end in [*(at for at, name in enumerate(names) if name in refused), len(names)]:
        operands = [Descriptor(name, STANDARD_INPUT) if name == b"-" else name for name in names[start:end]]
        for counted in (cluster.count if cluster else count)(operands, counting, options):
            printer.print(counted)
        start = end + 1
        if end == len(names):
            break
        if names[end]:
            printer.fail("when reading file names from standard input, no file name of '-' allowed")
        else:
            place = f"{printer.quote(options.name_list)}:{seen + start}: " if options.name_list else ""
            printer.fail(f"{place}invalid zero-length file name")


def _open_name_list(path: bytes, utf8: bool) -> "tuple[Iterable[list[bytes]], list[bytes]]":
    """The names in batches; and all of them at once, if the list is a small regular file."""
    try:
        descriptor = STANDARD_INPUT if path == b"-" else os.open(path, os.O_RDONLY)
    except OSError as error:
        name = quoted(path, utf8=utf8, always=True)
        raise DejaError(f"cannot open {name} for reading: {error.strerror}") from None
    batches = _listed_names(descriptor, path, utf8)
    status = os.fstat(descriptor) if descriptor >= 0 else None
    if not (status and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_MEASURED_LIST):
        return batches, []
    names = [name for batch in batches for name in batch]
    return [names], names


def _listed_names(descriptor: int, path: bytes, utf8: bool) -> "Iterator[list[bytes]]":
    unfinished = b""
    try:
        while more := os.read(descriptor, 1 << 18):
            *names, unfinished = (unfinished + more).split(b"\0")
            yield names
            if len(unfinished) > _LONGEST_LISTED_NAME:
                raise DejaError(f"{quoted(path, utf8=utf8)}: a name is over 1 MiB; each must end with NUL")
    except OSError as error:
        raise DejaError(f"{quoted(path, utf8=utf8)}: read error: {error.strerror}") from None
    if unfinished:
        yield [unfinished]
