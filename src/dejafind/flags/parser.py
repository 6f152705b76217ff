"""Reads a command line against a flag table. Not argparse, which costs 15 ms to import."""

import os

from dejafind.errors import UsageError
from dejafind.flags.table import Command, Flag, FlagValues

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence


class InfoWanted(Exception):
    """The user asked for a text about the command, in place of running it.

    cli/ catches it and prints the text, since the completions of `deja` cover commands that only it knows.
    """

    def __init__(self, command: Command, kind: str, end: bytes = b"") -> None:
        self.command = command
        self.kind = kind  # one of INFO_FLAGS, or a kind of page that flags/generate.py makes
        self.end = end  # printed after a page


INFO_FLAGS = ("-h", "--help", "-V", "--version")


def parse(command: Command, arguments: "Iterable[str]", values: FlagValues) -> list[str]:
    """Apply each flag to `values` in order, so that the last one wins, and return the operands."""
    operands: list[str] = []
    pending = iter(arguments)
    for argument in pending:
        if argument[:1] != "-" or argument == "-":
            operands.append(argument)
        elif argument == "--":
            operands += pending
        elif argument.startswith("--"):
            name, equals, value = argument.partition("=")
            flag = _look_up(command, name)
            if equals and not flag.value:
                raise UsageError(f"{name} takes no value, but was given {value!r}")
            _apply(flag, name, value if equals else None, pending, values)
        else:
            for end, letter in enumerate(argument[1:], 2):
                flag = _look_up(command, "-" + letter)
                attached = argument[end:] if flag.value else ""
                _apply(flag, "-" + letter, attached.removeprefix("=") if attached else None, pending, values)
                if flag.value:
                    break
    return operands


def as_paths(words: "Sequence[str]") -> list[bytes]:
    """Operands as bytes. They are encoded in one call, since xargs gives thousands."""
    return os.fsencode("\0".join(words)).split(b"\0") if words else []


def _look_up(command: Command, name: str) -> Flag:
    if flag := command.flag_named(name):
        return flag
    known = [*(other for flag in command.flags() for other in flag.names), *INFO_FLAGS]
    if name not in known and command.abbreviations and name.startswith("--"):
        longer = [other for other in known if other.startswith(name)]
        if len(longer) > 1:
            raise UsageError(f"{name} is ambiguous: it starts {', '.join(longer)}")
        name = longer[0] if longer else name
    if flag := command.flag_named(name):
        return flag
    if name in INFO_FLAGS:
        raise InfoWanted(command, name)
    raise UsageError(f"unrecognized flag {name}{suggestion(name, known) if len(name) > 2 else ''}")


def suggestion(word: str, known: "Iterable[str]") -> str:
    """A "did you mean" to end a message with, or nothing if no known word is close."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100], known, n=1, cutoff=0.7)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _apply(flag: Flag, name: str, value: str | None, pending: "Iterator[str]", values: FlagValues) -> None:
    if flag.rest:
        words = [] if value is None else [value]
        words += iter(lambda: next(pending, ";"), ";")
        value = "\0".join(words) if words else None
    elif value is None:
        value = flag.implied if flag.value else ""
        if flag.value and not value:
            value = next(pending, value)
    if value is None:
        raise UsageError(f"{name} needs a value: {flag.value}")
    try:
        if flag.choices and value not in flag.choices:
            raise ValueError(f"expected one of {', '.join(filter(None, flag.choices))}")
        flag.apply(values, value)
    except ValueError as error:
        raise UsageError(f"invalid value {value!r} for {name}: {error}") from None
