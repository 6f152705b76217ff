"""Runs one command line in this process, and ends the process with its status."""

import _signal  # type: ignore[import-not-found]
import gc
import os
import sys

from dejafind import _native
from dejafind.cli import process
from dejafind.context import Context, process_context
from dejafind.dialects.dispatch import called_as, choose_simd, dialect_of, guarded
from dejafind.engine.resources import Resources
from dejafind.errors import UsageError
from dejafind.flags.parser import INFO_FLAGS, InfoWanted, parse
from dejafind.flags.table import FlagValues

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_CUT_SHORT = "a pool or another mapped file was cut short while in use, or its disk failed\n"
# These have scratch files to remove, or a progress bar that hides the cursor. Ctrl-C kills the others.
_CLEAN_UP_ON_INTERRUPT = ("bench", "doctor", "index")


def main() -> "NoReturn":
    """The `deja` command."""
    gc.set_threshold(50_000)  # collecting sooner would only sweep the modules being imported
    arguments, ctx = called_as(process.restore(), sys.argv[1:], process_context())
    # ripgrep and fd take a closed input or output for /dev/null; GNU wc fails to read or write it.
    is_lenient = arguments[:1] != ["wc"]
    process.fill_closed_descriptors(writable=is_lenient)
    if is_lenient:
        ctx = ctx.replace(stdin=0)
    _native.exit_on_bus_error(os.fsencode(ctx.prefix + _CUT_SHORT))
    status = run(arguments, ctx)
    if status < 0:
        status = process.die_of(-status)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):  # closed by the caller
            pass
    os._exit(status)  # tearing the interpreter down would cost 2 ms


def run(arguments: list[str], ctx: Context) -> int:
    """Run a command line. Returns the exit status, or minus the signal that should end the process."""
    command = arguments[0] if arguments else ""

    def action() -> int:
        choose_simd(ctx)
        try:
            if dialect := dialect_of(command):
                return dialect.run(dialect.parse(arguments[1:], ctx), ctx, Resources())
            return _run_other(arguments, ctx)
        except InfoWanted as wanted:
            _print_info(wanted, ctx)
            return 0

    try:
        return guarded(action, command, ctx)
    except KeyboardInterrupt:
        return -int(_signal.SIGINT)


def _print_info(wanted: InfoWanted, ctx: Context) -> None:
    if wanted.kind in INFO_FLAGS:
        from dejafind.flags import help

        ctx.say(help.render(wanted.command, wanted.kind, ctx))
    else:
        from dejafind.cli.commands import every_command
        from dejafind.flags.generate import render

        ctx.out.write(render(wanted.command, wanted.kind, every_command, ctx.shim).encode() + wanted.end)


def _run_other(arguments: list[str], ctx: Context) -> int:
    """Run a command that is no search."""
    from dejafind.cli.commands import DEJA, command_module

    if not parse(DEJA, arguments[:1], FlagValues()):
        raise UsageError(f"expected a command: {', '.join(dict(DEJA.subcommands))}; see deja --help")
    module = command_module(arguments[0])
    unwinds = arguments[0] in _CLEAN_UP_ON_INTERRUPT and _signal.getsignal(_signal.SIGINT) == _signal.SIG_DFL
    try:
        if unwinds:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        status: int = module.run(arguments[1:], ctx)
    finally:
        if unwinds:
            _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    return status
