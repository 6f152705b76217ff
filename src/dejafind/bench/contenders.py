"""What a case times: a whole process, or a call in this one."""

import contextlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from io import FileIO
from math import inf
from typing import TypeAlias

from dejafind.errors import DejaError
from dejafind.system import read_hints

StrPath: TypeAlias = str | os.PathLike[str]
Drain: TypeAlias = Callable[[FileIO], None]  # reads a program's output to its end

_PIPE_SIZE = 1 << 20
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)

# A script that runs a command and reports its peak memory. A child's peak starts at its parent's size, so the
# parent must be a bare interpreter. Its arguments are the caps on seconds and on bytes, then the command.
# It writes the peak to descriptor 3, followed by the name of the cap at which it killed the command, if any.
_SUPERVISOR_SCRIPT = """
import os, signal, sys, time
deadline, most_memory, exceeded = time.monotonic() + float(sys.argv[1]), float(sys.argv[2]), b""
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
if not (child := os.fork()):
    os.close(3)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[3], sys.argv[3:])
    except OSError as error:
        print(error.strerror, file=sys.stderr, flush=True)
        os._exit(127)
while not exceeded and not signal.sigtimedwait([signal.SIGCHLD], 0.02):
    with open(f"/proc/{child}/statm") as sizes:
        memory = int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    if exceeded := b"memory" if memory > most_memory else b"time" if time.monotonic() > deadline else b"":
        os.kill(child, signal.SIGKILL)
_, status, usage = os.wait4(child, 0)
os.write(3, b"%d %s" % (usage.ru_maxrss, exceeded))
sys.exit(0 if exceeded else os.waitstatus_to_exitcode(status) % 256)
"""


@dataclass
class OverCap(Exception):
    """A program was killed for taking too much."""

    cap: str  # "time" or "memory"
    seconds: float
    peak_memory: int


@dataclass
class Program:
    """A whole process, with its output piped."""

    label: str
    # The command, or a function that gives it for each run's number. Run 0 is the untimed check.
    command: Sequence[StrPath] | Callable[[int], Sequence[StrPath]]
    prepare: Callable[[], object] | None = None  # before each run, untimed
    cwd: StrPath | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # added to the runner's
    statuses: Sequence[int] = (0, 1)  # any other ends the benchmark

    def observe(self, environment: Mapping[str, str], stall: float = 0) -> tuple[bytes, int]:
        """Its output and its peak memory. Nothing reads the output for the first `stall` seconds."""
        output = []

        def keep(pipe: FileIO) -> None:
            time.sleep(stall)
            output.append(pipe.read())

        _, peak = self.supervise(environment, keep)
        return output[0], peak

    def supervise(
        self, environment: Mapping[str, str], drain: Drain, seconds: float = inf, memory: float = inf
    ) -> tuple[float, int]:
        """Its time and its peak memory, while `drain` reads its output. Past a cap it raises OverCap."""
        with tempfile.TemporaryFile() as report:
            wrapper = [sys.executable, "-I", "-S", "-c", _SUPERVISOR_SCRIPT, str(seconds), str(memory)]
            taken = self._run(0, environment, drain, wrapper, report.fileno())
            peak, *exceeded = os.pread(report.fileno(), 64, 0).decode().split()
        if exceeded:
            raise OverCap(exceeded[0], taken, int(peak) * 1024)
        return taken, int(peak) * 1024

    def time(self, number: int, environment: Mapping[str, str]) -> float:
        """The seconds that run `number` takes, from its start to its exit."""
        with open(os.devnull, "wb") as null:
            return self._run(number, environment, partial(_discard, null.fileno()))

    def time_once(self, environment: Mapping[str, str]) -> tuple[float, bytes]:
        """The seconds and the output of one run, for work that a second run would find done."""
        buffer, parts = _output_buffer(), []

        def keep(pipe: FileIO) -> None:
            filled = 0
            while filled < len(buffer) and (count := pipe.readinto(buffer[filled:])):
                filled += count
            parts.append(buffer[:filled])
            while filled == len(buffer) and (part := pipe.read(_PIPE_SIZE)):
                parts.append(memoryview(part))

        return self._run(0, environment, keep), b"".join(parts)

    def _run(
        self,
        number: int,
        environment: Mapping[str, str],
        drain: Drain,
        wrapper: Sequence[str] = (),
        report: int | None = None,
    ) -> float:
        """A served search takes 2 ms, so all that can be is done before the clock starts."""
        command = self.command(number) if callable(self.command) else self.command
        words = [os.fsencode(word) for word in (*wrapper, *command)]
        variables = {
            os.fsencode(name): os.fsencode(text) for name, text in {**environment, **self.env}.items()
        }
        reader, writer = os.pipe()
        with (
            FileIO(reader) as pipe,
            FileIO(writer, "w") as output,
            FileIO(os.devnull) as nothing,
            tempfile.TemporaryFile() as errors,
        ):
            read_hints.resize_pipe(reader, _PIPE_SIZE)
            sources = enumerate((nothing.fileno(), writer, errors.fileno(), report))
            actions = [(os.POSIX_SPAWN_DUP2, source, to) for to, source in sources if source is not None]
            if self.prepare:
                self.prepare()
            with contextlib.chdir(self.cwd) if self.cwd else contextlib.nullcontext():
                start = time.perf_counter()
                process = os.posix_spawnp(
                    words[0],
                    words,
                    variables,
                    file_actions=actions,
                    setpgroup=0,
                    setsigdef=_IGNORED_BY_PYTHON,
                )
                try:
                    output.close()
                    drain(pipe)
                    _, ending = os.waitpid(process, 0)
                    seconds = time.perf_counter() - start
                except BaseException:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process, signal.SIGKILL)
                        os.waitpid(process, 0)
                    raise
            errors.seek(0)
            message = errors.read(1 << 16).decode(errors="replace").strip()
        status = os.waitstatus_to_exitcode(ending)
        # Look for a traceback too: Python exits with 1 on an exception, as does a search without a match.
        if status not in self.statuses or "Traceback (most recent call last)" in message:
            reason = message.rpartition("\n")[2] or "no message"
            raise DejaError(f"{self.label} ended with status {status}: {reason}")
        return seconds


@dataclass
class Call:
    """A function, timed in this process. What it returns is its result."""

    label: str
    function: Callable[[], object]
    prepare: Callable[[], object] | None = None  # before each run, untimed
    repeat: int = 1  # calls in each run, for work too short to time once; the figure is for one call

    def observe(self, environment: Mapping[str, str]) -> tuple[object, int | None]:
        if self.prepare:
            self.prepare()
        return self.function(), None

    def time(self, number: int, environment: Mapping[str, str]) -> float:
        if self.prepare:
            self.prepare()
        start = time.perf_counter()
        for _ in range(self.repeat):
            self.function()
        return (time.perf_counter() - start) / self.repeat


def _discard(null: int, pipe: FileIO) -> None:
    """Empty a pipe without copying, so that the reader takes no core from the program being timed."""
    while os.splice(pipe.fileno(), null, _PIPE_SIZE):
        pass


@cache
def _output_buffer() -> memoryview:
    """Memory whose pages exist already, so that keeping an output costs one copy and no page fault."""
    return memoryview(bytearray(b"\n") * (128 << 20))
