"""deja watch start, stop, status, run and unit, as installed."""

import fcntl
import glob
import os
import select
import subprocess
from unittest import mock

import pytest
from commands import in_process
from installed import install
from programs import run
from trees import make
from watching import until

import dejafind
from dejafind.contents import background
from dejafind.context import process_context
from dejafind.engine import server_link
from dejafind.query.specs import CacheSpec
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system import inotify


@pytest.fixture
def watch(tmp_path):
    launcher = install(tmp_path / "a prefix")

    def command(*arguments):
        result = run([launcher, "watch", *arguments], cwd=tmp_path, text=True)
        assert "Traceback" not in result.stderr
        return result.returncode, result.stdout + result.stderr

    command.launcher = launcher
    return command


def test_start_status_and_stop(watch, tmp_path):
    make(tmp_path, {"one/inner/": "", "two/": ""})
    assert watch("status") == (1, "no server is running\n")
    assert watch("start", "one/inner", "two")[0] == 0
    assert os.stat(os.environ["XDG_RUNTIME_DIR"] + "/dejafind").st_mode & 0o777 == 0o700
    assert watch("start", "one")[0] == 0
    status, told = watch("status")
    assert status == 0
    assert [line.split(":")[0] for line in told.splitlines()[1:]] == [f"{tmp_path}/two", f"{tmp_path}/one"]
    assert watch("run") == (2, "deja: a server is running already; see deja watch status\n")
    assert watch("stop", "one/inner") == (2, f"deja: one/inner: watched only as part of {tmp_path}/one\n")
    assert watch("stop", "one") == (0, f"{tmp_path}/one: no longer watched\n")
    assert watch("stop", "one") == (2, "deja: one: not watched\n")
    assert watch("stop", "two")[0] == 0
    assert watch("status")[0] == 1
    assert os.listdir(os.environ["XDG_RUNTIME_DIR"] + "/dejafind") == []


def test_one_of_a_thing_is_singular(watch, tmp_path):
    make(tmp_path, {"one/file": "text"})
    assert f"{tmp_path}/one: 1 file, " in watch("start", "one")[1]
    told = watch("status")[1]
    assert watch("stop")[0] == 0
    assert ": 1 command received" in told
    assert ": watching 1 directory and 1 file;" in told


def test_the_foreground_ends_on_a_signal(watch, tmp_path):
    make(tmp_path, {"one/": ""})
    with subprocess.Popen([watch.launcher, "watch", "run", tmp_path / "one"]) as watcher:
        until(lambda: f"{tmp_path}/one: " in watch("status")[1])
        watcher.terminate()
    assert watcher.returncode == 0
    assert watch("status")[0] == 1


def test_refusals(watch, tmp_path):
    make(tmp_path, {"file": "", "one/": ""})
    assert watch("start", "missing") == (2, "deja: missing: No such file or directory\n")
    assert watch("start", "file") == (2, "deja: file: Not a directory\n")
    assert watch("strat") == (2, "deja: unknown action 'strat'; did you mean start?\n")
    os.mkdir(directory := os.environ["XDG_RUNTIME_DIR"] + "/dejafind")
    os.chmod(directory, 0o755)
    status, told = watch("start", "one")
    assert status == 2
    assert told.endswith(f"deja: {directory}: not a directory that only this user may enter\n")


def in_shell(watch, script, **options):
    return run(["bash", "-c", script, watch.launcher], text=True, **options)


def test_a_background_watcher_holds_nothing_of_its_caller(watch, tmp_path):
    make(tmp_path, {"caller/lock": "", "one/file": ""})
    script = 'exec 9<lock; flock 9; "$0" watch start ../one <lock >output 2>&1'
    assert in_shell(watch, script, cwd=tmp_path / "caller").returncode == 0
    assert run(["flock", "--nonblock", tmp_path / "caller/lock", "true"]).returncode == 0
    status = server_link.ask(os.environb, "status", b"", timeout=60)
    for process in [status["process"], *status["workers"]]:
        assert os.readlink(f"/proc/{process}/cwd") == "/"
        assert os.getsid(process) == process
        held = [os.path.realpath(path) for path in glob.glob(f"/proc/{process}/fd/*")]
        assert not [path for path in held if path.startswith(f"{tmp_path}/caller")]


@pytest.mark.parametrize("limit", [6, 12, 20, 255])
def test_too_few_descriptors(watch, tmp_path, limit):
    result = in_shell(watch, f'ulimit -n {limit}; "$0" watch start', cwd=make(tmp_path / "one", {"file": ""}))
    expected = f"deja: the server needs 256 open files, but ulimit -n allows {limit}\n"
    assert (result.returncode, result.stderr) == (2, expected)
    assert watch("status")[0] == 1


def test_a_low_soft_limit_on_descriptors_is_raised(watch, tmp_path):
    tree = make(tmp_path / "one", {str(number): "" for number in range(100)})
    result = in_shell(watch, 'ulimit -Sn 12; "$0" watch start', cwd=tree)
    assert (result.returncode, result.stderr) == (0, "")
    assert "checked by stamp" not in result.stdout


def test_no_thread_to_be_had(watch, tmp_path):
    """No thread's stack fits in the address space."""
    tree = make(tmp_path / "one", {"file": "text\n"})
    result = in_shell(watch, 'ulimit -s 4000000 -v 3000000; "$0" watch start', cwd=tree)
    assert (result.returncode, result.stderr) == (0, "")
    assert run([watch.launcher, "grep", "text"], cwd=tree).stdout == b"file:text\n"


def test_start_says_whom_it_waits_for(watch, tmp_path):
    tree = make(tmp_path / "one", {"file": "text\n"})
    dejafind.index(tree)
    with open(background.lock_path(CacheDirectory(CacheSpec(), process_context()), bytes(tree))) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with subprocess.Popen([watch.launcher, "watch", "start", tree], stderr=subprocess.PIPE) as start:
            has_spoken = select.select([start.stderr], [], [], 30)[0]
            lock.close()
            told = start.communicate()[1]
    assert has_spoken
    assert b"waiting" in told
    assert start.returncode == 0


def test_the_unit_quotes_for_systemd(watch, tmp_path):
    make(tmp_path, {'100% "$HOME"\n/': ""})
    expected = f'ExecStart="{watch.launcher}" watch run "{tmp_path}/100%% \\x22$$HOME\\x22\\x0a"\n'
    assert expected in watch("unit", '100% "$HOME"\n')[1]


def test_the_limit_is_the_kernels():
    with open("/proc/sys/fs/inotify/max_user_watches") as file:
        assert 0 < inotify.watch_limit() <= int(file.read())


def test_no_process_to_be_had(tmp_path, monkeypatch):
    """The failure of fork is stood in for, since a limit on processes does not bind root."""
    monkeypatch.setattr("subprocess.Popen", mock.Mock(side_effect=BlockingIOError))
    (tmp_path / "tree").mkdir()
    status, _, message = in_process("watch", "start", tmp_path / "tree")
    assert (status, message) == (2, b"deja: cannot start the server: over the limit on processes\n")
