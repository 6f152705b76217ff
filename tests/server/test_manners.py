"""When a server starts by itself, and how it then behaves towards the user's other programs."""

import mmap
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from extras import need_root
from programs import run
from runtime_directories import listener_in
from seccomp_filters import refusing
from self_starting import SelfStarting, has_ended, state_of
from trees import make
from watching import needs_events, until

import dejafind
from dejafind.cli.recent_searches import ENOUGH, WITHIN_SECONDS


@pytest.fixture
def root(tmp_path):
    return make(tmp_path.resolve() / "project", {".git/": "", "file": "needle\n", "deep/other": "hay\n"})


@pytest.fixture
def installed(tmp_path, runtime):
    return lambda changes="": SelfStarting(tmp_path / "prefix", runtime, changes)


@pytest.fixture
def user(installed):
    return installed()


def settled(user, root):
    """The status of a tree, once the server has taken it on and has no work left."""
    needs_events(root)
    return until(lambda: (tree := user.trees().get(str(root))) and tree["settled"] and tree)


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


def test_it_takes_on_the_trees_of_the_searches_that_started_it(user, root, private_home):
    make(private_home, {"names/file": "hay", "vault/inner/file": "needle"})
    make(private_home, {".config/dejafind/config.toml": "never_remember = ['~/vault']"})
    user.deja("find", "file", "names", cwd=private_home)
    user.search(private_home / "vault/inner")
    assert b"inner".hex() not in (user.runtime / "dejafind/searches").read_text()
    user.search(root)
    until(user.status)
    assert settled(user, root)["text"] > 0
    assert settled(user, private_home / "names")["text"] == 0
    assert (len(user.trees()), user.status()["clients"]) == (2, 0)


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
    told = in_one_shell(user, root, script, container)
    assert "started by itself" in told
    assert "model: 2 files" in told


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


# 2. It ends when idle, and drops a tree that is gone


def test_it_ends_when_idle_however_many_commands_it_declines(installed, root, runtime):
    user = installed("daemon.IDLE_SECONDS = 0.6")
    process = user.start(root)
    until(lambda: user.search(root, "--no-cache") and has_ended(process))
    assert os.listdir(runtime / "dejafind") == []


def test_it_drops_a_tree_that_is_gone(user, root):
    user.start(root)
    assert settled(user, root)["files"] == 2
    shutil.rmtree(root)
    until(lambda: not user.trees() and user.status()["watches"][0] == 0)


# 3. It takes on no more than is searched


def test_it_takes_on_neither_the_root_nor_the_home_directory(user, private_home):
    make(private_home, {".git/": "", "file": "needle\n", "part/file": "needle\n"})
    user.start(private_home)
    user.search(private_home)
    assert user.deja("find", "--max-depth=1", "usr", "/").stdout == "/usr/\n"
    status = user.status()  # it declines to walk /, which holds /proc
    assert (status["clients"], status["answered"], status["trees"]) == (2, 1, [])
    user.search(private_home / "part")
    assert list(user.trees()) == [str(private_home / "part")]


def test_an_ignored_tree_is_watched_only_once_a_search_enters_it(user, root):
    make(root, {".gitignore": "modules"} | {f"modules/{number}/file": "needle" for number in range(50)})
    user.start(root)
    settled(user, root)
    assert user.status()["watches"][0] < 10 + len(root.parents)
    user.search(root, "--no-ignore")
    settled(user, root)
    assert user.status()["watches"][0] > 100


# 4. It keeps within its budgets


def test_it_keeps_within_its_memory(user, root, private_home):
    make(private_home, {".config/dejafind/config.toml": "server_memory = '60MB'"})
    process = user.start(root)
    make(root, {f"large/{number}": "some hay\n" * 111_111 for number in range(70)})
    user.search(root, env={"DEJA_AUTO_INDEX": "0"})
    assert 10_000_000 < settled(user, root)["text"] < 60_000_000
    assert int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE <= 60_000_000
    assert "of its 60 MB of memory used" in user.deja("watch", "status").stdout


def test_it_gives_text_back_when_the_machine_is_short(installed, root):
    (meminfo := root.parent / "meminfo").write_text("MemAvailable: 999999999 kB\n")
    user = installed(
        "from dejafind.system import memory; from dejafind.watch import trees\n"
        f"memory._MEMINFO = {bytes(meminfo)}\n"
        "trees._BETWEEN_MEMORY_CHECKS, trees._TEXT_WORTH_CHECKING = 0.01, 1"
    )
    user.start(root)
    assert settled(user, root)["text"] > 0
    meminfo.write_text("MemAvailable: 1000 kB\n")
    until(lambda: user.trees()[str(root)]["text"] == 0)
    assert user.search(root) == "file:needle\n"


def test_short_of_watches_it_says_how_much_is_checked_and_what_to_raise(installed, root):
    user = installed("from dejafind.system import inotify; inotify.watch_limit = lambda: 100")
    make(root, {f"many/{number}": "hay" for number in range(200)})
    user.start(root)
    tree = settled(user, root)
    assert user.status()["watches"][0] <= user.status()["watches"][1] == 50
    assert 30 < tree["files"] == 202 - tree["unsure"]
    told = f"{tree['unsure']} files are checked by stamp; raise fs.inotify.max_user_watches"
    assert told in user.deja("watch", "status").stdout
    assert told in user.deja("doctor", root).stdout
    assert told in user.deja("grep", "--explain", "needle", cwd=root).stderr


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
        pytest.param(refusing("socket"), id="no socket"),
        pytest.param(refusing("bind"), id="no bind"),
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
    until(lambda: state_of(process) == "T")  # a busy machine may let it begin another answer first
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


# 8. It vouches for nothing too soon, and does not react to its own reads


def test_changes_made_while_it_takes_a_tree_on_are_seen(user, root):
    make(root, {f"{number // 10}/{number}": "hay" for number in range(600)})
    user.start(root)
    for count, number in enumerate(range(599, 0, -50), start=2):
        (root / f"{number // 10}/{number}").write_text("needle")
        assert user.search(root, "-l").count("\n") == count
    assert user.status()["answered"] > 0


def test_its_own_reads_leave_nothing_in_doubt_and_it_comes_to_rest(user, root):
    def wake_ups():
        texts = [status.read_text() for status in Path(f"/proc/{process}/task").glob("*/status")]
        return sum(int(text.partition("\nvoluntary_ctxt_switches:")[2].split()[0]) for text in texts)

    def rests():
        before = wake_ups()
        time.sleep(0.2)
        return wake_ups() == before

    process = user.start(root)
    assert settled(user, root)["text"] > 0
    until(rests)
    for _ in range(2):
        assert "2 files, of which 0 were in doubt" in user.deja("grep", "--explain", ".", cwd=root).stderr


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
