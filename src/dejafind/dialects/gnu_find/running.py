"""One run of an expression: its outputs, its messages and its exit status, and the actions on each file."""

import errno
import os

from dejafind import _native
from dejafind.context import Writer
from dejafind.dialects.gnu_find.quoting import quote
from dejafind.errors import DejaError, PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeAlias

    from dejafind.context import Context
    from dejafind.dialects.gnu_find.options import Options

    # Called once as a run begins. What it gives is called for each file, and tells whether it is true.
    Action: TypeAlias = "Callable[[Run], Callable[[_native.Entry], bool]]"
    # Of a step: any action, whether that needs a status, and the next steps if false and if true.
    Branch: TypeAlias = tuple[Action | None, bool, tuple[int, int]]

STANDARD_OUTPUT, _STANDARD_ERROR = b"/dev/stdout", b"/dev/stderr"
_BUFFER_SIZE = 1 << 14


class Quit(Exception):
    """-quit was reached."""


class Output:
    """A buffered stream. As in GNU find, a failure to write stops nothing, and is reported at the end."""

    def __init__(self, writer: Writer, name: bytes, *, is_buffered: bool = True) -> None:
        self.writer = writer
        self.name = name
        self.is_terminal = writer.is_terminal()
        self.error = 0  # the errno of the first failure
        self._held = bytearray()
        self._room = _BUFFER_SIZE if is_buffered and not self.is_terminal else 0

    def write(self, data: bytes) -> bool:
        """Always true, as the actions that print are."""
        self._held += data
        if len(self._held) > self._room:
            self.send(b"")
        return True

    def send(self, data: bytes) -> None:
        """Write out what is held, and then this."""
        held, self._held = self._held, bytearray()
        try:
            for part in (held, data):
                if part:
                    self.writer.write(part)
        except BrokenPipeError:
            raise
        except OSError as error:
            self.error = self.error or error.errno or errno.EIO


class Run:
    """What the walk and the actions share."""

    def __init__(self, options: "Options", locale: _native.Locale, ctx: "Context") -> None:
        self.options = options
        self.locale = locale
        self.ctx = ctx
        self.status = 0
        self.start = b""  # the starting point that is being walked
        # Each runs the commands that have gathered names: at the end, and when the walk changes directory.
        self.at_end: list[Callable[[], None]] = []
        self.on_moving: list[Callable[[], None]] = []
        self.column_widths: dict[str, int] = {}  # of -ls
        self._outputs = {STANDARD_OUTPUT: Output(ctx.out, b"standard output")}  # by the name given
        self._files: dict[tuple[int, int], Output] = {}  # by device and inode
        self._reported: _native.Entry | None = None

    def prepare(self, program: _native.Program, branches: "Sequence[Branch]") -> None:
        """Make the actions ready, which opens their files. There is a branch for each step."""
        self.program = program
        self._branches = [(action and action(self), needs, after) for action, needs, after in branches]

    def evaluate(self, entry: _native.Entry) -> None:
        """Apply the expression to a file."""
        at = 0
        while (at := entry.run(self.program, at)) != _native.PROGRAM_END:
            action, needs_status, after = self._branches[at]
            if not action:
                self._report_test(entry, entry.error)
                result = False
            else:
                result = (not needs_status or self._has_status(entry)) and action(entry)
            if (at := after[result]) == _native.PROGRAM_END:
                return

    def _has_status(self, entry: _native.Entry) -> bool:
        try:
            entry.status()
        except OSError as error:
            self._report_test(entry, error.errno or 0)
        return entry.has_status

    def _report_test(self, entry: _native.Entry, code: int) -> None:
        if code == _native.REGEX_GAVE_UP:
            raise PatternError(f"{self.quote(entry.path)}: the pattern backtracks too much on this path")
        self.report(entry, code, again=entry.has_status)  # only a failure to stat is not repeated

    def report(self, entry: _native.Entry, code: int, *, again: bool = False) -> None:
        """Tell of an error at a file. Without `again`, not if the last message was of this file too."""
        has_vanished = code == errno.ENOENT and self.options.ignores_races and entry.depth
        if (again or entry is not self._reported) and not has_vanished:
            self._reported = entry
            self.fail(f"{self.quote(entry.path)}: {os.strerror(code)}")

    def fail(self, message: str) -> None:
        """Give a message, and make the exit status 1."""
        self.status = 1
        self.warn(message)

    def warn(self, message: str) -> None:
        """Give a message, after all that has been printed so far."""
        self._outputs[STANDARD_OUTPUT].send(b"")
        self.ctx.warn(message)

    def quote(self, name: bytes) -> str:
        """For a message."""
        return quote(name, self.locale)

    def output(self, name: bytes) -> Output:
        """The stream for a file, which is created or emptied. Two names of one file share it."""
        if name == _STANDARD_ERROR:
            self._outputs.setdefault(name, Output(self.ctx.err, b"standard error", is_buffered=False))
        if name not in self._outputs:
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            try:
                descriptor = os.open(name, flags, 0o666, dir_fd=self.ctx.cwd.descriptor)
            except OSError as error:
                raise DejaError(f"{self.quote(name)}: {error.strerror}") from None
            status = os.fstat(descriptor)
            if (identity := (status.st_dev, status.st_ino)) in self._files:
                os.close(descriptor)
            else:
                self._files[identity] = Output(Writer(descriptor), name)
            self._outputs[name] = self._files[identity]
        return self._outputs[name]

    def flush(self) -> None:
        """Write out all that is held."""
        for output in self._outputs.values():
            output.send(b"")

    def close(self) -> None:
        """Flush and close the outputs, and report those that failed."""
        try:
            self.flush()
        finally:
            for output in self._files.values():
                try:
                    os.close(output.writer.descriptor)
                except OSError as error:
                    output.error = output.error or error.errno or errno.EIO
        for output in dict.fromkeys(self._outputs.values()):
            if output.error:
                self.fail(f"{self.quote(output.name)}: {os.strerror(output.error)}")
        if code := self._outputs[STANDARD_OUTPUT].error:
            self.fail(f"write error: {os.strerror(code)}" if code == errno.EBADF else "write error")
