"""Runs the commands of -x, -X and -l. Names go in as arguments; no shell ever sees them."""

import os
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from dejafind.cli import console
from dejafind.dialects.fd_flags import FdFlags
from dejafind.errors import UsageError
from dejafind.output.find_template import Template
from dejafind.query import Batch
from dejafind.system import processors

_POINTER = 8  # each argument also takes a pointer's room
_HEADROOM = 8192
_MOST_AT_ONCE = 1024

Outcome = tuple[bool, bytes, bytes]  # whether it succeeded, and its two outputs if they were held back


class Runner:
    def __init__(self, options: FdFlags, *, colored: bool) -> None:
        self._options = options
        self._threads = min(options.threads or processors.count(), _MOST_AT_ONCE)
        listing = f"ls\0-l\0-h\0-d\0--color={'always' if colored else 'never'}"
        self._commands = [
            self._parse(text) for text in options.commands or options.batch_commands or [listing]
        ]
        for command in () if options.commands else self._commands:
            if sum(word.has_mark for word in command) > 1:
                raise UsageError("only one argument of -X may hold a mark such as {}")
            if command[0].has_mark:
                raise UsageError("the program of -X cannot hold a mark such as {}")

    def _parse(self, text: str) -> list[Template]:
        separator = os.fsencode("/" if self._options.separator is None else self._options.separator)
        words = [Template(word, separator) for word in text.split("\0")]
        return words if any(word.has_mark for word in words) else [*words, Template("{}", separator)]

    def run(self, batches: Iterable[Batch]) -> int:
        paths = (path for batch in batches for path in batch.paths.split(b"\0")[:-1])
        succeeded = True
        for good, output, errors in (
            self._each(paths) if self._options.commands else self._together(list(paths))
        ):
            console.write(output)
            console.write(errors, 2)
            succeeded &= good
        return 0 if succeeded else 1

    def _each(self, paths: Iterator[bytes]) -> Iterator[Outcome]:
        if self._threads == 1:  # alone, a command may talk to the user
            yield from (self._for_one(path, held=False) for path in paths)
            return
        workers = ThreadPoolExecutor(self._threads)
        try:
            running: deque[Future[Outcome]] = deque()
            for path in paths:
                running.append(workers.submit(self._for_one, path, held=True))
                while running and (running[0].done() or len(running) > 64 * self._threads):
                    yield running.popleft().result()
            yield from (future.result() for future in running)
        finally:
            workers.shutdown(cancel_futures=True)

    def _for_one(self, path: bytes, *, held: bool) -> Outcome:
        output = errors = b""
        for command in self._commands:
            good, more_output, more_errors = _execute([word.fill(path) for word in command], held=held)
            output, errors = output + more_output, errors + more_errors
            if not good:
                break
        return good, output + b"\0" * (held and self._options.print0), errors

    def _together(self, paths: list[bytes]) -> Iterator[Outcome]:
        for command in self._commands:
            at = next(at for at, word in enumerate(command) if word.has_mark)
            fixed = [word.fill(b"") for word in command]
            for group in self._groups([command[at].fill(path) for path in paths], fixed):
                yield _execute([*fixed[:at], *group, *fixed[at + 1 :]], held=False)

    def _groups(self, arguments: list[bytes], fixed: list[bytes]) -> Iterator[list[bytes]]:
        """As many arguments a run as --batch-size and the kernel allow."""
        taken = [*fixed, *(name + b"=" + value for name, value in os.environb.items())]
        limit = min(os.sysconf("SC_ARG_MAX"), 6 << 20)  # the kernel's own ceiling, whatever the stack's size
        room = limit - _HEADROOM - sum(len(word) + 1 + _POINTER for word in taken)
        group: list[bytes] = []
        used = 0
        for argument in arguments:
            size = len(argument) + 1 + _POINTER
            if group and (used + size > room or len(group) == self._options.batch_size):
                yield group
                group, used = [], 0
            group.append(argument)
            used += size
        if group:
            yield group


def _execute(words: list[bytes], *, held: bool) -> Outcome:
    try:
        done = subprocess.run(
            words, capture_output=held, stdin=subprocess.DEVNULL if held else None, check=False
        )
    except OSError as error:
        cause = "command not found" if isinstance(error, FileNotFoundError) else error.strerror
        return False, b"", os.fsencode(f"{console.prefix}{os.fsdecode(words[0])}: {cause}\n")
    return done.returncode == 0, done.stdout or b"", done.stderr or b""
