"""deja index, cache, doctor and wc -r, the settings file, and the indexer in the background."""

import fcntl
import os
import pty
import signal
import subprocess
import time

import pytest
from content_searches import FILLER
from programs import DEJA, deja, peer, run
from searches import cache_directory, store_of
from trees import make

import dejafind
from dejafind.contents.segments import ContentIndex

AUTO = {"DEJA_AUTO_INDEX": "1"}


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    small = FILLER | {
        "wide": "né\u00a0à\u2003b\n",
        "data.bin": b"\0\1\n",
        ".hidden": "x",
        "private/it": "needle\n",
    }
    large = {f"{number // 100}/{number}": "hay\n" * 50 for number in range(2200)}
    made = make(tmp_path_factory.mktemp("small"), small), make(tmp_path_factory.mktemp("large"), large)
    time.sleep(2.1)
    return made


@pytest.fixture
def small(trees):
    return trees[0]


@pytest.fixture
def large(trees):
    return trees[1]


def indexed_files(tree):
    return ContentIndex(store_of(tree)).files


def wait_for_the_indexer(tree, files):
    deadline = time.monotonic() + 100
    while indexed_files(tree) < files:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    with open(store_of(tree).path + b".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_index_then_explain_list_verify_and_clear(small):
    assert b"23 files, 23 newly indexed" in deja("index", small).stdout
    told = deja("grep", "--explain", "needle", small)
    assert b"files: 23 checked, 22 ruled out, 1 read" in told.stderr
    assert deja("cache", "list").stdout.splitlines()[1].split()[4:7] == [b"26", b"23", b"0"]
    assert deja("cache", "verify").stdout == b"%s: intact\n" % bytes(small)

    with open(store_of(small).path, "r+b") as file:
        file.seek(file.read().rindex(b"private/it"))
        file.write(b"??")
    damaged = deja("cache", "verify")
    assert (damaged.returncode, b"damaged" in damaged.stdout) == (1, True)

    bystander = make(os.fsdecode(cache_directory().directory), {"notes.pool": "mine"})
    assert b"no pools" in deja("cache", "clear", "/nowhere").stdout
    assert b"removed 1 pool," in deja("cache", "clear", small / "filler").stdout
    assert os.listdir(bystander) == ["notes.pool"]


def test_totals_leave_out_an_indexed_file_that_takes_the_output(tmp_path):
    dejafind.index(tree := make(tmp_path, FILLER | {"log": ""}))
    with open(tree / "log", "ab") as log:
        deja("grep", "--stats", "needle", tree, stdout=log)
    assert f"\n{len(FILLER)} files searched" in (tree / "log").read_text()


def test_a_terminal_gets_a_progress_bar(small):
    ours, theirs = pty.openpty()
    deja("index", small, stderr=theirs, env={"TERM": "xterm"})
    assert b"Indexing" in os.read(ours, 9999)


@pytest.mark.parametrize("arguments", [["index", "missing"], ["cache", "lst"], ["doctor", "missing"]])
def test_a_mistake_gets_one_line(arguments):
    result = deja(*arguments)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert arguments[1].encode() in result.stderr


def test_doctor_says_what_is_trusted_and_why_not(small):
    told = deja("doctor", small, "/proc").stdout.decode()
    assert all(
        word in told for word in ("SIMD", "JIT", "flush     msync", ": trusted\n", "on proc: not trusted")
    )


def test_a_grep_that_is_killed_early_still_starts_the_indexer(large):
    command = [*DEJA, "grep", "hay", large]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | AUTO, process_group=0) as search:
        while not search.stdout.readline().startswith(b"%s/9/" % bytes(large)):
            pass
        os.killpg(search.pid, signal.SIGKILL)
        search.stdout.read()  # the indexer holds no end of the pipe
    wait_for_the_indexer(large, 2200)
    assert b"2200 ruled out, 0 read" in deja("grep", "--explain", "needle", large, env=AUTO).stderr


def test_nothing_starts_when_turned_off_from_python_or_for_a_small_tree(small, large, tmp_path, monkeypatch):
    assert b"background" not in deja("grep", "--explain", "needle", large).stderr
    assert b"background" not in deja("grep", "--explain", "needle", small, env=AUTO).stderr
    assert b"background" not in deja("grep", "--explain", "needle", large, env=AUTO | {"CI": "true"}).stderr
    settings = {"DEJA_CONFIG": str(make(tmp_path, {"off": "auto_start = false"}) / "off")}
    assert b"background" not in deja("grep", "--explain", "needle", large, env=AUTO | settings).stderr
    monkeypatch.setenv("DEJA_AUTO_INDEX", "1")
    monkeypatch.setattr("dejafind._native.spawn_detached", lambda *_: pytest.fail("a process was started"))
    assert list(dejafind.grep("needle", large)) == []


def test_one_indexer_a_root_and_none_again_for_what_it_cannot_index(large, private_home):
    deja("find", "x", large)
    with open(store_of(large).path + b".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert b"background" not in deja("grep", "--explain", "needle", large, env=AUTO).stderr
    make(private_home, {".config/dejafind/config.toml": "cap = '120kB'"})
    assert b"outgrow the cap" in deja("index", large).stderr
    assert b"background" not in deja("grep", "--explain", "needle", large, env=AUTO).stderr


@pytest.mark.parametrize("setting", [{}, {"LC_ALL": "C"}, {"POSIXLY_CORRECT": "1"}])
def test_a_tree_is_counted_as_wc_counts_what_fd_lists(small, setting):
    cases = [(["-lwmc"], []), (["-l"], ["-H"]), (["-L"], ["-E", "filler"]), (["-w"], ["-e", "bin"])]
    for prepare in (["find"], ["index", "--hidden"]):
        deja(*prepare, cwd=small)
        for counts, filters in cases:
            names = sorted(run([peer("fd"), "-tf", *filters], cwd=small).stdout.split())
            theirs = run([peer("wc"), *counts, *names], cwd=small, env=setting)
            ours = deja("wc", "-r", *counts, *filters, cwd=small, env=setting)
            assert (ours.stdout, ours.returncode) == (theirs.stdout, 0)
    read = 1 if setting else 0
    assert b"from the index, %d read" % read in deja("wc", "-r", "--explain", cwd=small, env=setting).stderr


def test_a_changed_file_is_counted_again(tmp_path):
    dejafind.index(tree := make(tmp_path, {"a": "one\n", "b": "two\n", "c": "three\n"}))
    make(tree, {"b": "t w\n"})
    assert deja("wc", "-rw", cwd=tree).stdout == b" 1 a\n 2 b\n 1 c\n 4 total\n"


def test_a_path_never_to_remember_leaves_no_trace(small, private_home):
    make(private_home, {".config/dejafind/config.toml": f"never_remember = ['{small}/private']"})
    assert b"1 left to be searched live" in deja("index", small).stdout
    assert b"private/" not in bytes(store_of(small).pool.data)
    assert deja("grep", "-l", "needle", cwd=small).stdout == b"private/it\n"
    assert b"never to remember" in deja("index", small / "private").stderr


@pytest.mark.parametrize(
    ("text", "cap"),
    [
        ("cap = 1000", 1000),
        ('cap = "1.5 GiB"', 3 << 29),
        ('\ufeffcap = "5mb"\r\n', 5_000_000),
        ("", 2 * 10**9),
    ],
)
def test_settings_are_read_and_read_again_when_edited(private_home, text, cap):
    cache_directory().make()
    for content, expected in ((text, cap), (text, cap), ("cap = 7", 7)):
        make(private_home, {".config/dejafind/config.toml": content})
        assert cache_directory().settings.cap == expected


def test_the_servers_settings(private_home):
    cache_directory().make()
    assert (cache_directory().settings.server_memory, cache_directory().settings.auto_start) == (None, True)
    make(private_home, {".config/dejafind/config.toml": "server_memory = '1 MiB'\nauto_start = false"})
    for _source in ("parsed", "copy"):
        settings = cache_directory().settings
        assert (settings.server_memory, settings.auto_start) == (1 << 20, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cap = 'lots'", "not a size"),
        ("cap = -1", "not a size"),
        ("cap = 2GB", "Expected newline"),
        ("caps = 1", "did you mean cap?"),
        ("[cache]", "no such setting"),
        ("never_remember = ['relative']", "starts with / or ~"),
        ("never_remember = [1]", "list of strings"),
        ("server_memory = 'half'", "not a size"),
        ("auto_start = 'no'", "true or false"),
        ("autostart = false", "did you mean auto_start?"),
        ("trust_file_systems = ['vfat']", "not one of"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(private_home, line, cause):
    make(private_home, {".config/dejafind/config.toml": f"# mine\n\n{line}\n"})
    result = deja("find", cwd=private_home)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert "config.toml: line 3: " in result.stderr.decode()
    assert cause in result.stderr.decode()
