"""`deja shims`: links that make deja answer to the names of the programs it follows."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from dejafind.context import Context
from dejafind.dialects.dispatch import SHIMS
from dejafind.errors import DejaError, UsageError
from dejafind.flags.parser import parse
from dejafind.flags.table import Command, Flag, FlagValues

# find and grep are made only when named, since nearly every script on the machine would run them.
_MADE_BY_DEFAULT = ["rg", "fd", "fdfind", "wc"]


class _ShimsFlags(FlagValues):
    remove = False


COMMAND = Command(
    "shims",
    "Make links named rg, fd, wc, find or grep.",
    ["[--remove] DIR [NAME...]"],
    {"Flags": [Flag("--remove", "Remove the links from DIR, and nothing else.", {"remove": True})]},
    description="Called by one of those names, deja behaves as that program. With DIR early on PATH, editors "
    "and scripts use it without a change to their settings. A NAME is rg, fd, fdfind, wc, find or grep. With "
    "none, the first four are made, or all six removed. DIR is made if it is missing. A file that is not a "
    "link to deja is never replaced: it is reported, and the status is 2.",
    examples=[
        ("~/.local/share/dejafind/bin", "Make the links, and see how to put them on PATH."),
        ("~/.local/share/dejafind/bin find grep", "Stand in for GNU find and GNU grep."),
        ("--remove ~/.local/share/dejafind/bin", "Go back to the real programs."),
    ],
)


def run(arguments: list[str], ctx: Context) -> int:
    """Make or remove the links."""
    flags = _ShimsFlags()
    operands = parse(COMMAND, arguments, flags)
    if not operands or not operands[0]:
        raise UsageError("shims takes a directory, such as ~/.local/share/dejafind/bin")
    names = list(dict.fromkeys(operands[1:]))
    if unknown := [name for name in names if name not in SHIMS]:
        raise UsageError(f"there is no shim named {unknown[0]!r}; the names are {', '.join(SHIMS)}")
    directory = Path(operands[0])
    if not directory.is_absolute():
        directory = os.fsdecode(ctx.cwd.path()) / directory
    if os.path.lexists(directory) and not directory.is_dir():
        raise DejaError(f"{directory} is not a directory")
    if flags.remove:
        return _remove(directory, names or list(SHIMS), ctx)
    return _make(directory, names or _MADE_BY_DEFAULT, ctx)


def _make(directory: Path, names: list[str], ctx: Context) -> int:
    launcher = _launcher()
    directory.mkdir(parents=True, exist_ok=True)
    made = []
    for name in names:
        link = directory / name
        if _is_ours(link):
            link.unlink()
        try:
            link.symlink_to(launcher)
            made.append(name)
        except FileExistsError:
            ctx.warn(f"{link} is not a link to deja, so it was left alone")
        except OSError as error:  # its own message would name the target and not the link
            raise DejaError(f"{link}: {error.strerror}") from None
    if made:
        ctx.say(f"Linked {', '.join(made)} in {directory} to {launcher}.")
        ctx.say(_advice(directory, made, ctx))
    return 0 if made == names else 2


def _remove(directory: Path, names: list[str], ctx: Context) -> int:
    ours = [name for name in names if _is_ours(directory / name)]
    for name in ours:
        (directory / name).unlink()
    which = "links" if len(names) == len(SHIMS) else "such link"
    ctx.say(
        f"Removed {', '.join(ours)} from {directory}." if ours else f"{directory} has no {which} to deja."
    )
    return 0


def _is_launcher(path: Path) -> bool:
    return path.name == "deja" and path.is_file() and path.with_name("dejafind").is_file()


def _is_ours(link: Path) -> bool:
    """Whether it leads to any installation of deja, or led to one that is gone."""
    if not link.is_symlink():
        return False
    target = Path(os.path.realpath(link))
    return _is_launcher(target) or (target.name == "deja" and not os.path.exists(target))


def _launcher() -> Path:
    for script in (sys.argv[0], Path(sysconfig.get_path("scripts"), "dejafind"), shutil.which("dejafind")):
        if script and _is_launcher(path := Path(os.path.realpath(script)).with_name("deja")):
            return path
    raise DejaError("cannot find the installed `deja` to link to; run that, in place of python -m dejafind")


def _advice(directory: Path, names: list[str], ctx: Context) -> str:
    found = [shutil.which(name, path=ctx.variable("PATH")) for name in names]
    if all(path and os.path.samefile(os.path.dirname(path) or ".", directory) for path in found):
        return "They come first on PATH, so new shells will use them."
    if os.pathsep in str(directory):
        return f"PATH cannot hold a directory with {os.pathsep!r} in its name: choose another."
    shell = os.path.basename(ctx.variable("SHELL") or "")
    quoted = shlex.quote(str(directory))
    if shell == "fish":
        return f"To put them first on PATH, run:\n\n    fish_add_path --move {quoted}"
    profile = {"bash": "~/.bashrc", "zsh": "~/.zshrc"}.get(shell, "~/.profile")
    return f'To put them first on PATH, end {profile} with:\n\n    export PATH={quoted}:"$PATH"'
