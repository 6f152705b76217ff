"""Renders help from a command's flag table."""

from dejafind import __version__
from dejafind.cli.flags import Command


def render(command: Command, flag: str) -> str:
    if flag in ("-V", "--version"):
        return f"dejafind {__version__}"
    lines = [command.summary, "", *(f"Usage: deja {command.name} {form}" for form in command.usage)]
    for heading, flags in command.sections.items():
        lines += ["", f"{heading}:"]
        lines += [f"  {', '.join(one.names[:2])} {one.value}  {one.help}" for one in flags if one.help]
    return "\n".join(lines)
