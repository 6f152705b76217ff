"""The vocabulary of flag tables. A flag is defined once; parsing, help, man pages and completions read it."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeAlias

    # Changes a command's options, given the flag's value ("" for a switch). ValueError rejects the value.
    Action: TypeAlias = Callable[[Any, str], None]


class Flag:
    """One flag. `names` is its spellings, such as "-d --max-depth --maxdepth"; help shows the first two."""

    __slots__ = ("action", "choices", "help", "implied", "names", "rest", "value")

    def __init__(
        self,
        names: str,
        help: str,  # its first sentence is the short help; empty for a flag that help leaves out
        action: "Action",
        value: str = "",  # the value's name in help; PATH, FILE and DIR complete as such
        *,
        choices: "Sequence[str]" = (),
        implied: str | None = None,  # makes the value optional; unless it is "", given only as --flag=VALUE
        rest: bool = False,  # takes every argument up to ";", joined by NUL
    ) -> None:
        self.names = names.split()
        self.help = help
        self.action = action
        self.value = value
        self.choices = choices
        self.implied = implied
        self.rest = rest


class Command:
    """What a command accepts. Each command's module has one as COMMAND, and `run(arguments) -> status`."""

    def __init__(
        self,
        name: str,
        summary: str,
        usage: "Sequence[str]",  # each form of the arguments
        sections: "dict[str, Sequence[Flag]]",  # by heading
        *,
        description: str = "",
        examples: "Sequence[tuple[str, str]]" = (),  # (arguments, what they do)
        subcommands: "Sequence[tuple[str, str]]" = (),  # (name, summary)
        abbreviations: bool = False,  # accept a unique prefix of a long flag, as GNU programs do
    ) -> None:
        self.name = name
        self.summary = summary
        self.usage = usage
        self.sections = sections
        self.description = description
        self.examples = examples
        self.subcommands = subcommands
        self.abbreviations = abbreviations
        self.by_name = {name: flag for flag in self.flags() for name in flag.names}

    def flags(self) -> list[Flag]:
        return [flag for section in self.sections.values() for flag in section]


def sets(**values: object) -> "Action":
    return lambda options, _: options.__dict__.update(values)


def stores(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    return lambda options, text: setattr(options, name, convert(text))


def appends(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    return lambda options, text: setattr(options, name, [*getattr(options, name), convert(text)])


def switch(names: str, help: str, undo: str, **values: bool) -> tuple[Flag, Flag]:
    """A switch and the flag that undoes it."""
    opposite = {name: not value for name, value in values.items()}
    return Flag(names, f"{help} Undo with {undo}.", sets(**values)), Flag(undo, "", sets(**opposite))


def whole_number(text: str) -> int:
    digits = text.removeprefix("+")
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError("expected a whole number")
    if len(digits) > 100 or int(digits) >> 64:
        raise ValueError("the number is too large")
    return min(int(digits), 1 << 62)  # beyond any real count, and safe to add to in C


# These set the fields of query.CacheOptions.
CACHE_FLAGS = (
    *switch("--no-cache", "Search without reading or writing a pool.", "--cache", use_cache=False),
    Flag("--cache-dir", "Keep pools in DIR.", stores("cache_dir", os.fsencode), "DIR"),
    Flag("--explain", "Tell on stderr what was reused, reread and skipped, and why.", sets(explain=True)),
)
