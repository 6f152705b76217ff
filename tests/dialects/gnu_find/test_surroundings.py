"""Limits, mounts, terminals, locales and failing outputs."""

import os
import pty
import signal
import subprocess
import tty

import programs
import pytest
from commands import captured_context
from gnu_find_cases import assert_like_gnu, assert_same, by_deja, by_gnu, fixed_tree
from modelled import modelled
from trees import make, mount, settle, with_own_mounts
from watching import needs_events

from dejafind.context import Writer
from dejafind.dialects.gnu_find import parse


def in_shell(script, cwd, **options):
    """Our result, which must be GNU find's. In the script, "$@" is the program."""
    results = []
    for program in ([*programs.DEJA, "gnu-find"], ["find"]):
        path = f"{os.path.dirname(programs.peer('find'))}:{os.environ['PATH']}"
        done = programs.run(["bash", "-c", script, "-", *program], cwd=cwd, env={"PATH": path}, **options)
        results.append((done.returncode, done.stdout, done.stderr))
    assert_same(*results, script)
    return results[0]


@pytest.fixture
def deep(tmp_path):
    """Paths of over twice PATH_MAX, with a file after each directory."""
    at = os.open(make(tmp_path / "tree", {}), os.O_RDONLY)
    for _ in range(40):
        os.mkdir("d" * 250, dir_fd=at)
        os.close(os.open("file", os.O_CREAT, dir_fd=at))
        os.symlink("file", "link", dir_fd=at)
        above, at = at, os.open("d" * 250, os.O_RDONLY, dir_fd=at)
        os.close(above)
    os.close(at)
    return tmp_path / "tree"


@pytest.mark.kernels
def test_paths_past_path_max(deep, quick_settling):
    settle()
    for command in (
        "",
        "",
        "-depth -empty",
        "-readable",
        "-lname f*",
        "-xtype f -ls",
        "-execdir printf %s\\\\n {} +",
    ):
        assert assert_like_gnu(command, deep)[0] == 0
    assert by_deja("-delete", deep) == (0, b"", b"")
    assert not os.listdir(deep)


def test_few_descriptors(deep):
    for command in ("-name file", "-depth -size 0 -printf '%d\n'", r"-name file -execdir echo {} \;"):
        assert in_shell(f'ulimit -n 12; "$@" {command}', deep)[0] == 0


def test_little_room_for_arguments(tmp_path):
    make(tmp_path, {f"{number:x}": "" for number in range(300)})
    script = 'ulimit -s 512; "$@" $(yes . | head -80) -type f -exec printf "%.1s" {} + | wc -c'
    command = ["bash", "-c", script, "-", *programs.DEJA, "gnu-find"]
    assert programs.run(command, cwd=tmp_path).stdout == b"24000\n"


def test_outputs_that_fail(tmp_path):
    make(tmp_path, {"a": ""})
    for script in ('"$@" >/dev/full', '"$@" >&-', r'"$@" -print -exec true \; >/dev/full 2>&-'):
        assert in_shell(script, tmp_path)[0] == 1
    assert in_shell('"$@" -false >&- <&- 2>&-', tmp_path)[0] == 0
    reader, writer = os.pipe()
    os.close(reader)
    assert programs.deja("gnu-find", cwd=tmp_path, stdout=writer).returncode == -signal.SIGPIPE
    os.close(writer)


def test_a_caller_that_ignores_its_children(tmp_path):
    assert in_shell(r'trap "" CHLD; exec "$@" -exec true \; -print', tmp_path)[1] == b".\n"


def test_a_current_directory_that_was_removed(tmp_path):
    make(tmp_path, {"other/file": ""})
    assert b"../other/file" in in_shell('mkdir gone; cd gone; rmdir ../gone; "$@" . ../other', tmp_path)[1]


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C"}])
def test_a_terminal_gets_no_control_characters(env, tmp_path):
    make(tmp_path, {"a\x1b[2J\n": "", "é\u0085\u00a0": "", b"\xff": "->\t"})
    for command in (
        "",
        "-print0",
        "-printf '%5f\n'",
        "-type l -o -type f -printf '%p %5f %l %h %P\n' -print",
    ):
        results = []
        for run in (by_deja, by_gnu):
            ours, theirs = pty.openpty()
            tty.setraw(theirs)
            status = run(command, tmp_path, stdout=theirs, env=env)[0]
            os.write(theirs, b"END")
            shown = b""
            while not shown.endswith(b"END"):
                shown += os.read(ours, 4096)
            results.append((status, shown, b""))
            os.close(ours)
            os.close(theirs)
        assert_same(*results, command)


def test_a_user_at_a_terminal_is_warned(tmp_path):
    ours, theirs = pty.openpty()
    assert b"global option" in in_shell('"$@" -name a -maxdepth 1', tmp_path, stdin=theirs)[2]
    os.close(ours)
    os.close(theirs)


def test_mounts(tmp_path):
    def compare():
        make(tmp_path, {"a/other/": "", "a/b/again/": "", "a/file": ""})
        mount("-t", "tmpfs", "none", tmp_path / "a/other")
        make(tmp_path, {"a/other/inner/file": "", "link": "->a/other"})
        mount("--bind", tmp_path / "a", tmp_path / "a/b/again")
        for command in (".", "-xdev", "-mount -depth", "-L -xdev", "-fstype tmpfs", "-printf '%F %D %p\n'"):
            for way in ("", "! -nouser"):  # which needs the live walk
                assert b"loop" in assert_like_gnu(f"{command} {way}", tmp_path)[2]

    with_own_mounts(compare)


def test_the_model_sees_each_change(tmp_path):
    needs_events(tmp_path)
    tree = fixed_tree(tmp_path / "tree")
    commands = [
        "-name '*.txt'",
        "-size +1",
        "-newer big",
        "-perm -1",
        "-printf '%s %T@ %C@\n'",
        "-name .git -prune -o -empty -print",
    ]
    changes = ["echo > .git/new.txt", "seq 999 > a/empty", "touch -d 2001-1-1 a/É", "chmod +x a/É", "mv a z"]
    with modelled() as server:
        for change in ["true", *changes]:
            subprocess.run(change, shell=True, cwd=tree, check=True)
            for command in commands:
                assert_same(by_deja(command, tree, models=server.trees), by_gnu(command, tree), command)
            server.catch_up()
        assert b"directories: 8 reused, 0 read" in by_deja("--explain", tree, models=server.trees)[2]


@pytest.mark.parametrize(
    "command",
    [
        "-delete",
        "-exec true ;",
        "-fprint x",
        "-ls",
        "-printf %t",
        "-L",
        "-xtype f",
        "-readable",
        "-files0-from x",
        "-true -maxdepth 1",
    ],
)
def test_what_no_server_may_answer(command, tmp_path):
    assert parse(["-printf", "%T@"], captured_context(tmp_path)).suits_a_server
    assert not parse(command.split(), captured_context(tmp_path)).suits_a_server


def test_a_wide_format_is_not_filled_for_a_whole_batch_at_once(tmp_path, monkeypatch):
    make(tmp_path, {f"{number:03}": "x" * number for number in range(300)})
    sizes, write = [], Writer.write
    monkeypatch.setattr(Writer, "write", lambda self, data: (sizes.append(len(data)), write(self, data)))
    assert_like_gnu(r"-type f -printf '%20000s %y %p\n'", tmp_path)
    assert max(sizes) < 2 << 20 < sum(sizes)
