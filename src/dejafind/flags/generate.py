"""Man pages and completions, for `deja grep --generate`, `deja find --gen-completions` and the build."""

from dejafind.cli import console
from dejafind.cli.main import DEJA
from dejafind.errors import UsageError
from dejafind.flags import completions, manual, outline
from dejafind.flags.table import Command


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
