"""Reads the arguments of each of find's actions. Those that need few lines are carried out here too."""

import os

from dejafind import _native
from dejafind.dialects.gnu_find.expression import call, constant, test
from dejafind.dialects.gnu_find.quoting import for_terminal
from dejafind.dialects.gnu_find.running import STANDARD_OUTPUT, Quit
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.dialects.gnu_find.command_line import CommandLine
    from dejafind.dialects.gnu_find.expression import Expression
    from dejafind.dialects.gnu_find.formats import Format
    from dejafind.dialects.gnu_find.running import Run
    from dejafind.query.inputs import Batch

_PLAIN_PATHS = bytes([0, *range(0x20, 0x7F)])
_ANY_KIND = 0xFFFF  # the test is then false only if the type cannot be learned


class BatchPrinter:
    """An action that can print a whole batch, when it is an expression's only one."""

    needs_stamps = False

    def print_all(self, batch: "Batch", run: "Run") -> None:
        """Print what the action would for each entry."""
        raise NotImplementedError


class Print(BatchPrinter):
    """-print, -print0, and those two for a file."""

    def __init__(self, file: bytes, terminator: bytes) -> None:
        self._file = file
        self._terminator = terminator

    def __call__(self, run: "Run") -> "Callable[[_native.Entry], bool]":
        """As an Action."""
        output, terminator = run.output(self._file), self._terminator
        if output.is_terminal and terminator == b"\n":
            return lambda entry: output.write(for_terminal(entry.path, run.locale) + terminator)
        return lambda entry: output.write(entry.path + terminator)

    def print_all(self, batch: "Batch", run: "Run") -> None:
        """As BatchPrinter's."""
        paths, output = batch.paths, run.output(self._file)
        if output.is_terminal and self._terminator == b"\n" and paths.translate(None, _PLAIN_PATHS):
            paths = b"\n".join([for_terminal(path, run.locale) for path in paths.split(b"\0")])
        output.send(paths.replace(b"\0", self._terminator))


class _PrintColumns(BatchPrinter):
    """-printf or -fprintf, with a format that needs no more than a batch has."""

    def __init__(self, file: bytes, compiled: "Format") -> None:
        self._file = file
        self._format = compiled
        self.needs_stamps = compiled.needs_status

    def __call__(self, run: "Run") -> "Callable[[_native.Entry], bool]":
        return self._format.printer(run, run.output(self._file))

    def print_all(self, batch: "Batch", run: "Run") -> None:
        self._format.print_all(batch, run, run.output(self._file))


def _destination(line: "CommandLine", text: str) -> tuple[bytes, str]:
    """The file that an action prints to, and its other argument."""
    line.has_action = True
    if not line.flag.startswith("-f"):
        return STANDARD_OUTPUT, text
    file, _, rest = text.partition("\0")
    line.is_local = True
    return os.fsencode(file), rest


def print_path(line: "CommandLine", text: str) -> "Expression":
    """-print, -print0, -fprint and -fprint0."""
    return call(Print(_destination(line, text)[0], b"\0" if line.flag.endswith("0") else b"\n"))


def print_format(line: "CommandLine", text: str) -> "Expression":
    """-printf and -fprintf."""
    from dejafind.dialects.gnu_find.formats import Format

    file, template = _destination(line, text)
    compiled = Format(os.fsencode(template), line.warn)
    line.is_local |= compiled.is_local
    printer = (
        _PrintColumns(file, compiled)
        if compiled.suits_batches
        else lambda run: compiled.printer(run, run.output(file))
    )
    action = call(printer, needs_status=compiled.needs_status)
    return test(_native.OP_TYPE, _ANY_KIND).then(action, True) if compiled.needs_type else action


def list_details(line: "CommandLine", text: str) -> "Expression":
    """-ls and -fls."""
    from dejafind.dialects.gnu_find.long_listing import LongListing

    file = _destination(line, text)[0]
    line.is_local = True
    return call(lambda run: LongListing(run, run.output(file)).print, needs_status=True)


def run_command(line: "CommandLine", text: str) -> "Expression":
    """-exec, -execdir, -ok and -okdir. The last word of `text` is the semicolon or the plus sign."""
    from dejafind.dialects.gnu_find.commands import read_command

    line.has_action = line.is_live = True
    return call(read_command(line, text.split("\0")))


def delete(line: "CommandLine", _: str) -> "Expression":
    """-delete."""
    line.has_action = line.is_live = line.deletes = line.contents_first = True
    return call(lambda run: lambda entry: _delete(entry, run))


def _delete(entry: _native.Entry, run: "Run") -> bool:
    name, directory = entry.from_directory, entry.directory
    try:
        if name == b".":
            return True
        if entry.kind == KINDS["d"]:
            os.rmdir(name, dir_fd=directory)
            return True
        try:
            os.unlink(name, dir_fd=directory)
        except IsADirectoryError:
            os.rmdir(name, dir_fd=directory)
    except OSError as error:
        if not (isinstance(error, FileNotFoundError) and run.options.ignores_races):
            run.fail(f"cannot delete {run.quote(entry.path)}: {error.strerror}")
            return False
    return True


def prune(line: "CommandLine", _: str) -> "Expression":
    """-prune."""
    line.prunes = True
    if not line.contents_first:
        return test(_native.OP_PRUNE)
    result = constant(True)
    result.is_free, result.has_effects = False, True
    return result


def stop(line: "CommandLine", _: str) -> "Expression":
    """-quit."""

    def end_run(entry: _native.Entry) -> bool:
        raise Quit

    return call(lambda run: end_run)
