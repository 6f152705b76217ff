"""A command line is parsed before it is known to be served, so a declined one must leave no trace."""

import errno
import os

import pytest
from trees import make

from dejafind.context import new_context
from dejafind.server.admission import Declined, admit
from dejafind.system.directory import Directory


class Unreadable(Directory):
    def read(self, path, most=-1):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


@pytest.fixture
def ctx(tmp_path):
    make(tmp_path, {"input": "pattern\n", "flags": "--count\n"})
    with open(tmp_path / "input", "rb") as stdin, open(tmp_path / "output", "wb") as output:
        cwd = Directory().enter(bytes(tmp_path))
        yield new_context(cwd, dict(os.environb), stdin.fileno(), output.fileno(), output.fileno())


def test_a_warning_is_printed_only_if_the_command_is_served(ctx, tmp_path):
    ctx = ctx.replace(cwd=Unreadable(ctx.cwd.open(".")), env=ctx.env | {b"RIPGREP_CONFIG_PATH": b"flags"})
    with pytest.raises(Declined):
        admit(["grep", "text", "."], ctx, is_watched=lambda _: False)
    assert (tmp_path / "output").read_bytes() == b""
    admit(["grep", "text", "."], ctx, is_watched=lambda _: True)
    assert (tmp_path / "output").read_bytes() == b"deja: RIPGREP_CONFIG_PATH: flags: Permission denied\n"


def test_patterns_in_standard_input_are_left_unread(ctx):
    with pytest.raises(Declined):
        admit(["grep", "-f-", "."], ctx, is_watched=lambda _: True)
    assert os.read(ctx.stdin, 100) == b"pattern\n"


def test_patterns_in_a_fifo_are_left_unread(ctx, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "fifo")
    read = []
    monkeypatch.setattr(Directory, "read", lambda _, path: read.append(path) or b"pattern\n")
    with pytest.raises(Declined):
        admit(["grep", "-f", "fifo", "."], ctx, is_watched=lambda _: True)
    admit(["grep", "-f", "input", "."], ctx, is_watched=lambda _: True)
    assert read == ["input"]
