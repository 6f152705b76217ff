"""When a server starts by itself, and how it then behaves towards the user's other programs."""

import os
import platform
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from extras import need_root
from programs import run
from runtime_directories import listener_in
from self_starting import SelfStarting, has_ended
from trees import make
from watching import until

import dejafind
from dejafind.cli.recent_searches import ENOUGH, WITHIN_SECONDS

# Runs a command under a seccomp filter that refuses one system call.
_REFUSING = """
import ctypes, errno, os, struct, sys
load_number, refuse, allow = (0x20, 0, 0, 0), (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7FFF0000)
steps = [load_number, (0x15, 0, 1, int(sys.argv[1])), refuse, allow]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code)), word(0), word(0)) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""
_CALLS = {"socket": (41, 198), "bind": (49, 200), "reboot": (169, 142)}  # on x86-64 and on aarch64


def refusing(call):
    return [sys.executable, "-IS", "-c", _REFUSING, str(_CALLS[call][platform.machine() == "aarch64"])]


@pytest.fixture
def root(tmp_path):
    return make(tmp_path.resolve() / "project", {".git/": "", "file": "needle\n", "deep/other": "hay\n"})


@pytest.fixture
def installed(tmp_path, runtime):
    return lambda changes="": SelfStarting(tmp_path / "prefix", runtime, changes)


@pytest.fixture
def user(installed):
    return installed()


def in_one_shell(user, root, script, under=()):
    """`$0` is deja, and `searches` makes enough of them."""
    searches = f'searches() {{ for _ in $(seq {ENOUGH}); do "$0" grep needle; done; }}'
    command = [*under, "bash", "-ec", f"{searches}\n{script}", user.launcher]
    result = run(command, cwd=root, env=user.env, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


# When it starts


def test_the_third_search_starts_it_and_it_answers_the_next(user, root):
    user.search(root)
    assert user.deja("find", "file", cwd=root).stdout == "file\n"
    assert not user.has_tried()
    assert user.deja("wc", "-l", input="a\n").stdout == "1\n"
    assert until(user.status)["by_itself"]
    assert user.search(root) == "file:needle\n"
    assert (user.status()["answered"], user.starts()) == (1, 1)


def test_searches_long_ago_do_not_count(user, root, runtime):
    user.search(root, times=ENOUGH - 1)
    file = runtime / "dejafind/searches"
    lines = [line.split(" ", 1) for line in file.read_text().splitlines(keepends=True)]
    file.write_text("".join(f"{float(ended) - WITHIN_SECONDS} {rest}" for ended, rest in lines) + "junk\n")
    user.search(root, times=ENOUGH - 1)
    assert not user.has_tried()
    user.search(root)
    assert user.has_tried()


def test_a_race_starts_one(user, root):
    in_one_shell(user, root, 'for _ in $(seq 16); do "$0" grep needle & done; wait')
    until(user.status)
    assert user.starts() == 1


@pytest.mark.parametrize("flag", ["--no-cache", "--follow", "--pre=cat"])
def test_searches_that_it_would_decline_do_not_count(user, root, flag):
    user.search(root, flag, times=ENOUGH - 1)
    user.search(root)
    assert not user.has_tried()


def test_the_python_functions_start_nothing(user, root, runtime, monkeypatch):
    monkeypatch.delenv("DEJA_AUTO_INDEX")
    for _ in range(2 * ENOUGH):
        assert len(list(dejafind.grep("needle", root))) == 1
    assert os.listdir(runtime) == []


def test_a_start_that_failed_is_not_tried_again_at_once(installed, root, runtime):
    user = installed("sys.exit(1)")
    user.search(root, times=3 * ENOUGH)
    assert until(user.starts) == 1
    assert "deja watch run may show why" in user.deja("doctor").stdout
    assert (runtime / "dejafind/starts").read_text().split() == ["1", "30"]
    os.utime(runtime / "dejafind/starts", (time.time() - 31,) * 2)
    user.search(root)
    assert (runtime / "dejafind/starts").read_text().split() == ["2", "60"]


def test_one_that_was_killed_is_replaced(user, root):
    os.kill(first := user.start(root), signal.SIGKILL)
    until(lambda: not listener_in(user.runtime))
    assert user.start(root) != first


def test_a_runtime_directory_that_others_may_enter_is_not_used(user, root, runtime):
    (runtime / "dejafind").mkdir()
    (runtime / "dejafind").chmod(0o755)
    user.search(root, times=ENOUGH)
    assert os.listdir(runtime / "dejafind") == []


def test_it_starts_in_an_ordinary_container(user, root):
    """With seccomp, overlayfs and no XDG_RUNTIME_DIR. The server ends with the PID namespace."""
    need_root()
    script = """
        mount -t tmpfs tmpfs /mnt; mkdir /mnt/upper /mnt/work
        mount -t overlay overlay -o lowerdir=/tmp,upperdir=/mnt/upper,workdir=/mnt/work /tmp; cd "$PWD"
        mkdir -p /tmp/dejafind-0; mount -t tmpfs -o mode=700 tmpfs /tmp/dejafind-0
        unset XDG_RUNTIME_DIR; searches
        for _ in $(seq 200); do "$0" watch status >/dev/null && break; done
        "$0" grep --explain needle 2>&1
    """
    container = ["unshare", "--pid", "--fork", "--mount-proc", *refusing("reboot")]
    assert "started by itself" in in_one_shell(user, root, script, container)


def test_start_pins_a_tree_and_run_takes_over(user, root, tmp_path):
    first = user.start(root)
    with subprocess.Popen([user.launcher, "watch", "run"], env=os.environ | user.env) as by_hand:
        until(lambda: by_hand.poll() is not None or listener_in(user.runtime) == by_hand.pid)
        assert (by_hand.poll(), has_ended(first)) == (None, True)
        assert user.deja("watch", "stop").returncode == 0
    second = user.start(root)
    assert user.deja("watch", "start", root).returncode == 0
    assert (user.status()["process"], user.trees()[str(root)]["by_hand"]) == (second, True)
    assert "running already" in user.deja("watch", "run").stderr


# 1. It holds nothing of its caller's


def test_it_holds_nothing_of_its_caller(user, root):
    need_root()
    script = """
        mkdir mounted; mount -t tmpfs tmpfs mounted; cd mounted; echo needle >file
        exec 9<file; flock 9; SECRET=hidden searches >output 2>&1; exec 9<&-
        until "$0" watch status >/dev/null; do :; done
        flock --nonblock file true; "$0" grep needle; cd ..; umount mounted
    """
    in_one_shell(user, root, script, ["unshare", "--mount"])
    process = listener_in(user.runtime)
    place = Path(f"/proc/{process}")
    assert (os.readlink(place / "cwd"), os.getsid(process)) == ("/", process)
    assert [os.readlink(place / f"fd/{number}") for number in range(3)] == [os.devnull] * 3
    assert b"hidden" not in (place / "environ").read_bytes()
    assert bytes(root) not in (place / "cmdline").read_bytes()
    assert (place / "oom_score_adj").read_text() == "1000\n"


# 2. It ends when idle


def test_it_ends_when_idle_however_many_commands_it_declines(installed, root, runtime):
    user = installed("daemon.IDLE_SECONDS = 0.6")
    process = user.start(root)
    until(lambda: user.search(root, "--no-cache") and has_ended(process))
    assert os.listdir(runtime / "dejafind") == []


# 5. Where it would be of no use, nothing happens


@pytest.mark.parametrize(
    "under",
    [
        ["unshare", "--mount"],
        ["unshare", "--pid", "--fork"],
        ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "sh"],
        ["setpriv", "--no-new-privs"],
        refusing("reboot"),
    ],
    ids=["mounts", "processes", "both", "no new privileges", "seccomp"],
)
def test_none_starts_where_each_command_gets_a_new_sandbox(user, root, under):
    need_root()
    user.search(root, under=under, times=ENOUGH + 1)
    assert not user.has_tried()


@pytest.mark.parametrize(
    "under",
    [
        refusing("socket"),
        refusing("bind"),
        ["nice"],
        ["ionice", "-c3"],
        ["chrt", "--idle", "0"],
        ["prlimit", "--cpu=100"],
        ["prlimit", "--nofile=100"],
    ],
    ids=lambda under: under[-1],
)
def test_none_starts_in_a_shell_without_sockets_or_with_limits(user, root, under):
    need_root()
    assert in_one_shell(user, root, "searches", under) == "file:needle\n" * ENOUGH
    assert not user.has_tried()


# 6. A wedged server holds up nobody


@pytest.mark.parametrize("is_queue_full", [False, True])
def test_a_stopped_server_is_passed_over_and_stop_ends_it(user, root, is_queue_full):
    os.kill(process := user.start(root), signal.SIGSTOP)
    assert user.search(root, times=ENOUGH + 1) == "file:needle\n"
    with suppress(BlockingIOError):
        while is_queue_full:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as connection:
                connection.connect(f"{user.runtime}/dejafind/control")
    if is_queue_full:
        assert "does not answer; deja watch stop" in user.deja("watch", "status").stderr
    stopped = user.deja("watch", "stop")
    assert (stopped.returncode, stopped.stderr, has_ended(process), user.starts()) == (0, "", True, 1)


# 7. An upgrade replaces it


def test_an_upgrade_replaces_it(user, root):
    old = user.start(root)
    user.upgrade()
    user.search(root)
    until(lambda: has_ended(old))
    assert user.start(root) != old
    assert user.status()["is_own"]


# 9. It is no secret, and has one switch


def test_it_shows_in_status_doctor_and_explain(user, root):
    assert "server    none is running; 3 searches within" in user.deja("doctor", root).stdout
    assert "server: none is running" in user.deja("find", "--explain", "--no-cache", cwd=root).stderr
    told = f"process {user.start(root)}, started by itself: "
    assert user.deja("watch", "status").stdout.startswith(told)
    assert f"server    {told}" in user.deja("doctor", root).stdout
    for command in (["grep", "needle"], ["find"], ["wc", "-r"]):
        assert f"server: {told}" in user.deja(*command, "--explain", cwd=root).stderr


@pytest.mark.parametrize(
    "switch", [{"DEJA_AUTO_INDEX": "0"}, {"CI": "true"}, {"DEJA_CONFIG": "../off"}], ids=str
)
def test_each_form_of_the_switch(user, root, switch):
    (root.parent / "off").write_text("auto_start = false")
    user.search(root, env=switch, times=ENOUGH)
    for _ in range(ENOUGH):
        assert user.deja("wc", "file", cwd=root, env=switch).returncode == 0
    assert not user.has_tried()
    assert "none starts by itself" in user.deja("doctor", cwd=root, env=switch).stdout
