"""Chooses the command, and turns whatever ends it into a message and an exit status."""

import gc
import os
import sys

from dejafind import _native
from dejafind.cli import console, process
from dejafind.cli.flags import Command
from dejafind.cli.parser import InfoWanted, parse, suggestion
from dejafind.errors import DejaError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Each is the module of that name in this package.
DEJA = Command(
    "",
    "find, grep and wc with a memory.",
    ["COMMAND [ARGUMENT...]"],
    {},
    subcommands=[
        ("find", "Find files by name, as fd does."),
        ("grep", "Search the contents of files, as ripgrep does."),
        ("wc", "Count lines, words and bytes, as GNU wc does."),
        ("index", "Index the contents of a tree now."),
        ("cache", "List, verify or clear the pools."),
        ("watch", "Keep a tree watched, so that searches take milliseconds."),
        ("doctor", "Tell what this machine gives dejafind."),
        ("bench", "Measure dejafind beside its peers."),
        ("shims", "Make links named rg, fd, fdfind and wc."),
    ],
)

# The command that runs under each name of a link.
SHIMS = {"rg": "grep", "fd": "find", "fdfind": "find", "wc": "wc"}

_SIGINT = 2


def main() -> "NoReturn":
    # Collecting would only sweep the modules being imported; tearing the interpreter down costs 2 ms.
    gc.set_threshold(50_000)
    name = process.restore()
    arguments = [SHIMS[name], *sys.argv[1:]] if name in SHIMS else sys.argv[1:]
    # ripgrep and fd take a closed output for /dev/null; GNU wc fails to write to it.
    process.fill_closed_descriptors(writable=arguments[:1] != ["wc"])
    status = run(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):  # closed by the caller
            pass
    os._exit(status)


def run(arguments: list[str]) -> int:
    try:
        try:
            return _dispatch(arguments)
        except InfoWanted as wanted:
            from dejafind.cli import help

            console.say(help.render(wanted.command, wanted.flag))
            return 0
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return _die_of(_SIGINT)
    except MemoryError:
        console.warn("out of memory")
    except (DejaError, OSError) as error:
        console.warn(console.describe(error))
    return 2


def _dispatch(arguments: list[str]) -> int:
    if level := os.environ.get("DEJA_SIMD"):
        try:
            _native.use_simd(level)
        except ValueError as error:
            raise UsageError(f"DEJA_SIMD: {error}") from None
    names = [name for name, _ in DEJA.subcommands]
    if not parse(DEJA, arguments[:1], None):
        raise UsageError(f"expected a command: {', '.join(names)}")
    if arguments[0] not in names:
        raise UsageError(f"unknown command {arguments[0]!r}{suggestion(arguments[0], names)}")
    module = __import__(f"dejafind.cli.{arguments[0]}", fromlist=["run"])
    status: int = module.run(arguments[1:])
    return status


def _die_of(number: int) -> int:
    """End by the signal itself, so that a calling shell stops its loop too."""
    import signal

    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
