"""What help, man pages and completions all need to know of a command, worked out from its flag table."""

import re

from dejafind.flags.table import Command, Flag

# These are in no table, as the parser handles them for every command. They are here to be shown.
_INFO_SECTION = (
    Flag("-h", "Print a summary of the flags.", {}),
    Flag("--help", "Print the whole help.", {}),
    Flag("-V --version", "Print the version.", {}),
)


def invocation(command: Command, shim: str) -> str:
    """What the user types to run it. `shim` is as in Context."""
    return shim or f"deja {command.name}".rstrip()


def sections(command: Command) -> dict[str, list[Flag]]:
    """The flags that help shows, by heading."""
    shown = {heading: [flag for flag in flags if flag.help] for heading, flags in command.sections()}
    return {heading: flags for heading, flags in shown.items() if flags} | {"Help": _info_flags(command)}


def all_flags(command: Command) -> list[Flag]:
    """Every flag that the command accepts, even those that help leaves out."""
    return [*command.flags(), *_info_flags(command)]


def _info_flags(command: Command) -> list[Flag]:
    """GNU grep has another use for -h."""
    return [flag for flag in _INFO_SECTION if not command.flag_named(flag.names[0])]


def spelling(flag: Flag) -> tuple[list[str], str]:
    """The names that help shows, and the form of the value that follows them."""
    if flag.implied is not None:
        return flag.names[:2], f"[={flag.value}]"
    return flag.names[:2], f" {flag.value}{'... ;' * flag.rest}".rstrip()


def first_sentence(text: str) -> str:
    """The short form of a help text."""
    return re.split(r"(?<=\S\.) ", text, maxsplit=1)[0]


def whole_help(flag: Flag) -> str:
    """The flag's help text, followed by its choices, its implied value and its other names."""
    sentences = [flag.help, f"Undo with {flag.undo}."] if flag.undo else [flag.help]
    if not set(flag.choices) <= {"", *re.findall(r"[\w-]+", flag.help)}:
        sentences.append(f"{flag.value} is one of {', '.join(filter(None, flag.choices))}.")
    if flag.implied:
        sentences.append(f"Given alone, it means {flag.implied}.")
    if flag.names[2:]:
        sentences.append(f"Also: {', '.join(flag.names[2:])}.")
    return " ".join(sentences)
