"""What the server takes on, and what it declines."""

import contextlib
import os
import pty
import resource
import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from extras import lacking
from installed import program
from programs import deja
from trees import make, with_own_mounts
from watching import NOT_SERVED

from dejafind.system import cgroups
from dejafind.system.restrictions import Allowance


@pytest.mark.parametrize(
    "line",
    [
        *("find -x echo", "find -X echo", "find -l", "grep --pre cat old"),
        *("grep --hostname-bin=hostname old", "grep --no-cache old", "find --no-cache", "wc -r --no-cache"),
        *("grep -f - .", "grep -f /dev/stdin .", "find --ignore-file /dev/fd/3"),
        *("wc --files0-from=top", "grep old memory://file", "grep old /proc/self/cwd"),
        *("find --scheduler=x", "grep --scheduler=x old", "wc --scheduler=x top", "wc --device=opencl top"),
        *("grep --io=mmap old top", "wc --io=direct top", "wc /dev/zero", "grep old /dev/tty"),
        *("", "--version", "grep --help", "grep --bad-flag", "index", "watch status"),
    ],
)
def test_declined(idle_watcher, small_tree, line):
    result = idle_watcher.attempt(*shlex.split(line), cwd=small_tree)
    assert (result.returncode, result.stdout, result.stderr) == (NOT_SERVED, b"", b"")


@pytest.mark.parametrize("name", ["DEJA_SIMD", "LD_PRELOAD", "DEJA_CACHE_DIR", "DEJA_CONFIG"])
def test_a_variable_that_needs_the_clients_own_process_is_declined(idle_watcher, small_tree, name):
    result = idle_watcher.attempt("find", cwd=small_tree, env={name: "/proc/self/cwd/top"})
    assert result.returncode == NOT_SERVED


def test_a_huge_file_is_left_to_the_command(idle_watcher, small_tree):
    os.truncate(small_tree / "top", 1 << 30)
    assert idle_watcher.attempt("wc", "-c", "top", cwd=small_tree).returncode == NOT_SERVED
    with open(small_tree / "top") as huge:
        assert idle_watcher.attempt("wc", "-c", stdin=huge).returncode == NOT_SERVED
        assert huge.tell() == 0


def test_files_and_input_outside_any_watched_tree(idle_watcher, small_tree):
    def served(*words, **options):
        return idle_watcher.deja(*words, cwd=small_tree, **options).stdout

    assert served("grep", "old") == b"a/one:old text\ntop:old text\n"
    assert served("grep", "old", input=b"new\nolder\n") == b"older\n"
    assert served("grep", "old", "top", input=b"older\n") == b"old text\n"
    assert served("wc", "-l", input=b"\n" * 3_000_000) == b"3000000\n"
    assert served("wc", "-l") == b"0\n"
    assert served("grep", "-cI", "old", *["./" * 30 + "top"] * 8000) == b"1\n" * 8000
    with open(small_tree / "top", "rb", 0) as file:
        file.seek(4)
        assert served("grep", "t", stdin=file) == b"text\n"
        assert file.tell() == 9


def test_a_terminal_is_read_only_by_the_command(idle_watcher, small_tree):
    ours, theirs = pty.openpty()
    os.write(ours, b"typed\n")
    assert idle_watcher.attempt("wc", cwd=small_tree, stdin=theirs).returncode == NOT_SERVED
    assert idle_watcher.deja("grep", "-l", "old", cwd=small_tree, stdin=theirs).stdout == b"a/one\ntop\n"
    assert os.read(theirs, 100) == b"typed\n"
    os.close(ours)
    os.close(theirs)


def test_the_file_of_the_output_is_not_searched(idle_watcher, small_tree):
    (small_tree / "z").write_text("old\n")
    with open(small_tree / "z", "ab") as output:
        idle_watcher.deja("grep", "-l", "old", cwd=small_tree, stdout=output)
    assert (small_tree / "z").read_text() == "old\na/one\ntop\n"


def test_commands_that_share_a_file_do_not_mix_their_lines(idle_watcher, small_tree):
    for letter in "xy":
        (small_tree / letter).write_text((letter * 76 + "\n") * 50_000)

    def search(letter):
        idle_watcher.deja("grep", letter, letter, cwd=small_tree, stdout=output)

    with open(small_tree / "output", "ab") as output, ThreadPoolExecutor() as threads:
        list(threads.map(search, "xyxy"))
    assert Counter((small_tree / "output").read_text().split()) == {"x" * 76: 100_000, "y" * 76: 100_000}


def test_concurrent_clients_keep_their_own_directory_locale_and_time_zone(idle_watcher, tmp_path):
    def client(number):
        root = make(tmp_path / str(number), {f"file{number}": "é"})
        os.utime(root / f"file{number}", (43200, 43200))  # noon in UTC
        env = {"LC_ALL": "C", "TZ": "EAST-3"} if number % 2 else {"LC_ALL": "C.UTF-8", "TZ": "WEST+3"}
        for _ in range(5):
            counted = idle_watcher.deja("wc", "-m", f"file{number}", cwd=root, env=env).stdout
            assert counted == b"%d file%d\n" % (1 + number % 2, number)
            found = idle_watcher.deja("find", "--newer", "1970-01-01 12:00:00", cwd=root, env=env).stdout
            assert found == b"file%d\n" % number * (number % 2)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client, range(8)))


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("find --color=always -tf o", {"LS_COLORS": "fi=35"}),
        ("find --base-directory a -0", {}),
        ("grep '(' .", {}),
        ("grep old a missing", {}),
        ("wc top /dev/null missing a", {}),
        ("find --changed-before '2001-01-01 12:00:00'", {"TZ": "Pacific/Auckland"}),
        ("wc -m accent", {"LC_ALL": "C"}),
        ("wc -m accent", {}),
        ("wc -r a", {"PADDING": "x" * 100_000, "MORE": "y" * 100_000, "STILL_MORE": "z" * 100_000}),
    ],
)
def test_served_as_the_command_would(watcher, tree, line, env):
    (tree / "accent").write_text("é\n")
    ours, plain = (run(*shlex.split(line), cwd=tree, env=env) for run in (watcher.deja, deja))
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)


def test_a_shim_is_served_and_leaves_no_trace(watcher, tree, tmp_path):
    (shim := tmp_path / "rg").symlink_to(watcher.launcher)
    assert watcher.deja("old", "missing", program=shim, cwd=tree).stderr.startswith(b"rg: missing")
    assert watcher.deja("grep", "old", "missing", cwd=tree).stderr.startswith(b"deja: missing")


def test_a_terminal_gets_colours_and_the_hint(watcher, tree):
    ours, theirs = pty.openpty()
    for _ in range(2):
        watcher.deja("grep", "zzz", cwd=tree, stdout=theirs, stderr=theirs)
        assert b"skipped 1 file or directory" in os.read(ours, 4096)
    watcher.deja("grep", "old", "top", cwd=tree, stdout=theirs, env={"TERM": "xterm"})
    assert b"\x1b[" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


def test_a_client_with_another_identity_is_declined(idle_watcher, small_tree):
    watcher, tree = idle_watcher, small_tree

    def is_declined(**options):
        before = watcher.status()["clients"]
        status = watcher.attempt("find", cwd=tree, **options).returncode
        assert (status, watcher.status()["clients"]) == (NOT_SERVED, before)

    is_declined(preexec_fn=limit_file_size)
    is_declined(preexec_fn=lambda: os.close(0))
    if os.geteuid() == 0:
        with contextlib.suppress(PermissionError):
            is_declined(extra_groups=[12345])
        with_own_mounts(is_declined)


@pytest.mark.parametrize("wrapper", ["nice", "chrt --idle 0", "chrt --batch 0", "ionice -c3", "ionice -n7"])
def test_a_client_that_yields_to_others_is_declined(idle_watcher, small_tree, wrapper):
    name, *flags = wrapper.split()
    result = idle_watcher.attempt(
        *flags, idle_watcher.launcher, "find", program=program(name), cwd=small_tree
    )
    assert result.returncode == NOT_SERVED


def test_a_client_with_fewer_processors_is_declined(idle_watcher, small_tree):
    if len(processors := os.sched_getaffinity(0)) < 2:
        lacking("two processors")
    confine = partial(os.sched_setaffinity, 0, [min(processors)])
    assert idle_watcher.attempt("find", cwd=small_tree, preexec_fn=confine).returncode == NOT_SERVED


@pytest.mark.parametrize(
    ("file", "text", "is_tighter"),
    [
        ("slice/cpu.max", "50000 100000", True),
        ("slice/tab/cpu.max", "max 100000", False),
        ("slice/tab/memory.max", "1000000", True),
        ("slice/memory.high", "1000000", True),
        ("slice/tab/memory.max", "3000000", False),
    ],
)
def test_another_cgroup_matters_only_if_its_limits_are_tighter(tmp_path, monkeypatch, file, text, is_tighter):
    make(tmp_path, {"server/memory.max": "2000000", "slice/memory.max": "2000000", file: text})
    memberships = {
        b"/proc/self/cgroup": b"0::/server\n",
        b"/proc/%d/cgroup" % os.getpid(): b"0::/slice/tab\n",
    }
    read = cgroups.read
    monkeypatch.setattr(cgroups, "_MOUNTS", bytes(tmp_path))
    monkeypatch.setattr(cgroups, "read", lambda path: memberships.get(path) or read(path))
    assert Allowance().exceeds_that_of(os.getpid()) == is_tighter
