"""Chooses the command, and turns whatever ends it into a message and an exit status."""

import _signal  # type: ignore[import-not-found]
import gc
import os
import sys

from dejafind import _native
from dejafind.cli import console, process
from dejafind.errors import DejaError, PoolTruncated, UsageError
from dejafind.flags.parser import InfoWanted, parse, suggestion
from dejafind.flags.table import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import NoReturn

# Each is the module of that name in this package.
DEJA = Command(
    "",
    "find, grep and wc with a memory.",
    ["COMMAND [ARGUMENT...]"],
    {},
    description="deja keeps what a search learned, checks it against the file system on every run, and "
    "redoes only what has changed. The answer is always the one a search without that memory would give. "
    "For the flags of a command, run: deja help COMMAND",
    examples=[
        ("find -e py test", "List the Python files that have 'test' in their names."),
        ("grep -n TODO src", "Find TODO under src, with line numbers."),
        ("wc -l *.c", "Count lines."),
        ("shims ~/.local/share/dejafind/bin", "Let editors and scripts that call rg or fd use deja."),
    ],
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
        ("help", "Describe a command and all its flags."),
    ],
)

# For each name of a link: the command that runs, and what starts that program's messages.
SHIMS = {
    "rg": ("grep", "rg: "),
    "fd": ("find", "[fd error]: "),
    "fdfind": ("find", "[fd error]: "),
    "wc": ("wc", "wc: "),
}

_CUT_SHORT = "a pool or another mapped file was cut short while in use, or its disk failed\n"
# These have scratch files to remove, or a progress bar that hides the cursor. Ctrl-C kills the others.
_CLEAN_UP_ON_INTERRUPT = ("bench", "doctor", "index")


def main() -> "NoReturn":
    # Collecting would only sweep the modules being imported; tearing the interpreter down costs 2 ms.
    gc.set_threshold(50_000)
    arguments = called_as(process.restore(), sys.argv[1:])
    # ripgrep and fd take a closed output for /dev/null; GNU wc fails to write to it.
    process.fill_closed_descriptors(writable=arguments[:1] != ["wc"])
    _native.exit_on_bus_error(os.fsencode(console.prefix + _CUT_SHORT))
    status = run(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):  # closed by the caller
            pass
    os._exit(status)


def called_as(name: str, arguments: list[str]) -> list[str]:
    """Take on the part that a link's name asks for, and give the arguments as `deja` would have had them."""
    if name not in SHIMS:
        return arguments
    command, console.prefix = SHIMS[name]
    console.shim = name
    return [command, *arguments]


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
        return _die_of(_signal.SIGINT)
    except MemoryError:
        console.warn("out of memory")
    except PoolTruncated as error:
        console.warn(error)
        return 2  # as when a read of it faults
    except RuntimeError as error:
        if "start new thread" not in str(error):  # Python has no exception for this alone
            raise
        console.warn("cannot start a thread: out of memory, or over the limit on processes")
    except ImportError as error:
        if error.path is None or not error.path.endswith(".so"):
            raise
        console.warn(error)  # the loader's words, as when it lacks a descriptor or memory
    except UsageError as error:
        console.warn(error)
        return 1 if arguments[:1] == ["wc"] else 2
    except (DejaError, OSError) as error:
        cwd_is_deleted = (
            isinstance(error, FileNotFoundError) and not error.filename and process.cwd_is_deleted()
        )
        console.warn(process.ADRIFT if cwd_is_deleted else console.describe(error))
    return 1 if arguments[:1] in (["find"], ["wc"]) else 2  # as fd and GNU wc fail


def _dispatch(arguments: list[str]) -> int:
    if level := os.environ.get("DEJA_SIMD"):
        try:
            _native.use_simd(level)
        except ValueError as error:
            raise UsageError(f"DEJA_SIMD: {error}") from None
    if not parse(DEJA, arguments[:1], None):
        raise UsageError(f"expected a command: {', '.join(dict(DEJA.subcommands))}; see deja --help")
    module = command_module(arguments[0])
    unwinds = arguments[0] in _CLEAN_UP_ON_INTERRUPT and _signal.getsignal(_signal.SIGINT) == _signal.SIG_DFL
    try:
        if unwinds:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        status: int = module.run(arguments[1:])
    finally:
        if unwinds:
            _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    return status


def command_module(name: str) -> "ModuleType":
    names = dict(DEJA.subcommands)
    if name not in names:
        meant = SHIMS[name][0] if name in SHIMS else name
        raise UsageError(f"unknown command {name!r}{suggestion(meant, names)}")
    dialect = {"find": "fd", "grep": "rg", "wc": "wc"}.get(name)
    return __import__(f"dejafind.dialects.{dialect}" if dialect else f"dejafind.cli.{name}", fromlist=["run"])


def _die_of(number: int) -> int:
    """End by the signal itself, so that a calling shell stops its loop too."""
    _signal.signal(number, _signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
