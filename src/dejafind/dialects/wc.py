"""`deja wc`: GNU wc's command line."""

import _signal  # type: ignore[import-not-found]
import os
import stat

from dejafind import _native
from dejafind.dialects.read_flags import READ_FLAGS
from dejafind.dialects.request import Request
from dejafind.engine.wc import WcSearch
from dejafind.errors import DejaError, UsageError, describe
from dejafind.flags import parser
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, FlagValues, appends, stores
from dejafind.output.wc_text import (
    WIDTH_FOR_UNKNOWN_SIZE,
    WcPrinter,
    quoted,
    width_for_counts,
    width_for_names,
)
from dejafind.query.inputs import Descriptor
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import CacheSpec, Query
from dejafind.query.statistics import Statistics
from dejafind.query.wc import WcQuery
from dejafind.scan.wc import BYTES, CHARS, LINES, WIDTH, WORDS
from dejafind.system.environment import character_set

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.query.inputs import Operand

_ASCII = "ANSI_X3.4-1968"
_TOTALS = ("auto", "always", "only", "never")
_LARGEST_MEASURED_LIST = 10 << 20  # GNU wc does not line up the columns for a longer --files0-from
_LONGEST_LISTED_NAME = 1 << 20  # no path is nearly so long, so such a list lacks its NULs


class WcFlags(FlagValues):
    """What the flags of COMMAND set. The filters of -r are imported only when they are needed."""

    records = (ReadSpec, CacheSpec, Query, Request)

    recursive = debug = False
    columns: tuple[int, ...] = ()
    total = "auto"
    name_list: bytes | None = None

    @classmethod
    def declares(cls, name: str) -> bool:
        if super().declares(name):
            return True
        from dejafind.dialects.filter_flags import FilterFlags

        return FilterFlags.declares(name)

    def filters(self) -> dict[str, object]:
        """The settings that belong to FilterFlags."""
        is_own = super().declares
        return {name: value for name, value in vars(self).items() if not is_own(name)}


class WcRequest(Request):
    """A count. Its query has rules only with -r, and no operands with --files0-from."""

    query: WcQuery
    total: str
    name_list: bytes | None
    debug: bool
    refusal: DejaError | None  # a fault of the command line, which is reported after the line of --debug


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
    Flag("--debug", "Tell on stderr which vector instructions are used.", {"debug": True}),
)
_ZIP_HELP = "Count the text in compressed files, which are known by their suffix as in `deja grep -z`."


def _tree_flags() -> tuple[Flag, ...]:
    from dejafind.dialects.filter_flags import filter_flags

    help = "Count the files under each directory that `deja find -tf` lists."
    return Flag("-r --recursive", help, {"recursive": True}), *filter_flags("--follow"), *CACHE_FLAGS


COMMAND = Command(
    "wc",
    "Count lines, words and bytes, as GNU wc does.",
    ["[FLAG...] [FILE...]", "[FLAG...] --files0-from=FILE", "[FLAG...] -r [PATH...]"],
    {
        "What to count": _COUNT_FLAGS,
        "Input and output": _OTHER_GNU_FLAGS,
        "Archives": (Flag("-z --search-zip", _ZIP_HELP, {"decompress": True}),),
        "Trees": _tree_flags,
        "Reading": READ_FLAGS,
    },
    description="Counts print in the order lines, words, characters, bytes, width; with no flag, those of "
    "-l, -w and -c. A FILE may be a URL. With no FILE, or for -, standard input is read.",
    examples=[
        ("-l *.c", "Count the lines of each file, and their total."),
        ("-mL notes.txt", "Count characters, and find the widest line."),
        ("-lz app.log*", "Count the lines of some logs, compressed or not."),
        ("-rl -e py src", "Count the lines of the Python files under src."),
    ],
    abbreviations=True,
)


def parse(arguments: "Sequence[str]", ctx: "Context") -> WcRequest:
    """Read a command line of GNU wc."""
    flags = WcFlags()
    posix = b"POSIXLY_CORRECT" in ctx.env
    names = parser.as_paths(parser.parse(COMMAND, _as_gnu_reads(arguments, posix), flags))
    columns = set(flags.columns or (LINES, WORDS, BYTES))
    characters = character_set(ctx.env) or _ASCII  # as in GNU wc, a missing locale means the C locale
    if characters not in ("UTF-8", _ASCII) and columns - {LINES, BYTES}:
        raise UsageError(f"cannot count words or characters in {characters}; use a UTF-8 locale, or C")
    operands = _operands(names, ctx)
    if not names and flags.name_list is None:
        operands = (b"",) if flags.recursive else (Descriptor(b"", ctx.stdin),)
    query = WcQuery(
        operands=operands,
        columns=tuple(sorted(columns)),
        utf8=characters == "UTF-8",
        posix=posix,
        read=ReadSpec(**flags.shared_with(ReadSpec)),
        cache=CacheSpec(starts_indexer=True, **flags.shared_with(CacheSpec)),
        **flags.shared_with(Query),
    )
    refusal = None
    try:
        _refuse_conflicts(flags, names, utf8=query.utf8)
        if flags.recursive:
            query = _with_walk(query, flags, names, ctx)
    except DejaError as error:
        refusal = error
    reads_input = flags.name_list is not None
    return WcRequest(query=query, reads_input=reads_input, refusal=refusal, **flags.shared_with(WcRequest))


def _operands(names: "Iterable[bytes]", ctx: "Context") -> "tuple[Operand, ...]":
    return tuple([Descriptor(name, ctx.stdin) if name == b"-" else name for name in names])


def _refuse_conflicts(flags: WcFlags, names: list[bytes], *, utf8: bool) -> None:
    if flags.recursive:
        if flags.name_list is not None:
            raise UsageError("-r cannot be used with --files0-from")
        if b"" in names:
            raise UsageError("invalid zero-length file name")
    elif flags.filters():
        raise UsageError("the flags that choose files need -r")
    elif names and flags.name_list is not None:
        extra = quoted(names[0], utf8=utf8, always=True)
        raise UsageError(f"extra operand {extra}: file operands cannot be combined with --files0-from")


def _with_walk(query: WcQuery, flags: WcFlags, names: list[bytes], ctx: "Context") -> WcQuery:
    """The query of -r, in which a directory stands for the files that `deja find -tf` would list."""
    from dejafind.dialects.filter_flags import FilterFlags

    filters = FilterFlags()
    filters.update(flags.filters())
    rules, where = filters.walk_rules(), filters.selection(ctx)
    if set(where.types) - set("fxe"):
        raise UsageError("only files are counted: --type may be f, x or e")
    return query.replace(
        rules=rules.replace(glob_base=names[0] if names else None),
        where=where.replace(types=(*where.types, "f")),
    )


def _gnu_names() -> list[str]:
    return [flag.names[-1] for flag in (*_COUNT_FLAGS, *_OTHER_GNU_FLAGS)] + ["--help", "--version"]


def _as_gnu_reads(arguments: "Sequence[str]", posix: bool) -> "Iterator[str]":
    """The arguments, with each abbreviation of a GNU flag spelled out, since ours could make it ambiguous.

    With `posix`, the first operand ends the flags.
    """
    pending = iter(arguments)
    for argument in pending:
        if argument == "--":
            yield from (argument, *pending)
        elif argument == "-" or not argument.startswith("-"):
            yield from ("--", argument, *pending) if posix else (argument,)
        else:
            name, equals, value = argument.partition("=")
            longer = [full for full in _gnu_names() if full.startswith(name)] if name.startswith("--") else ()
            argument = longer[0] + equals + value if len(longer) == 1 else argument
            yield argument
            last_flag = COMMAND.flag_named(argument if argument.startswith("--") else "-" + argument[-1])
            if last_flag and last_flag.value and (its_value := next(pending, None)) is not None:
                yield its_value


def run(request: WcRequest, ctx: "Context", resources: "Resources") -> int:
    """Count, and print the counts."""
    if request.is_offloaded:
        from dejafind.dialects.offloading import offloaded

        resources = offloaded(request, resources, ctx, tell=request.debug)
    if request.debug and request.device == "cpu":
        ctx.warn(f"using the {_native.current_simd()} kernels")
    if request.refusal:
        raise request.refusal
    query, ctx = request.query, ctx.replace(stats=Statistics(counts_walk=request.explain))
    try:
        if query.rules:
            status = _count_trees(request, ctx, resources)
        elif request.name_list is not None:
            status = _count_listed(request.name_list, request, ctx, resources)
        else:
            names = [operand if isinstance(operand, bytes) else b"-" for operand in query.operands]
            status = _count_files([query.operands], names, request, ctx, resources)
    except BrokenPipeError:  # GNU wc is ended by the signal, and scripts see that in its status
        return -int(_signal.SIGPIPE)
    if request.explain:
        from dejafind.output.explain import explain

        for line in explain(ctx.stats, query.cache):
            ctx.note(line)
    return status


def _count_trees(request: WcRequest, ctx: "Context", resources: "Resources") -> int:
    from dejafind.match.ignore import IgnoreWarning

    query = request.query
    errors: list[Exception] = []
    ctx = ctx.replace(on_error=errors.append)
    with WcSearch(query, ctx, resources) as search:
        # The columns are as wide as the total of the bytes, so nothing can be printed before the end.
        results = list(search)
        files = sum(counted.names.count(0) for counted in results)
        printer = WcPrinter(query, request.total, width_for_counts(results, files, query.columns), ctx)
        for error in errors:
            (ctx.warn if isinstance(error, IgnoreWarning) else printer.fail)(describe(error))
        for counted in results:
            printer.print(counted)
        printer.print_total(files)
    return printer.status


def _count_files(
    batches: "Iterable[Sequence[Operand]]",
    known: list[bytes],
    request: WcRequest,
    ctx: "Context",
    resources: "Resources",
) -> int:
    """Count the operands, and refuse in its turn each name that cannot be a file's.

    The columns are made wide enough for the files that are `known` beforehand.
    """
    query, name_list = request.query, request.name_list
    printer = WcPrinter(query, request.total, _width(known, query, ctx), ctx)
    seen = 0
    for batch in batches:
        start = 0
        for end in [*(at for at, operand in enumerate(batch) if operand in (b"", b"-")), len(batch)]:
            with WcSearch(query.replace(operands=tuple(batch[start:end])), ctx, resources) as search:
                for counted in search:
                    printer.print(counted)
            start = end + 1
            if end == len(batch):
                break
            if batch[end]:
                printer.fail("when reading file names from standard input, no file name of '-' allowed")
            else:
                place = f"{printer.quote(name_list)}:{seen + start}: " if name_list else ""
                printer.fail(f"{place}invalid zero-length file name")
        seen += len(batch)
    printer.print_total(seen)
    return printer.status


def _width(names: list[bytes], query: WcQuery, ctx: "Context") -> int:
    width = width_for_names(names, query.columns, ctx)
    if query.read.decompress and len(names) * len(query.columns) > 1:
        from dejafind.blocks.conversions import SUFFIXES

        if any(name.endswith(SUFFIXES) for name in names):
            return max(width + 1, WIDTH_FOR_UNKNOWN_SIZE)  # text is seldom ten times as large as its archive
    return width


def _count_listed(path: bytes, request: WcRequest, ctx: "Context", resources: "Resources") -> int:
    """Count the files of --files0-from. A list that is a small regular file is read first, for the width."""
    utf8, is_stdin = request.query.utf8, path == b"-"
    try:
        descriptor = ctx.stdin if is_stdin else ctx.cwd.open(path)
    except OSError as error:
        name = quoted(path, utf8=utf8, always=True)
        raise DejaError(f"cannot open {name} for reading: {error.strerror}") from None
    try:
        lists: Iterable[list[bytes]] = _listed_names(descriptor, path, utf8)
        known: list[bytes] = []
        status = os.fstat(descriptor) if descriptor >= 0 else None
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_MEASURED_LIST:
            known = [name for names in lists for name in names]
            lists = [known]
        batches = (names if is_stdin else _operands(names, ctx) for names in lists)
        return _count_files(batches, known, request, ctx, resources)
    finally:
        if not is_stdin:
            os.close(descriptor)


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
