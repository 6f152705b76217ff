"""What help, man pages and completions all need to know of a command, worked out from its flag table."""

import re

from dejafind.cli import console
from dejafind.cli.main import DEJA, command_module
from dejafind.flags.table import Command, Flag, sets

# The parser knows these by itself.
_INFO_SECTION = (
    Flag("-h", "Print a summary of the flags.", sets()),
    Flag("--help", "Print the whole help.", sets()),
    Flag("-V --version", "Print the version.", sets()),
)


def all_commands() -> list[Command]:
    return [command_module(name).COMMAND for name, _ in DEJA.subcommands]


def invocation(command: Command) -> str:
    """What the user types to run it."""
    return console.shim or f"deja {command.name}".rstrip()


def sections(command: Command) -> dict[str, list[Flag]]:
    """The flags that help shows, by heading."""
    shown = {heading: [flag for flag in flags if flag.help] for heading, flags in command.sections.items()}
    return {heading: flags for heading, flags in shown.items() if flags} | {"Help": [*_INFO_SECTION]}


def all_flags(command: Command) -> list[Flag]:
    return [*command.flags(), *_INFO_SECTION]


def spelling(flag: Flag) -> tuple[list[str], str]:
    """The names that help shows, and what follows the last of them."""
    if flag.implied is not None:
        return flag.names[:2], f"[={flag.value}]"
    return flag.names[:2], f" {flag.value}{'... ;' * flag.rest}".rstrip()


def first_sentence(text: str) -> str:
    return re.split(r"(?<=\S\.) ", text, maxsplit=1)[0]


def whole_help(flag: Flag) -> str:
    """The flag's own text, and what its table adds to that."""
    sentences = [flag.help]
    if not set(flag.choices) <= {"", *re.findall(r"[\w-]+", flag.help)}:
        sentences.append(f"{flag.value} is one of {', '.join(filter(None, flag.choices))}.")
    if flag.implied:
        sentences.append(f"Given alone, it means {flag.implied}.")
    if flag.names[2:]:
        sentences.append(f"Also: {', '.join(flag.names[2:])}.")
    return " ".join(sentences)
