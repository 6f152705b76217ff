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
from dejafind.errors import DejaError, UsageError
from dejafind.flags.parser import INFO_FLAGS, InfoWanted, parse
from dejafind.flags.table import FlagValues
from dejafind.query.specs import may_start_processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from dejafind.dialects.request import Request

_CUT_SHORT = "a pool or another mapped file was cut short while in use, or its disk failed\n"
# Or else malloc gives back each block's output and faults in the next, for up to a fifth of a search.
_LARGEST_REUSED_BYTES, _KEPT_FREE_BYTES = 8 << 20, 16 << 20
# These have scratch files to remove, or a progress bar that hides the cursor. Ctrl-C kills the others.
_CLEAN_UP_ON_INTERRUPT = ("bench", "doctor", "index")


def main() -> "NoReturn":
    """The `deja` command."""
    gc.set_threshold(50_000)  # collecting sooner would only sweep the modules being imported
    found_no_server = process.take_no_server_mark()
    arguments, ctx = called_as(process.restore(), sys.argv[1:], process_context())
    # ripgrep and fd take a closed input or output for /dev/null; GNU's programs fail to read or write it.
    is_lenient = arguments[:1] not in (["wc"], ["gnu-find"], ["gnu-grep"])
    process.fill_closed_descriptors(writable=is_lenient)
    if is_lenient:
        ctx = ctx.replace(stdin=0)
    _native.exit_on_bus_error(os.fsencode(ctx.prefix + _CUT_SHORT))
    status = run(arguments, ctx, found_no_server=found_no_server)
    if status < 0:
        status = process.die_of(-status)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):  # closed by the caller
            pass
    os._exit(status)  # tearing the interpreter down would cost 2 ms


def run(arguments: list[str], ctx: Context, *, found_no_server: bool = False) -> int:
    """Run a command line. Returns the exit status, or minus the signal that should end the process."""
    command = arguments[0] if arguments else ""

    def action() -> int:
        choose_simd(ctx)
        try:
            if not (dialect := dialect_of(command)):
                return _run_other(arguments, ctx)
            request = dialect.parse(arguments[1:], ctx)
            _native.keep_free_memory(_LARGEST_REUSED_BYTES, _KEPT_FREE_BYTES)
            try:
                status = dialect.run(request, ctx, Resources())
            except BrokenPipeError:  # as under `head`; it is a search like any other
                status = 0
            if found_no_server:
                _count_towards_a_server(command, request, ctx)
            if request.explain:
                from dejafind.output.explain import tell

                tell(command, ["server: " + ("none is running" if found_no_server else "not used")], ctx)
            return status
        except InfoWanted as wanted:
            _print_info(wanted, ctx)
            return 0

    try:
        return guarded(action, command, ctx, arguments[1:])
    except KeyboardInterrupt:
        return -int(_signal.SIGINT)


def _count_towards_a_server(command: str, request: "Request", ctx: Context) -> None:
    """Start a server after a few searches. The caller asked for none, so it hears of no failure."""
    if not may_start_processes(ctx.env):
        return
    try:
        from dejafind.cli import recent_searches

        if (first_search := recent_searches.count(command, request, ctx)) is not None:
            from dejafind.cli import auto_start

            auto_start.consider(first_search, ctx)
    except (OSError, DejaError, MemoryError, ImportError):  # an import fails when descriptors run out
        pass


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
