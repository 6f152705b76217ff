"""`deja help`."""

from dejafind.cli.commands import DEJA, command_module
from dejafind.context import Context
from dejafind.errors import UsageError
from dejafind.flags.help import render
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import Command, FlagValues

COMMAND = Command(
    "help",
    "Describe a command and all its flags.",
    ["[COMMAND]"],
    {},
    examples=[("grep", "The same as deja grep --help.")],
    subcommands=[entry for entry in DEJA.subcommands if entry[0] != "help"],
)


def run(arguments: list[str], ctx: Context) -> int:
    """Print the whole help of the command that the arguments name."""
    words = parse(COMMAND, arguments, FlagValues())
    command: Command = command_module(words[0]).COMMAND if words else DEJA
    known = dict(command.subcommands)
    for word in words[1:]:
        if word not in known:
            raise UsageError(f"deja {command.name} has no command {word!r}{suggestion(word, known)}")
    ctx.say(render(command, "--help", ctx))
    return 0
