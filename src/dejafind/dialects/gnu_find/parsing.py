"""Reads find's command line: the leading options, the starting points, and then the expression."""

import os

from dejafind import _native
from dejafind.dialects.gnu_find import flags
from dejafind.dialects.gnu_find.actions import Print
from dejafind.dialects.gnu_find.command_line import CommandLine
from dejafind.dialects.gnu_find.expression import OPERATORS, Step, call, combine
from dejafind.dialects.gnu_find.options import Options
from dejafind.dialects.gnu_find.running import STANDARD_OUTPUT
from dejafind.dialects.request import Request
from dejafind.errors import DejaError, UsageError
from dejafind.flags.parser import InfoWanted, as_paths
from dejafind.query.specs import CacheSpec, FindQuery, Selection, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from dejafind.context import Context
    from dejafind.flags.table import Flag

_INFO = {"-help": "--help", "--help": "--help", "-version": "--version", "--version": "--version"}
_SHORT_INFO = ("-h", "-V")  # deja's own, as the only argument
_EVERYTHING = WalkRules(hidden=True, git_ignore=False, ignore_parent=False)


class FindRequest(Request):
    """An expression, and where to apply it."""

    query: FindQuery
    options: Options
    locale: _native.Locale
    steps: list[Step]
    matchers: tuple[_native.Matcher, ...]
    warnings: list[str]
    is_live: bool  # these three are as in CommandLine
    tests_stamps: bool
    asks: bool
    text: str  # to print in place of a search


def parse(arguments: "Sequence[str]", ctx: "Context") -> FindRequest:
    """Read a command line of GNU find."""
    if len(arguments) == 1 and arguments[0] in _SHORT_INFO and not ctx.shim:
        raise InfoWanted(flags.COMMAND, arguments[0])
    line = CommandLine(ctx)
    try:
        if b"FIND_BLOCK_SIZE" in ctx.env:
            raise UsageError(
                "The environment variable FIND_BLOCK_SIZE is not supported, the only thing that affects the "
                "block size is the POSIXLY_CORRECT environment variable"
            )
        first = last = _read_leading_options(line, arguments)
        if "help" not in line.debug:
            while last < len(arguments) and not _starts_expression(arguments[last]):
                last += 1
            line.starts = tuple(as_paths(arguments[first:last]))
            _read_expression(line, iter(arguments[last:]))
        return _request(line)
    except DejaError as error:
        raise UsageError(f"\n{ctx.prefix}".join([*_warnings(line), str(error)])) from None


def _starts_expression(word: str) -> bool:
    return word in ("!", "(") or (word.startswith("-") and word != "-")


def _read_leading_options(line: CommandLine, arguments: "Sequence[str]") -> int:
    """Gives the number of the first other argument."""
    at = 0
    while at < len(arguments) and "help" not in line.debug:
        word = arguments[at]
        if word == "--":
            return at + 1
        name, value = _split_option(word)
        if name not in flags.LEADING or not (flag := flags.COMMAND.flag_named(name)):
            break
        at += 1
        if flag.value and value is None:
            if at == len(arguments):
                raise flags.with_hint(line, f"Missing argument after the {name} option.")
            value, at = arguments[at], at + 1
        flag.apply(line, value or "")
    return at


def _split_option(word: str) -> tuple[str, str | None]:
    """Its name, and any value that is attached."""
    if word.startswith("-O"):
        return "-O", word[2:]
    return ("--cache-dir", word.partition("=")[2]) if word.startswith("--cache-dir=") else (word, None)


def _read_expression(line: CommandLine, words: "Iterator[str]") -> None:
    first_test = ""
    for word in words:
        if word in _INFO:
            raise InfoWanted(flags.COMMAND, _INFO[word])
        if word in OPERATORS:
            line.add(word)
            line.flag, first_test = word, first_test or word
            continue
        if not _starts_expression(word):
            problem = f"paths must precede expression: `{word}'"
            if line.ctx.cwd.exists(word):
                problem += f"\n{line.ctx.prefix}possible unquoted pattern after predicate `{line.flag}'?"
            raise UsageError(problem)
        line.flag, value = _split_option(word)
        flag = _look_up(line, word)
        if word in flags.GLOBAL and first_test:
            line.advise(
                f"you have specified the global option {word} after the argument {first_test}, but global "
                f"options are not positional, i.e., {word} affects tests specified before it as well as "
                "those specified after it.  Please specify global options before other arguments."
            )
        elif word not in flags.GLOBAL and word not in flags.POSITIONAL and line.flag not in flags.LEADING:
            first_test = first_test or word
        value = _value_of(line, flag, words) if value is None else value
        try:
            flag.apply(line, value)
        except ValueError as error:
            if isinstance(error, DejaError):
                raise
            raise UsageError(f"invalid argument `{value}' to `{word}'") from None


def _look_up(line: CommandLine, word: str) -> "Flag":
    flag = flags.COMMAND.flag_named(line.flag)
    if flag and (line.flag not in flags.LEADING or word.startswith("--")):
        return flag
    if not (word.startswith("-newer") and len(word) == len("-newerXY")):
        raise UsageError(f"unknown predicate `{word}'")
    if "B" in word:
        line.warnings.append(("This system does not provide a way to find the birth time of a file.", False))
    raise UsageError(f"invalid predicate `{word}'")


def _value_of(line: CommandLine, flag: "Flag", words: "Iterator[str]") -> str:
    """The flag's arguments, joined by NUL. Those of a command include the word that ends it."""
    name, taken = line.flag, list[str]()
    wanted = len(flag.value.split())
    while flag.rest or len(taken) < wanted:
        if (word := next(words, None)) is None:
            if name.startswith("-newer") and name != "-newer":
                raise UsageError(f"The {line.quote(name)} test needs an argument")
            is_half_given = taken and not flag.rest
            raise UsageError(
                f"invalid argument `{taken[0]}' to `{name}'"
                if is_half_given
                else f"missing argument to `{name}'"
            )
        gathers = word == "+" and name.startswith("-exec") and taken and "{}" in taken[-1]
        taken.append(word)
        if flag.rest and (word == ";" or gathers):
            break
    return "\0".join(taken)


def _warnings(line: CommandLine) -> list[str]:
    is_typed = line.warnings and line.ctx.stdin >= 0 and os.isatty(line.ctx.stdin)  # noqa: TID251
    return [text for text, is_for_terminal in line.warnings if is_typed or not is_for_terminal]


def _request(line: CommandLine) -> FindRequest:
    options = Options(**line.shared_with(Options))
    if line.prunes and line.deletes and not line.asks_depth:
        raise UsageError(
            "The -delete action automatically turns on -depth, but -prune does nothing when -depth is in "
            "effect.  If you want to carry on anyway, just explicitly use the -depth option."
        )
    whole = combine(line.tokens, None if line.has_action else call(Print(STANDARD_OUTPUT, b"\n")))
    if options.start_list is not None and line.starts:
        line.warnings.append((f"extra operand {line.quote(line.starts[0])}", False))
        raise UsageError("file operands cannot be combined with -files0-from")
    if options.start_list == b"-" and line.asks:
        raise UsageError(
            "option -files0-from reading from standard input cannot be combined with -ok, -okdir"
        )
    rules = _EVERYTHING.replace(
        follow=options.links == "L", one_file_system=options.one_file_system, max_depth=options.max_depth
    )
    return FindRequest(
        query=FindQuery(
            operands=line.starts or (b".",),
            rules=rules,
            where=Selection(min_depth=options.min_depth),
            cache=CacheSpec(**line.shared_with(CacheSpec)),
        ),
        runs_programs=line.is_live or line.is_local,
        # A server cannot tell whether the caller's input is a terminal.
        reads_input=options.start_list is not None or any(for_terminal for _, for_terminal in line.warnings),
        explain=line.explain,
        options=options,
        locale=line.locale,
        steps=whole.steps,
        matchers=tuple(line.matchers),
        warnings=_warnings(line),
        is_live=line.is_live,
        tests_stamps=line.tests_stamps,
        asks=line.asks,
        text=flags.debug_help() if "help" in line.debug else "",
    )
