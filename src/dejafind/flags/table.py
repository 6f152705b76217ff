"""The parts of a flag table. A flag is defined once; parsing, help, man pages and completions read it."""

import os

from dejafind.query.specs import CacheSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeAlias

    from dejafind.query.record import Record

    # Changes a command's FlagValues, given the flag's value ("" for a switch). ValueError rejects the value.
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
    """What a command accepts. Each command's module has one as COMMAND. That of `deja` itself has no name."""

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
        """The flags of all sections, in order."""
        return [flag for section in self.sections.values() for flag in section]


class FlagValues:
    """What a command's flags have set so far. A subclass declares each name, with its default.

    Setting any other name is an error, so that a misspelt one in a flag table cannot pass unnoticed.
    """

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}")
        self.__dict__[name] = value

    def shared_with(self, record: "type[Record]") -> "dict[str, Any]":
        """The settings that are named like fields of a record, as keywords for it."""
        return {name: getattr(self, name) for name in record._fields if hasattr(self, name)}


def sets(**values: object) -> "Action":
    """An action that gives settings fixed values."""

    def action(flags: FlagValues, _: str) -> None:
        for name, value in values.items():
            setattr(flags, name, value)

    return action


def stores(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    """An action that stores the flag's value, in place of any earlier one."""
    return lambda flags, text: setattr(flags, name, convert(text))


def appends(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    """An action that adds the flag's value to a tuple."""
    return lambda flags, text: setattr(flags, name, (*getattr(flags, name), convert(text)))


def switch(names: str, help: str, undo: str, **values: bool) -> tuple[Flag, Flag]:
    """A switch and the flag that undoes it."""
    opposite = {name: not value for name, value in values.items()}
    return Flag(names, f"{help} Undo with {undo}.", sets(**values)), Flag(undo, "", sets(**opposite))


def whole_number(text: str) -> int:
    """Convert a flag's value, which must fit in 64 bits and not be negative."""
    digits = text.removeprefix("+")
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError("expected a whole number")
    if len(digits) > 100 or int(digits) >> 64:
        raise ValueError("the number is too large")
    return min(int(digits), 1 << 62)  # more than any real count, yet C can add to it without overflow


class CacheFlags(FlagValues):
    """What CACHE_FLAGS set."""

    use_cache = True
    cache_dir: bytes | None = None
    explain = False

    def cache_spec(self, *, starts_indexer: bool = False) -> CacheSpec:
        """The same choices, frozen for a query."""
        return CacheSpec(enabled=self.use_cache, directory=self.cache_dir, starts_indexer=starts_indexer)


CACHE_FLAGS = (
    *switch("--no-cache", "Search without reading or writing a pool.", "--cache", use_cache=False),
    Flag("--cache-dir", "Keep pools in DIR.", stores("cache_dir", os.fsencode), "DIR"),
    Flag("--explain", "Tell on stderr what was reused, reread and skipped, and why.", sets(explain=True)),
)
