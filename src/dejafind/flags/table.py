"""The parts of a flag table. A flag is defined once; parsing, help, man pages and completions read it."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence
    from typing import Any, TypeAlias

    from dejafind.query.record import Record

    # What a flag does to a command's FlagValues: the fixed values that it gives to settings, or a function
    # that is also given the flag's value ("" for a switch) and may reject it with ValueError.
    Action: TypeAlias = Mapping[str, object] | Callable[[Any, str], None]


class Flag:
    """One flag. Making it only stores the arguments, since each start makes all those of a command."""

    __slots__ = ("action", "choices", "help", "implied", "rest", "spellings", "undo", "undoing", "value")

    def __init__(
        self,
        spellings: str,  # such as "-d --max-depth --maxdepth"; help shows the first two
        help: str,  # its first sentence is the short help; empty for a flag that help leaves out
        action: "Action",
        value: str = "",  # the value's name in help; PATH, FILE and DIR complete as such
        choices: "Sequence[str]" = (),
        implied: str | None = None,  # makes the value optional; unless it is "", given only as --flag=VALUE
        rest: bool = False,  # takes every argument up to ";", joined by NUL
        undo: str = "",  # the name of a switch that undoes this flag
        undoing: "Action | None" = None,  # its action, unless that is to give each setting the opposite value
    ) -> None:
        self.spellings = spellings
        self.help = help
        self.action = action
        self.value = value
        self.choices = choices
        self.implied = implied
        self.rest = rest
        self.undo = undo
        self.undoing = undoing

    @property
    def names(self) -> list[str]:
        """Its spellings, apart."""
        return self.spellings.split()

    def undoer(self) -> "Flag":
        """The switch that `undo` names."""
        if self.undoing:
            return Flag(self.undo, "", self.undoing)
        assert not callable(self.action)
        return Flag(self.undo, "", {name: not value for name, value in self.action.items()})

    def apply(self, values: "FlagValues", text: str) -> None:
        """Carry out its action."""
        if callable(self.action):
            self.action(values, text)
        else:
            values.update(self.action)


class Command:
    """What a command accepts. Each command's module has one as COMMAND. That of `deja` itself has no name."""

    def __init__(
        self,
        name: str,
        summary: str,
        usage: "Sequence[str]",  # each form of the arguments
        # By heading. A function is called only if a flag is not found before it, which can spare an import.
        sections: "dict[str, Sequence[Flag] | Callable[[], Sequence[Flag]]]",
        *,
        description: str = "",
        examples: "Sequence[tuple[str, str]]" = (),  # (arguments, what they do)
        subcommands: "Sequence[tuple[str, str]]" = (),  # (name, summary)
        abbreviations: bool = False,  # accept a unique prefix of a long flag, as GNU programs do
    ) -> None:
        self.name = name
        self.summary = summary
        self.usage = usage
        self._sections = sections
        self.description = description
        self.examples = examples
        self.subcommands = subcommands
        self.abbreviations = abbreviations
        self._found: dict[str, Flag] = {}  # by name, for a server that parses many command lines

    def sections(self) -> "Iterator[tuple[str, Sequence[Flag]]]":
        """Each heading, with its flags."""
        for heading, section in self._sections.items():
            yield heading, section() if callable(section) else section

    def flags(self) -> "Iterator[Flag]":
        """The flags of all sections, in order, each followed by any that undoes it."""
        for _, section in self.sections():
            for flag in section:
                yield from (flag, flag.undoer()) if flag.undo else (flag,)

    def flag_named(self, name: str) -> Flag | None:
        """Search the table. For the few flags of a command line, that is quicker than indexing them all."""
        if name in self._found:
            return self._found[name]
        for _, section in self.sections():
            for flag in section:
                if name == flag.undo or (name in flag.spellings and name in flag.names):
                    return self._found.setdefault(name, flag.undoer() if name == flag.undo else flag)
        return None


class FlagValues:
    """What a command's flags have set so far.

    A subclass declares each name with its default, or lists a record that has such a field. Setting any
    other name is an error, so that a misspelt one in a flag table cannot pass unnoticed.
    """

    records: "tuple[type[Record], ...]" = ()

    @classmethod
    def declares(cls, name: str) -> bool:
        """Whether a flag may set this name."""
        for record in cls.records:
            if name in record._fields:
                return True
        return hasattr(cls, name)

    def __setattr__(self, name: str, value: object) -> None:
        if not self.declares(name):
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}")
        self.__dict__[name] = value

    def update(self, values: "Mapping[str, object]") -> None:
        """Set several names."""
        for name, value in values.items():
            setattr(self, name, value)

    def shared_with(self, record: "type[Record]") -> "dict[str, Any]":
        """The settings that are named like fields of a record, as keywords for it."""
        kind, fields = type(self), record._fields
        if (defaults := _SHARED_DEFAULTS.get((kind, record))) is None:
            defaults = {name: getattr(kind, name) for name in fields if hasattr(kind, name)}
            _SHARED_DEFAULTS[kind, record] = defaults
        shared = defaults.copy()
        for name, value in self.__dict__.items():
            if name in fields:
                shared[name] = value
        return shared


# By the classes of the values and of the record, for a server that parses many command lines.
_SHARED_DEFAULTS: "dict[tuple[type, type], dict[str, object]]" = {}


def stores(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    """An action that stores the flag's value, in place of any earlier one."""
    return lambda flags, text: setattr(flags, name, convert(text))


def appends(name: str, convert: "Callable[[str], object]" = str) -> "Action":
    """An action that adds the flag's value to a tuple."""
    return lambda flags, text: setattr(flags, name, (*getattr(flags, name, ()), convert(text)))


def whole_number(text: str) -> int:
    """Convert a flag's value, which must fit in 64 bits and not be negative."""
    digits = text.removeprefix("+")
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError("expected a whole number")
    if len(digits) > 100 or int(digits) >> 64:
        raise ValueError("the number is too large")
    return min(int(digits), 1 << 62)  # more than any real count, yet C can add to it without overflow


# These set fields of CacheSpec, and `explain`.
CACHE_DIR_FLAG = Flag("--cache-dir", "Keep pools in DIR.", stores("directory", os.fsencode), "DIR")
CACHE_FLAGS = (
    Flag("--no-cache", "Search without reading or writing a pool.", {"enabled": False}, undo="--cache"),
    CACHE_DIR_FLAG,
    Flag("--explain", "Tell on stderr what was reused, reread and skipped, and why.", {"explain": True}),
)
