"""All that belongs to one caller. Nothing else reads the process's directory, environment or terminal.

So one process can search for several callers at once.
"""

import os
import stat
import sys

from dejafind.errors import Cancelled
from dejafind.query.record import Record
from dejafind.query.statistics import Statistics
from dejafind.system.directory import Directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping


class Writer:
    """An output, as bytes and unbuffered: callers hand over whole batches."""

    has_written = False

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def write(self, data: bytes | bytearray | memoryview) -> None:
        """Write all of it, waiting if need be."""
        rest = memoryview(data)
        while rest:
            self.has_written = True
            try:
                rest = rest[os.write(self.descriptor, rest) :]
            except BlockingIOError:  # the caller left its pipe non-blocking
                import select

                select.select([], [self.descriptor], [])

    def is_terminal(self) -> bool:
        """Whether a person is likely to read it."""
        return os.isatty(self.descriptor)

    def file_identity(self) -> tuple[int, int]:
        """The device and inode if it is a regular file, and else zeros."""
        try:
            status = os.fstat(self.descriptor)
        except OSError:
            return 0, 0
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else (0, 0)


class Cancellation:
    """Lets any thread end a search. The search raises, so that a part of an answer never passes for all."""

    is_set = False

    def __init__(self) -> None:
        self.waiters: list[Callable[[], None]] = []  # each wakes a thread, which then looks at `is_set`
        self.flag = bytearray(1)  # for `_native.cancel_on`, on each thread that matches

    def set(self) -> None:
        """Ask the search to end. It does so between slices of a walk, between blocks, or in a wait."""
        self.is_set = True
        self.flag[0] = 1
        self.wake()

    def wake(self) -> None:
        """Wake the threads that wait for input or for each other."""
        for waiter in self.waiters[:]:
            waiter()

    def check(self) -> None:
        """Raise Cancelled if the search is to end."""
        if self.is_set:
            raise Cancelled("the search was cancelled")


def _ignore(error: Exception) -> None:
    pass


class Context(Record):
    """One caller's view of the machine, and the state of its search."""

    cwd: Directory
    env: "Mapping[bytes, bytes]"
    stdin: int  # -1 if the caller closed it
    out: Writer
    err: Writer
    cancellation: Cancellation
    stats: Statistics
    # Told of each path that the search passes over. Raising from it ends the search.
    on_error: "Callable[[Exception], None]"
    process: int = 0  # the caller's, if this is another; /proc/self must then mean that one
    shim: str = ""  # the name of the link that deja was called through, if it is another program's
    prefix: str = "deja: "  # starts each message

    def variable(self, name: str) -> str | None:
        """An environment variable, as text."""
        value = self.env.get(os.fsencode(name))
        return None if value is None else os.fsdecode(value)

    def expand_user(self, path: bytes) -> bytes:
        """As os.path.expanduser, with the caller's HOME."""
        if path != b"~" and not path.startswith(b"~/"):
            return os.path.expanduser(path)  # `~name` does not depend on the environment
        home = self.env.get(b"HOME")
        if home is None:
            import pwd

            try:
                home = os.fsencode(pwd.getpwuid(os.getuid()).pw_dir)
            except KeyError:
                return path
        return home.rstrip(b"/") + path[1:] or b"/"

    def read_file(self, path: bytes | str | None) -> bytes:
        """The bytes of a file that the command line names, or for None those of standard input."""
        if path is not None:
            return self.cwd.read(path)
        with open(self.stdin, "rb", closefd=False) as file:
            return file.read()

    def has_piped_input(self) -> bool:
        """Whether standard input is a file, a pipe or a socket, and so is meant to be searched."""
        try:
            mode = os.fstat(self.stdin).st_mode
        except OSError:
            return False
        return stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)

    def say(self, text: str) -> None:
        """Write a line to standard output."""
        self.out.write(os.fsencode(text + "\n"))

    def note(self, text: str) -> None:
        """Write a line to standard error, which may be closed or full without harm."""
        if "://" in text and "@" in text:  # any message may quote an argument that is a URL
            from dejafind.passwords import without_passwords

            text = without_passwords(text)
        try:
            self.err.write(os.fsencode(text + "\n"))
        except OSError:
            pass

    def warn(self, message: object) -> None:
        """As `note`, led by the program's name."""
        self.note(f"{self.prefix}{message}")


def new_context(cwd: Directory, env: "Mapping[bytes, bytes]", stdin: int, out: int, err: int) -> Context:
    """A context for one search, which passes over errors in silence until it is given an `on_error`."""
    return Context(
        cwd=cwd,
        env=env,
        stdin=stdin,
        out=Writer(out),
        err=Writer(err),
        cancellation=Cancellation(),
        stats=Statistics(),
        on_error=_ignore,
    )


def process_context() -> Context:
    """A new context in which the caller is this process."""
    return new_context(Directory(), os.environb, 0 if sys.stdin else -1, 1, 2)
