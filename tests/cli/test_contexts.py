"""A command takes its directory, environment and outputs from its context, and leaves the process alone."""

import locale
import os
import signal
import time

import pytest
from commands import captured_context
from trees import make

from dejafind.cli import main
from dejafind.context import Writer
from dejafind.system.directory import Directory


def run_in(cwd, line, **variables):
    ctx = captured_context(cwd)
    env = {name: value for name, value in ctx.env.items() if not name.startswith((b"LC_", b"LANG"))}
    env |= {name.encode(): value.encode() for name, value in variables.items()}
    status = main.run(line.split(), ctx.replace(env=env))
    return status, bytes(ctx.out.written), bytes(ctx.err.written)


def test_a_date_is_in_the_callers_time_zone(tmp_path):
    root = make(tmp_path / "tree", {"noon": ""})
    os.utime(root / "noon", (0, 1_500_033_600))  # 2017-07-14 12:00 UTC
    before = time.tzname, time.localtime(0)
    line = "find --changed-within 2017-07-14T12:00"
    assert run_in(root, line, TZ="EAST-3") == (0, b"noon\n", b"")
    assert run_in(root, line, TZ="WEST+3") == (0, b"", b"")
    assert (time.tzname, time.localtime(0)) == before


@pytest.mark.parametrize(
    ("variables", "characters"),
    [
        ({}, 2),
        ({"LANG": "C.UTF-8"}, 1),
        ({"LANG": "C.UTF-8", "LC_CTYPE": "C"}, 2),
        ({"LC_CTYPE": "C", "LC_ALL": "C.UTF-8"}, 1),
        ({"LANG": "C.UTF-8", "LC_PAPER": "not_installed"}, 2),
    ],
)
def test_characters_are_those_of_the_callers_locale(tmp_path, variables, characters):
    (tmp_path / "text").write_bytes("é".encode())
    before = locale.setlocale(locale.LC_ALL)
    assert run_in(tmp_path, "wc -m text", **variables) == (0, b"%d text\n" % characters, b"")
    assert locale.setlocale(locale.LC_ALL) == before


def test_commands_start_in_the_base_directory_with_the_callers_environment(tmp_path):
    root = make(tmp_path / "tree", {"base/file": "text\n"})
    before = os.getcwd()
    line = "find -j2 -C base -x cat ; -x sh -c printenv${IFS}WORD"
    assert run_in(root, line, WORD="theirs") == (0, b"text\ntheirs\n", b"")
    assert os.getcwd() == before


def test_a_base_directory_is_reached_from_a_removed_one(tmp_path):
    root = make(tmp_path / "tree", {"file": "", "gone/": ""})
    gone = os.open(root / "gone", os.O_PATH)
    (root / "gone").rmdir()
    ctx = captured_context()
    ctx = ctx.replace(cwd=Directory(gone))
    assert main.run(["find", "-C", ".."], ctx) == 0
    assert ctx.out.written == b"file\n"


def test_a_missing_path_that_is_also_the_last_does_not_hide_the_others(tmp_path):
    root = make(tmp_path / "tree", {"d/file": ""})
    message = b"deja: the search path 'x' does not exist\n"
    assert run_in(root, "find file x d x") == (0, b"d/file\n", 2 * message)


def test_wc_leaves_its_death_by_a_closed_pipe_to_the_caller(tmp_path):
    (tmp_path / "text").touch()
    reading, writing = os.pipe()
    os.close(reading)
    ctx = captured_context(tmp_path).replace(out=Writer(writing))
    status = main.run(["wc", "text"], ctx)
    os.close(writing)
    assert (status, ctx.err.written) == (-signal.SIGPIPE, b"")
