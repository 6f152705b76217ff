"""Man pages and completions, for `deja grep --generate`, `deja find --gen-completions` and the build."""

from dejafind.cli import completions, console, manual, outline
from dejafind.cli.flags import Command
from dejafind.cli.main import DEJA
from dejafind.errors import UsageError


def render(command: Command, kind: str) -> str:
    """A shell keeps one completion for a program, so that of `deja` covers all its commands."""
    if kind == "man":
        return manual.page(command)
    writers = {f"complete-{shell}": write for shell, write in completions.WRITERS.items()}
    if kind not in writers:
        raise UsageError(f"cannot generate {kind!r}: expected one of man, {', '.join(writers)}")
    if console.shim:
        return writers[kind](console.shim, command, [])
    return writers[kind]("deja", DEJA, outline.all_commands())
