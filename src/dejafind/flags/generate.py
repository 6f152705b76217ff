"""Man pages and completions, for `deja grep --generate`, `deja find --gen-completions` and the build."""

from collections.abc import Callable, Sequence

from dejafind.errors import UsageError
from dejafind.flags import completions, manual
from dejafind.flags.table import Command


def render(
    command: Command, kind: str, every_command: Callable[[], Sequence[Command]], shim: str = ""
) -> str:
    """A command's man page, or a shell's completions.

    A shell keeps one completion for a program, so that of `deja` covers all its commands. `every_command`
    gives the table of `deja` and then those of its commands; it is called only if needed, as it imports them.
    """
    if kind == "man":
        return manual.page(command, shim)
    writers = {f"complete-{shell}": write for shell, write in completions.WRITERS.items()}
    if kind not in writers:
        raise UsageError(f"cannot generate {kind!r}: expected one of man, {', '.join(writers)}")
    top, *commands = [command] if shim else every_command()
    return writers[kind](shim or "deja", top, commands)
