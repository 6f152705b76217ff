"""Finds the dialect of a command, and turns an error into a message and a status.

The command and the server both use it, so that they fail alike.
"""

from dejafind import _native
from dejafind.errors import CWD_IS_DELETED, DejaError, PatternError, PoolTruncated, UsageError, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    from dejafind.context import Context
    from dejafind.dialects.request import Dialect

    Caller = TypeVar("Caller", bound=Context)

# For each name of a link: the command that runs, and what starts that program's messages.
SHIMS = {
    "rg": ("grep", "rg: "),
    "fd": ("find", "[fd error]: "),
    "fdfind": ("find", "[fd error]: "),
    "wc": ("wc", "wc: "),
    "find": ("gnu-find", "find: "),
    "grep": ("gnu-grep", "grep: "),
}
_DIALECTS = {
    "find": "dejafind.dialects.fd",
    "grep": "dejafind.dialects.rg",
    "wc": "dejafind.dialects.wc",
    "gnu-find": "dejafind.dialects.gnu_find",
    "gnu-grep": "dejafind.dialects.gnu_grep",
}
# The peer's status for a wrong command line, and for any other failure; other commands give 2 for both.
# They are not in the dialects, since importing one may be what fails.
_FAILURE_STATUSES = {"find": (2, 1), "wc": (1, 1), "gnu-find": (1, 1)}
_GNU_COMMANDS = ("wc", "gnu-find", "gnu-grep")


def dialect_of(command: str) -> "Dialect | None":
    """Import the dialect of a command. None for a command that is no search."""
    return __import__(_DIALECTS[command], fromlist=["run"]) if command in _DIALECTS else None


def called_as(name: str, arguments: list[str], ctx: "Caller") -> "tuple[list[str], Caller]":
    """The arguments as `deja` would have had them, and a context that speaks as the program `name`.

    The messages of gnu-find and gnu-grep start as GNU's under any name, since scripts match them whole.
    """
    if name not in SHIMS:
        is_gnu = arguments[:1] in (["gnu-find"], ["gnu-grep"])
        return arguments, ctx.replace(prefix=arguments[0].removeprefix("gnu-") + ": ") if is_gnu else ctx
    command, prefix = SHIMS[name]
    return [command, *arguments], ctx.replace(shim=name, prefix=prefix)


def choose_simd(ctx: "Context") -> None:
    """Apply DEJA_SIMD. It holds for the whole process, since the kernels keep the level."""
    if level := ctx.variable("DEJA_SIMD"):
        try:
            _native.use_simd(level)
        except ValueError as error:
            raise UsageError(f"DEJA_SIMD: {error}") from None


def guarded(action: "Callable[[], int]", command: str, ctx: "Context", words: "Sequence[str]" = ()) -> int:
    """The status of `action`, which runs `command`. Any error but a bug becomes one line and a status.

    Given the `words` after the command, it also tells a user who typed GNU's syntax which command takes that.
    """
    may_advise = bool(words) and command in ("find", "grep")
    try:
        status = action()
        if may_advise and ctx.out.is_terminal() and ctx.err.is_terminal():
            from dejafind.dialects import habits

            has_results = ctx.out.has_written if command == "find" else status == 0
            if advice := (habits.after_results if has_results else habits.after_no_result)(
                command, words, ctx
            ):
                ctx.warn(advice)
        return status
    except BrokenPipeError:
        return 0
    except PoolTruncated as error:
        ctx.warn(error)
        return 2  # as when a read of the pool faults
    except Exception as error:
        message = _message_for(error, command, ctx)
        if message is None:
            raise
        if may_advise and isinstance(error, DejaError):
            from dejafind.dialects import habits

            advice = habits.after_refusal(command, words, isinstance(error, PatternError), ctx)
            message += f"; {advice}" if advice else ""
        ctx.warn(message)
        for_usage, for_others = _FAILURE_STATUSES.get(command, (2, 2))
        return for_usage if isinstance(error, UsageError) else for_others


def on_write_failure(command: str, ctx: "Context") -> tuple[str, int, bool]:
    """How a search ends when it cannot print, for a launcher that prints on its behalf.

    These are the text before the system's words for the error, the status, and whether a closed pipe kills
    it by SIGPIPE. Otherwise a closed pipe is no failure.
    """
    status = _FAILURE_STATUSES.get(command, (2, 2))[1]
    return (
        (ctx.prefix + "write error: ", status, True)
        if command in _GNU_COMMANDS
        else (ctx.prefix, status, False)
    )


def _message_for(error: Exception, command: str, ctx: "Context") -> str | None:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, RuntimeError) and "start new thread" in str(error):  # it has no class of its own
        return "cannot start a thread: out of memory, or over the limit on processes"
    if isinstance(error, ImportError) and (error.path or "").endswith(".so"):
        return str(error)  # the loader's words, as when it lacks a descriptor or memory
    if isinstance(error, FileNotFoundError) and not error.filename and ctx.cwd.is_deleted():
        return CWD_IS_DELETED
    if isinstance(error, OSError) and error.filename is None and command in _GNU_COMMANDS:
        import errno

        if error.errno in (errno.ENOSPC, errno.EBADF, errno.EFBIG, errno.EDQUOT, errno.EIO):
            return f"write error: {error.strerror}"
    return describe(error) if isinstance(error, DejaError | OSError) else None
