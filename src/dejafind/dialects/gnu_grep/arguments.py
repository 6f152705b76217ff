"""Reads arguments as getopt_long does for GNU grep, with its messages. flags/parser.py follows ripgrep."""

from dejafind.dialects.gnu_grep.flags import COMMAND, GnuFlags, Misuse, context_length
from dejafind.errors import UsageError
from dejafind.flags.table import CACHE_FLAGS, Flag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_VERSION = Flag("-V --version", "", {"wants_version": True})
_INFO_FLAGS = {"--help": Flag("--help", "", {"wants_help": True}), "--version": _VERSION, "-V": _VERSION}
_MOST_DIGITS = 21


def read_arguments(arguments: "Sequence[str]", flags: GnuFlags, *, permutes: bool) -> list[str]:
    """Apply the options, and return the operands. Unless it `permutes`, an operand ends the options."""
    operands: list[str] = []
    pending = iter(arguments)
    for argument in pending:
        if argument[:1] != "-" or argument == "-":
            operands.append(argument)
            operands += () if permutes else pending
        elif argument == "--":
            operands += pending
        elif argument[1] == "-":
            _read_long(argument, pending, flags)
        else:
            _read_short(argument, pending, flags)
    return operands


def _read_long(argument: str, pending: "Iterator[str]", flags: GnuFlags) -> None:
    name, equals, value = argument.partition("=")
    if not (flag := COMMAND.flag_named(name) or _INFO_FLAGS.get(name)):
        name, flag = _abbreviated(name, argument)
    if equals and not flag.value:
        raise Misuse(f"option '{name}' doesn't allow an argument")
    if flag.value and not equals:
        if (following := flag.implied or next(pending, None)) is None:
            raise Misuse(f"option '{name}' requires an argument")
        value = following
    flag.apply(flags, value)


def _abbreviated(start: str, argument: str) -> tuple[str, Flag]:
    """The long option that starts so. Ours must be spelled out, so that none of GNU's is ambiguous."""
    own = {name for flag in CACHE_FLAGS for name in (*flag.names, flag.undo)}
    meant = {
        flag: name
        for flag in (*COMMAND.flags(), *_INFO_FLAGS.values())
        for name in reversed(flag.names)
        if name.startswith(start) and name not in own
    }
    if not meant:
        raise Misuse(f"unrecognized option '{argument}'")
    if len(meant) > 1:
        names = " ".join([f"'{name}'" for name in sorted(meant.values())])
        raise Misuse(f"option '{argument}' is ambiguous; possibilities: {names}")
    flag, name = meant.popitem()
    return name, flag


def _read_short(argument: str, pending: "Iterator[str]", flags: GnuFlags) -> None:
    digits = ""
    for end, letter in enumerate(argument[1:], 2):
        if "0" <= letter <= "9":
            digits = digits.removeprefix("0") + letter
            if len(digits) > _MOST_DIGITS:
                raise UsageError(f"{digits[:_MOST_DIGITS]}...: invalid context length argument")
            flags.around = context_length(digits)
            continue
        digits = ""
        if not (flag := COMMAND.flag_named("-" + letter) or _INFO_FLAGS.get("-" + letter)):
            raise Misuse(f"invalid option -- '{letter}'")
        if not flag.value:
            flag.apply(flags, "")
        elif (value := argument[end:] or next(pending, None)) is None:
            raise Misuse(f"option requires an argument -- '{letter}'")
        else:
            return flag.apply(flags, value)
    return None
