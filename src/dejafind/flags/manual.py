"""Writes a command's man page, in roff."""

from collections.abc import Iterator

from dejafind import __version__
from dejafind.flags import outline
from dejafind.flags.table import Command

# Escapes for the characters that roff would make typographic, which could not be pasted into a shell.
_ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
)


def page(command: Command, shim: str) -> str:
    """The whole page."""
    return "".join(f"{line}\n" for line in _lines(command, shim))


def _lines(command: Command, shim: str) -> Iterator[str]:
    typed = outline.invocation(command, shim)
    title = typed.replace(" ", "-")
    yield f'.TH {title.upper()} 1 "" "dejafind {__version__}" "User Commands"'
    yield from (".nh", ".ad l")  # a flag is never split across lines
    yield from (".SH NAME", _text(f"{title} - {command.summary.removesuffix('.')}"))
    yield ".SH SYNOPSIS"
    yield "\n.br\n".join(f"{_bold(typed)} {_text(form)}" for form in command.usage)
    if command.description:
        yield from (".SH DESCRIPTION", _text(command.description))
    if command.subcommands:
        yield ".SH COMMANDS"
    for name, summary in command.subcommands:
        yield from (".TP", _bold(name), _text(summary))
    yield ".SH OPTIONS"
    for heading, flags in outline.sections(command).items():
        yield f".SS {_text(heading)}"
        for flag in flags:
            names, value = outline.spelling(flag)
            yield from (".TP", rf"{', '.join(map(_bold, names))}\fI{_text(value)}\fR")
            yield _text(outline.whole_help(flag))
    if command.examples:
        yield ".SH EXAMPLES"
    for arguments, effect in command.examples:
        yield from (".TP", _bold(f"{typed} {arguments}"), _text(effect))
    others = ["deja"] if command.name else [f"deja-{name}" for name, _ in command.subcommands]
    yield from (".SH SEE ALSO", ", ".join(f"{_bold(other)}(1)" for other in others))


def _text(text: str) -> str:
    escaped = "".join(
        letter.translate(_ESCAPES) if letter.isascii() else rf"\[u{ord(letter):04X}]"
        for letter in text.replace("\n", " ")
    )
    return rf"\&{escaped}" if escaped.startswith(".") else escaped


def _bold(text: str) -> str:
    return rf"\fB{_text(text)}\fR"
