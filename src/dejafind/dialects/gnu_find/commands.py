"""-exec, -execdir, -ok and -okdir. Names go in as arguments; no shell ever sees them."""

import _signal  # type: ignore[import-not-found]
import errno
import os

from dejafind import _native
from dejafind.errors import DejaError, UsageError
from dejafind.query.record import Record
from dejafind.system.directory import Directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.dialects.gnu_find.command_line import CommandLine
    from dejafind.dialects.gnu_find.running import Run

_MARK = b"{}"
# These two are GNU find's, so that names are grouped as it groups them.
_LONGEST_LINE, _HEADROOM = 128 << 10, 2048
_NULL_INPUT = -1


class CommandSpec(Record):
    """One command of an expression."""

    words: list[bytes]  # if it gathers, without the mark at the end
    gathers: bool  # it ended with a plus sign
    in_directory: bool
    asks: bool

    def __call__(self, run: "Run") -> "Callable[[_native.Entry], bool]":
        """As an Action."""
        if _signal.getsignal(_signal.SIGCHLD) == _signal.SIG_IGN:  # no child could be waited for
            _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        runner = _Runner(self, run)
        if not self.gathers:
            return runner.run_for
        run.at_end.append(runner.run_gathered)
        if self.in_directory:
            run.on_moving.append(runner.run_gathered)
        return runner.gather


def read_command(line: "CommandLine", words: list[str]) -> CommandSpec:
    """Check a command, whose last word is the semicolon or the plus sign."""
    flag, gathers = line.flag, words.pop() == "+"
    in_directory, asks = flag.endswith("dir"), flag.startswith("-ok")
    line.asks |= asks
    if in_directory:
        line.update({"ignores_races": False})  # as in GNU find
        _check_search_path(line)
    if not words:
        raise UsageError(f"invalid argument `;' to `{flag}'")
    if gathers and any("{}" in word for word in words[:-1]):
        raise UsageError(f"Only one instance of {{}} is supported with {flag} ... +")
    if gathers and (last := words.pop()) != "{}":
        raise UsageError(
            f"In {line.quote(flag + ' ... {} +')} the {line.quote('{}')} must appear by itself, but you "
            f"specified {line.quote(last)}"
        )
    return CommandSpec(
        words=list(map(os.fsencode, words)), gathers=gathers, in_directory=in_directory, asks=asks
    )


def _check_search_path(line: "CommandLine") -> None:
    """With a relative directory in PATH, a file in the tree could be run in place of the program."""
    path = line.ctx.env.get(b"PATH")
    insecure = (
        f"is included in the PATH environment variable, which is insecure in combination with the "
        f"{line.flag} action of find.  Please remove"
    )
    for directory in () if path is None else path.split(b":"):
        if directory in (b"", b"."):
            raise UsageError(
                f"The current directory {insecure} the current directory from your $PATH (that is, "
                'remove ".", doubled colons, or leading or trailing colons)'
            )
        if not directory.startswith(b"/"):
            raise UsageError(f"The relative path {line.quote(directory)} {insecure} that entry from $PATH")


class _Runner:
    def __init__(self, spec: CommandSpec, run: "Run") -> None:
        self._spec = spec
        self._run = run
        self._variables = [name + b"=" + value for name, value in run.ctx.env.items()]
        self._traces = not {"exec", "all"}.isdisjoint(run.options.debug)
        self._directory = run.ctx.cwd  # of the next command
        self._names: list[bytes] = []
        limit = os.sysconf("SC_ARG_MAX") - _HEADROOM - _size(self._variables)
        self._room = self._room_left = min(limit, _LONGEST_LINE) - _size(spec.words)

    def run_for(self, entry: _native.Entry) -> bool:
        """Run the command for one file, and tell whether it succeeded."""
        if self._spec.asks and not self._is_confirmed(entry):
            return False
        name = self._name_of(entry)
        self._move_to(entry)
        try:
            return self._execute([word.replace(_MARK, name) for word in self._spec.words])
        finally:
            self._directory = self._run.ctx.cwd

    def gather(self, entry: _native.Entry) -> bool:
        """Add a file to the next command line."""
        name = self._name_of(entry)
        if len(name) >= self._room_left:
            self.run_gathered()
        if not self._names:
            self._move_to(entry)
        self._names.append(name)
        self._room_left -= len(name) + 1
        return True

    def run_gathered(self) -> None:
        """Run the command for the files that wait, if any do."""
        if names := self._names:
            self._names, self._room_left = [], self._room
            if not self._execute(self._spec.words, names):
                self._run.status = 1
            self._directory = self._run.ctx.cwd

    def _name_of(self, entry: _native.Entry) -> bytes:
        if not self._spec.in_directory:
            return entry.path
        path = entry.from_directory
        name = os.path.basename(path.rstrip(b"/"))
        return b"./" + name + b"/" * path.endswith(b"/") if name else b"/"

    def _move_to(self, entry: _native.Entry) -> None:
        if not self._spec.in_directory:
            return
        parent = os.path.dirname(entry.from_directory.rstrip(b"/") or b"/") or b"."
        try:
            self._directory = Directory(os.open(parent, os.O_PATH | os.O_DIRECTORY, dir_fd=entry.directory))
        except OSError as error:
            raise DejaError(
                "Failed to save working directory in order to run a command on "
                f"{self._run.quote(entry.path)}: {error.strerror}"
            ) from None

    def _is_confirmed(self, entry: _native.Entry) -> bool:
        import re

        run, answer = self._run, bytearray()
        run.flush()
        run.ctx.err.write(b"< %s ... %s > ? " % (self._spec.words[0], entry.path))
        try:  # a byte at a time, which leaves the rest to other commands
            while (byte := os.read(run.ctx.stdin, 1)) not in (b"", b"\n"):
                answer += byte
        except OSError:
            return False
        return bool(re.match(os.fsdecode(run.locale.yes_pattern()), os.fsdecode(bytes(answer))))

    def _execute(self, fixed: list[bytes], names: list[bytes] | None = None) -> bool:
        run, ctx, words = self._run, self._run.ctx, fixed + (names or [])
        run.flush()
        if self._traces:
            ctx.note(f"DebugExec: launching process (argc={len(words)}): {' '.join(map(run.quote, words))}")
        streams = _NULL_INPUT if self._spec.asks else ctx.stdin, ctx.out.descriptor, ctx.err.descriptor
        try:
            child = _native.start_program(words, self._variables, self._directory.descriptor, streams)
        except OSError as error:
            if error.errno == errno.E2BIG and names and (half := len(names) // 2):  # pointers take room too
                return self._execute(fixed, names[:half]) & self._execute(fixed, names[half:])
            is_ours = error.errno in (errno.E2BIG, errno.EAGAIN, errno.ENOMEM)
            (run.fail if is_ours else run.warn)(f"{run.quote(words[0])}: {error.strerror}")
            return False
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            run.warn(f"{run.quote(words[0])} terminated by signal {-status}")
        elif self._traces:
            ctx.note(f"DebugExec: process (PID={child}) terminated with exit status: {status}")
        return status == 0


def _size(words: list[bytes]) -> int:
    return sum(map(len, words)) + len(words)
