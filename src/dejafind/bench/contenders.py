"""What a case times: a whole process, or a call in this one."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, TypeAlias

from dejafind.errors import DejaError
from dejafind.system import read_hints

StrPath: TypeAlias = str | os.PathLike[str]

_PIPE_SIZE = 1 << 20

# A script that runs a command and reports its peak memory. A child's peak starts at its parent's size, so the
# parent must be a bare interpreter. Its arguments are the descriptor to write the peak to, then the command.
_PEAK_MEMORY_SCRIPT = """
import os, signal, sys
if not (child := os.fork()):
    os.close(int(sys.argv[1]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        print(error.strerror, file=sys.stderr, flush=True)
        os._exit(127)
_, status, usage = os.wait4(child, 0)
os.write(int(sys.argv[1]), b"%d" % usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status) % 256)
"""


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
        with tempfile.TemporaryFile() as peak:
            wrapper = [sys.executable, "-I", "-S", "-c", _PEAK_MEMORY_SCRIPT, str(peak.fileno())]
            output = []

            def keep(pipe: IO[bytes]) -> None:
                time.sleep(stall)
                output.append(pipe.read())

            self._run(0, environment, keep, wrapper, [peak.fileno()])
            return output[0], int(os.pread(peak.fileno(), 32, 0)) * 1024

    def time(self, number: int, environment: Mapping[str, str]) -> float:
        """The seconds that run `number` takes, from its start to its exit."""
        return self._run(number, environment, _discard)

    def _run(
        self,
        number: int,
        environment: Mapping[str, str],
        drain: Callable[[IO[bytes]], None],
        wrapper: Sequence[str] = (),
        descriptors: Sequence[int] = (),
    ) -> float:
        command = self.command(number) if callable(self.command) else self.command
        environment = {**environment, **self.env}
        if self.prepare:
            self.prepare()
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            with subprocess.Popen(
                [*wrapper, *command],
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self.cwd,
                env=environment,
                pass_fds=descriptors,
                process_group=0,
            ) as process:
                try:
                    assert process.stdout
                    drain(process.stdout)
                    process.wait()
                except BaseException:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    raise
            seconds = time.perf_counter() - start
            errors.seek(0)
            message = errors.read(1 << 16).decode(errors="replace").strip()
        # Look for a traceback too: Python exits with 1 on an exception, as does a search without a match.
        if process.returncode not in self.statuses or "Traceback (most recent call last)" in message:
            reason = message.rpartition("\n")[2] or "no message"
            raise DejaError(f"{self.label} ended with status {process.returncode}: {reason}")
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


def _discard(pipe: IO[bytes]) -> None:
    """Empty a pipe without copying, so that the reader takes no core from the program being timed."""
    read_hints.resize_pipe(pipe.fileno(), _PIPE_SIZE)
    with open(os.devnull, "wb") as null:
        while os.splice(pipe.fileno(), null.fileno(), _PIPE_SIZE):
            pass
