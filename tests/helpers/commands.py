"""Runs any command of deja in this process, for tests in which a new one would take most of the time."""

import contextlib
from unittest import mock

from grep_cases import without_times

from dejafind.cli import console, main


def in_process(*arguments, cwd="."):
    """The status, the output and the messages."""
    written = {1: bytearray(), 2: bytearray()}
    with (
        mock.patch.object(console, "write", lambda data, descriptor=1: written[descriptor].extend(data)),
        contextlib.chdir(cwd),
    ):
        status = main.run(list(map(str, arguments)))
    return status, without_times(bytes(written[1])), bytes(written[2])
