"""Runs any command of deja in this process, for tests in which a new one would take most of the time."""

import os

from dejafind.cli import main
from dejafind.context import Writer, process_context


class CapturingWriter(Writer):
    """Collects its bytes in `written`. Only a child process writes to the descriptor itself."""

    def __init__(self, descriptor):
        super().__init__(descriptor)
        self.written = bytearray()

    def write(self, data):
        self.written += data
        self.has_written = bool(self.written)

    def is_terminal(self):
        return False

    def file_identity(self):
        return 0, 0


def captured_context(cwd="."):
    """This process's environment and input, with a directory and two outputs of its own."""
    ctx = process_context()
    directory = ctx.cwd if cwd == "." else ctx.cwd.enter(os.fsencode(cwd))  # entering takes a descriptor
    return ctx.replace(cwd=directory, out=CapturingWriter(1), err=CapturingWriter(2))


def in_process(*arguments, cwd="."):
    """The status, the output and the messages."""
    from grep_cases import without_times  # which imports this module

    ctx = captured_context(cwd)
    status = main.run(list(map(str, arguments)), ctx)
    return status, without_times(bytes(ctx.out.written)), bytes(ctx.err.written)
