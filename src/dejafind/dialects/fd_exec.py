"""Runs the commands of -x, -X and -l. Names go in as arguments; no shell ever sees them."""

import os
import select
from collections import deque
from collections.abc import Iterable, Iterator

from dejafind import _native
from dejafind.context import Context
from dejafind.dialects.fd_flags import FdFlags
from dejafind.errors import UsageError
from dejafind.output.find_template import PathTemplate
from dejafind.query.inputs import Batch
from dejafind.query.record import Record
from dejafind.system import processors

_POINTER = 8  # each argument also takes a pointer's room
_HEADROOM = 8192  # bytes of the kernel's limit on arguments that are left unused
_MOST_AT_ONCE = 1024

_Outcome = tuple[bool, bytes, bytes]  # whether it succeeded, and its two outputs if they were captured


class ExecSpec(Record):
    """The commands to run on the results."""

    commands: tuple[tuple[PathTemplate, ...], ...]  # the words of each, of which at least one has a mark
    for_each: bool  # run them for each result, as -x does, or else for all together
    threads: int  # 0 is one for each core
    batch_size: int  # 0 is no limit
    print0: bool

    def run(self, batches: Iterable[Batch], ctx: Context) -> int:
        """Run the commands. The status is 1 if any fails."""
        succeeded = True
        variables = [name + b"=" + value for name, value in ctx.env.items()]
        for good, output, errors in (self._each if self.for_each else self._all)(batches, variables, ctx):
            ctx.out.write(output)
            ctx.err.write(errors)
            succeeded &= good
        return 0 if succeeded else 1

    def _each(self, batches: Iterable[Batch], variables: list[bytes], ctx: Context) -> Iterator[_Outcome]:
        paths = (path for batch in batches for path in batch.split())
        threads = min(self.threads or processors.count(), _MOST_AT_ONCE)
        if threads == 1:  # a command that runs alone gets the terminal, so it can ask the user
            yield from (self._for_one(path, variables, ctx, captured=False) for path in paths)
            return
        from concurrent.futures import Future, ThreadPoolExecutor  # with `logging`, which -X can do without

        workers = ThreadPoolExecutor(threads)
        try:
            running: deque[Future[_Outcome]] = deque()
            for path in paths:
                running.append(workers.submit(self._for_one, path, variables, ctx, captured=True))
                while running and (running[0].done() or len(running) > 64 * threads):
                    yield running.popleft().result()
            yield from (future.result() for future in running)
        finally:
            workers.shutdown(cancel_futures=True)

    def _for_one(self, path: bytes, variables: list[bytes], ctx: Context, *, captured: bool) -> _Outcome:
        output = errors = b""
        for command in self.commands:
            words = [word.fill(path + b"\0")[0] for word in command]
            good, more_output, more_errors = _execute(words, variables, ctx, captured=captured)
            output, errors = output + more_output, errors + more_errors
            if not good:
                break
        return good, output + b"\0" * (captured and self.print0), errors

    def _all(self, batches: Iterable[Batch], variables: list[bytes], ctx: Context) -> Iterator[_Outcome]:
        paths = b"".join([batch.paths for batch in batches])
        for command in self.commands:
            at = next(at for at, word in enumerate(command) if word.has_mark)
            fixed = [word.fill(b"\0")[0] for word in command]
            for group in self._groups(command[at].fill(paths), [*fixed, *variables]):
                yield _execute([*fixed[:at], *group, *fixed[at + 1 :]], variables, ctx, captured=False)

    def _groups(self, arguments: list[bytes], taken: list[bytes]) -> Iterator[list[bytes]]:
        """Split the arguments into runs, each as long as --batch-size and the kernel allow beside `taken`."""
        limit = min(os.sysconf("SC_ARG_MAX"), 6 << 20)  # the kernel's own ceiling, whatever the stack's size
        room = limit - _HEADROOM - sum(len(word) + 1 + _POINTER for word in taken)
        group: list[bytes] = []
        used = 0
        for argument in arguments:
            size = len(argument) + 1 + _POINTER
            if group and (used + size > room or len(group) == self.batch_size):
                yield group
                group, used = [], 0
            group.append(argument)
            used += size
        if group:
            yield group


def exec_spec(flags: FdFlags, *, colored: bool) -> ExecSpec:
    """Check and freeze what -x, -X or -l asks for."""
    listing = f"ls\0-l\0-h\0-d\0--color={'always' if colored else 'never'}"
    separator = b"/" if flags.separator is None else flags.separator
    commands = tuple(_words(text, separator) for text in flags.commands or flags.batch_commands or [listing])
    for command in () if flags.commands else commands:
        if sum(word.has_mark for word in command) > 1:
            raise UsageError("only one argument of -X may hold a mark such as {}")
        if command[0].has_mark:
            raise UsageError("the program of -X cannot hold a mark such as {}")
    return ExecSpec(
        commands=commands,
        for_each=bool(flags.commands),
        threads=flags.threads,
        batch_size=flags.batch_size,
        print0=flags.print0,
    )


def _words(command: str, separator: bytes) -> tuple[PathTemplate, ...]:
    words = tuple(PathTemplate(word, separator) for word in os.fsencode(command).split(b"\0"))
    return words if any(word.has_mark for word in words) else (*words, PathTemplate(b"{}", separator))


def _execute(words: list[bytes], variables: list[bytes], ctx: Context, *, captured: bool) -> _Outcome:
    """Run one command to its end. `subprocess` would add a third to the time of a short one."""
    readers: list[int] = []
    writers: list[int] = []
    directories = [b""] if b"/" in words[0] else ctx.env.get(b"PATH", os.defpath.encode()).split(b":")
    places = [directory + b"/" + words[0] if directory else words[0] for directory in directories]
    try:
        try:
            for reader, writer in (os.pipe() for _ in range(2 * captured)):
                readers.append(reader)
                writers.append(writer)
            output, errors = writers or (ctx.out.descriptor, ctx.err.descriptor)
            streams = -1 if captured else ctx.stdin, output, errors
            child = _native.start_program(words, variables, ctx.cwd.descriptor, streams, places)
        except OSError as error:
            cause = "command not found" if isinstance(error, FileNotFoundError) else error.strerror
            return False, b"", os.fsencode(f"{ctx.prefix}{os.fsdecode(words[0])}: {cause}\n")
        finally:
            for writer in writers:
                os.close(writer)
        printed, complaints = _read_all(readers) or (b"", b"")
    finally:
        for reader in readers:
            os.close(reader)
    try:
        return os.waitpid(child, 0)[1] == 0, printed, complaints
    except ChildProcessError:  # the caller ignores SIGCHLD, so the status is lost
        return True, printed, complaints


def _read_all(pipes: list[int]) -> list[bytes]:
    """What each pipe gives until it ends. They are read together, so that no writer is held up."""
    parts: dict[int, list[bytes]] = {pipe: [] for pipe in pipes}
    waiting, open_count = select.poll(), len(pipes)
    for pipe in pipes:
        waiting.register(pipe, select.POLLIN)
    while open_count:
        for pipe, _ in waiting.poll():
            parts[pipe].append(part := os.read(pipe, 1 << 16))
            if not part:
                waiting.unregister(pipe)
                open_count -= 1
    return [b"".join(of_one) for of_one in parts.values()]
