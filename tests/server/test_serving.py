"""What the watcher takes on and declines, and how clients and the watcher outlive each other."""

import contextlib
import os
import pty
import resource
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from extras import need_root
from installed import install
from programs import deja
from trees import drop_root_powers, with_own_mounts
from watching import NOT_SERVED, Watcher, until


@pytest.mark.parametrize(
    "line",
    [
        *("find -x echo", "find -X echo", "find -l", "grep --pre cat old", "grep -z old"),
        *("grep --hostname-bin=hostname old", "grep --no-cache old", "find --no-cache", "wc -r --no-cache"),
        *("grep -f - .", "grep -f /dev/stdin .", "find --ignore-file /dev/fd/3"),
        *("wc --files0-from=top", "grep old memory://file", "grep old /proc/self/cwd"),
        *("find --scheduler=x", "grep --scheduler=x old", "wc --scheduler=x top", "wc --device=opencl top"),
        *("", "--version", "grep --help", "grep --bad-flag", "index", "watch status"),
    ],
)
def test_declined(watcher, tree, line):
    result = watcher.attempt(*shlex.split(line), cwd=tree)
    assert (result.returncode, result.stdout, result.stderr) == (NOT_SERVED, b"", b"")


def test_an_absolute_path_from_a_removed_directory(warm_watcher, tree, tmp_path):
    for _ in range(20):
        (gone := tmp_path / "gone").mkdir()
        result = warm_watcher.attempt("grep", "-l", "old text", tree / "a/b", cwd=gone, preexec_fn=gone.rmdir)
        if result.returncode != NOT_SERVED:
            break
    assert (result.returncode, result.stdout) == (0, b"%b/a/b/two\n" % bytes(tree))


def test_piped_input_is_left_to_the_command(watcher, tree):
    assert watcher.attempt("grep", "old", cwd=tree, input=b"old\n").returncode == NOT_SERVED
    assert watcher.deja("grep", "old", "top", cwd=tree, input=b"old\n").stdout == b"old text\n"


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("find --color=always -tf o", {"LS_COLORS": "fi=35"}),
        ("find --base-directory a -0", {}),
        ("grep '(' .", {}),
        ("grep old a missing", {}),
        ("grep old", {"DEJA_SIMD": "no such"}),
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


def test_another_installation_or_an_upgrade_is_declined(tree, tmp_path):
    with Watcher() as watcher:
        watcher.watch(tree)
        other = install(tmp_path / "other", head=f"#!/bin/sh\nexit {NOT_SERVED}")
        assert watcher.attempt("find", program=other, cwd=tree).returncode == NOT_SERVED
        assert watcher.deja("find", cwd=tree).returncode == 0
        os.replace(other.with_name("dejafind"), tmp_path / "script")
        watcher.launcher.with_name("dejafind").write_bytes((tmp_path / "script").read_bytes())
        assert watcher.attempt("find", cwd=tree).returncode == NOT_SERVED


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


def test_a_client_with_another_identity_is_declined(watcher, tree):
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


def test_python_with_fewer_powers_gets_no_changes(watcher):
    need_root()
    from trees import in_child

    from dejafind.engine.watcher_link import CHANGES

    def weakened():
        drop_root_powers()
        assert watcher.ask(CHANGES, {}) == []

    assert watcher.ask(CHANGES, {})
    in_child(weakened)


@contextlib.contextmanager
def stalled(watcher, tree):
    """A client whose output nobody reads, and its worker."""
    (tree / "long").write_text("a line\n" * 200_000)
    while not (client := watcher.start("grep", "line", cwd=tree)).stdout.read(1):
        client.communicate()
    with client:
        pipe = os.readlink(f"/proc/self/fd/{client.stdout.fileno()}")
        (worker,) = [pid for pid in watcher.status()["workers"] if os.readlink(f"/proc/{pid}/fd/1") == pipe]
        try:
            yield client, worker
        finally:
            client.kill()


def state_of(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_client_holds_up_nobody_and_its_work_ends_with_it(watcher, tree, number):
    with stalled(watcher, tree) as (client, worker):
        assert watcher.deja("find", "top", cwd=tree).stdout == b"top\n"
        client.send_signal(number)
        assert client.wait() == -number
        until(lambda: state_of(worker) == "gone")
    assert watcher.deja("find", "top", cwd=tree).stdout == b"top\n"


def test_stopping_a_client_stops_its_work(watcher, tree, monkeypatch):
    start = watcher.start
    monkeypatch.setattr(watcher, "start", lambda *words, **options: start(*words, process_group=0, **options))
    with stalled(watcher, tree) as (client, worker):
        until(lambda: "SigCgt:\t0000000000000000" not in Path(f"/proc/{client.pid}/status").read_text())
        client.send_signal(signal.SIGTSTP)
        until(lambda: state_of(worker) == state_of(client.pid) == "T")
        assert watcher.deja("find", "top", cwd=tree).stdout == b"top\n"
        client.send_signal(signal.SIGCONT)
        assert client.stdout.read().count(b"\n") == 200_000
        assert client.wait() == 0


@pytest.mark.parametrize("victim", ["watcher", "worker"])
def test_death_in_the_middle_of_an_answer_is_status_2(tree, victim):
    with Watcher() as watcher:
        watcher.watch(tree)
        with stalled(watcher, tree) as (client, worker):
            os.kill(worker if victim == "worker" else watcher.process.pid, signal.SIGKILL)
            assert client.wait() == 2
            assert b"before the answer was whole" in client.stderr.read()


def test_a_closed_pipe_ends_each_command_as_it_would_alone(watcher, tree):
    reader, writer = os.pipe()
    os.close(reader)
    assert watcher.deja("find", cwd=tree, stdout=writer).returncode == 0
    assert watcher.deja("wc", "top", cwd=tree, stdout=writer).returncode == -signal.SIGPIPE
    os.close(writer)


def test_a_hung_or_dead_watcher_leaves_the_ordinary_path(tree):
    with Watcher(falls_back=True) as watcher, open(tree.parent / "output", "w+b") as output:
        watcher.watch(tree)
        watcher.process.send_signal(signal.SIGSTOP)
        assert watcher.attempt("find", "top", cwd=tree).stdout == b"top\n"
        watcher.attempt("find", "top", cwd=tree, stdout=output)
        watcher.process.send_signal(signal.SIGCONT)
        watcher.catch_up()
        assert os.pread(output.fileno(), 100, 0) == b"top\n"  # and not again, now that it has woken
        watcher.process.kill()
        watcher.process.wait()
        assert watcher.attempt("find", "top", cwd=tree).stdout == b"top\n"


@pytest.mark.parametrize("junk", [b"", b"\0", b"\xff" * 9, b"\x05\0\0\0ab\0c\0", b"N", b")\x01z\x05start"])
def test_a_garbled_request_harms_nobody(watcher, tree, junk):
    for name, kind in (("search", socket.SOCK_STREAM), ("control", socket.SOCK_SEQPACKET)):
        with socket.socket(socket.AF_UNIX, kind) as connection:
            connection.connect(str(watcher.home / "dejafind" / name))
            connection.send(junk)
            assert watcher.deja("find", "top", cwd=tree).stdout == b"top\n"


def test_an_idle_watcher_never_wakes(watcher, tree):
    def wakes():
        told = Path(f"/proc/{watcher.process.pid}/status").read_text()
        return told.partition("\nvoluntary_ctxt_switches:")[2].split()[0]

    def sleeps_on():
        before = wakes()
        with contextlib.suppress(subprocess.TimeoutExpired):
            watcher.process.wait(0.6)
        return wakes() == before

    watcher.grep(tree, "old")
    until(sleeps_on)
