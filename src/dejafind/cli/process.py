"""The signals, environment and descriptors of the `deja` process.

The launcher and Python change some of them in starting up. They are put back here as the caller gave them.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys

_SET_ASIDE = (b"LC_ALL", b"PYTHONEXECUTABLE", b"__PYVENV_LAUNCHER__")  # by launcher/interpreter.c
_COERCED_LOCALES = (b"C.UTF-8", b"C.utf8", b"UTF-8")


def restore_interrupt() -> None:
    """Let Ctrl-C kill the process, unless the caller ignores or blocks it.

    Python's handler would wait until a loop in C returns. Process 1 keeps the handler, since Linux
    discards a signal to that process if it has the default action.
    """
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler and os.getpid() != 1:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    if os.environb.pop(b"_DEJA_UNBLOCK_SIGINT", None):
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGINT])


def take_no_server_mark() -> bool:
    """Whether the launcher looked for a server, and found none."""
    return bool(os.environb.pop(b"_DEJA_NO_SERVER", None))


def restore() -> str:
    """Put back Ctrl-C, the environment and the standard descriptors; return the name we were called by."""
    restore_interrupt()
    if sys.getfilesystemencoding() != "utf-8":  # only a new interpreter can change it
        os.execv(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]])
    environment = os.environb
    name = environment.pop(b"_DEJA_NAME", None)
    if name is None:
        _undo_locale_coercion()
        return "deja"
    environment.pop(b"LC_ALL", None)
    for kept in [key for key in os.environb if key.startswith(b"_DEJA_")]:
        original = kept.removeprefix(b"_DEJA_")
        if original in _SET_ASIDE:
            environment[original] = environment.pop(kept)
        elif original in (b"FD0", b"FD1", b"FD2"):
            moved = int(environment.pop(kept))
            os.dup2(moved, int(original[2:]))
            os.close(moved)
    return os.fsdecode(name)


def _undo_locale_coercion() -> None:
    """Put back LC_CTYPE, which Python overwrites when started in the C locale. /proc has the first value."""
    if os.environb.get(b"LC_CTYPE") not in _COERCED_LOCALES:
        return
    try:
        with open("/proc/self/environ", "rb", buffering=0) as file:
            _, found, rest = (b"\0" + file.readall()).partition(b"\0LC_CTYPE=")
    except OSError:
        return
    if found:
        os.environb[b"LC_CTYPE"] = rest.partition(b"\0")[0]
    else:
        del os.environb[b"LC_CTYPE"]


def fill_closed_descriptors(*, writable: bool) -> None:
    """Open the null device on each closed standard descriptor.

    Otherwise a pool could become descriptor 1 and be overwritten by output.
    """
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR if writable else os.O_RDONLY), True)


def die_of(number: int) -> int:
    """End by a signal, so that a calling shell sees it. Returns the status to exit with if that fails.

    It fails in process 1, and when the caller blocks the signal. A closed pipe is then no failure.
    """
    _signal.signal(number, _signal.SIG_DFL)
    _signal.raise_signal(number)
    return 0 if number == _signal.SIGPIPE else 128 + number
