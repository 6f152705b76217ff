"""The indexer among other programs: what it holds and touches, and how it meets waits and shortages."""

import errno
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from content_searches import FILLER, shared_mapping
from programs import DEJA, deja, run
from searches import cache_directory, store_of
from trees import NOBODY, drop_root_powers, in_child, make, mount_ext4, with_own_mounts

import dejafind
from dejafind import _native
from dejafind.contents import background, building
from dejafind.contents.segments import ContentIndex
from dejafind.context import process_context
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.system import processes


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    made = make(tmp_path_factory.mktemp("tree"), FILLER | {"it": "some words in here\n", "rules": "filler\n"})
    time.sleep(2.1)
    return made


def start_indexer(root, rules=None):
    return background.spawn_indexer(
        background.IndexJob(root=os.fsencode(root), rules=rules or FD_RULES),
        cache_directory().directory,
        process_context(),
    )


def indexed_files(root):
    return ContentIndex(store_of(root)).files


def test_only_the_indexer_in_the_background_takes_leases(tree, tmp_path):
    def scenario():
        shared_mapping(tree / "it", 1)  # with no descriptor left, only a lease can find this writer
        assert dejafind.index(tree, cache_dir=tmp_path).left_out == 0
        assert b"22 newly indexed" in deja("index", tree).stdout
        deja("cache", "clear")
        indexer = start_indexer(tree)
        assert os.getsid(indexer) == indexer
        os.waitpid(indexer, 0)
        assert indexed_files(tree) == 21

    in_child(scenario)


def test_the_command_leaves_out_a_file_that_another_process_is_writing(tree):
    with open(tree / "it", "r+b"), open(tree / "rules", "rb"):
        assert b"21 newly indexed, 1 left" in deja("index", tree).stdout


def test_the_indexer_starts_in_the_root_directory_with_no_inherited_descriptor(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "own_command", lambda: ["/bin/sh", "-c", "kill -STOP $$"])
    with open(tmp_path / "lock", "w") as lock:
        os.set_inheritable(lock.fileno(), True)
        indexer = start_indexer(tree)
    try:
        os.waitpid(indexer, os.WUNTRACED)
        held = [os.readlink(link) for link in Path(f"/proc/{indexer}/fd").iterdir()]
        assert (os.readlink(f"/proc/{indexer}/cwd"), held) == ("/", ["/dev/null"] * 3)
    finally:
        os.kill(indexer, signal.SIGKILL)
        os.waitpid(indexer, 0)


@pytest.mark.parametrize(
    ("fields", "files"),
    [({}, 22), ({"globs": ((b"filler/1*", False),)}, 11), ({"ignore_files": (b"rules",)}, 2)],
)
def test_the_indexer_understands_the_relative_paths_of_its_search(tree, tmp_path, monkeypatch, fields, files):
    monkeypatch.chdir(tree)
    monkeypatch.setenv("DEJA_CONFIG", "filler/../" + os.path.relpath(make(tmp_path, {"mine": ""}) / "mine"))
    assert os.waitpid(start_indexer("", FD_RULES.replace(**fields)), 0)[1] == 0
    assert indexed_files(tree) == files


def test_indexing_moves_no_access_time(tmp_path):
    def scenario():
        mount_ext4(disk := tmp_path / "disk", "-I 256")
        paths = [
            make(disk, {"sub/it": "words", ".ignore": "x"}),
            disk / "sub",
            disk / "sub/it",
            disk / ".ignore",
        ]
        for path in paths:
            os.utime(path, (1, 2))
        assert dejafind.index(disk).added == 1
        assert [path.stat().st_atime for path in paths] == [1] * 4

        os.chown(make(disk, {"theirs": "words"}) / "theirs", NOBODY, NOBODY)
        drop_root_powers()  # so O_NOATIME is refused for that file
        assert dejafind.index(disk).left_out == 0

    with_own_mounts(scenario)


@pytest.mark.parametrize("suffix", [b".lock", b""])
def test_a_wait_behind_a_stopped_process_is_explained(tree, suffix):
    deja("find", "x", tree)
    path = store_of(tree).path + suffix
    holds = (
        "import fcntl, os, sys; fcntl.flock(os.open(sys.argv[1], os.O_CREAT), 2); os.kill(os.getpid(), 19)"
    )
    with subprocess.Popen([sys.executable, "-c", holds, path]) as holder:
        os.waitpid(holder.pid, os.WUNTRACED)
        command = ["timeout", "30", *DEJA, "index", tree]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as waiter:
            told = waiter.stderr.readline()
            holder.kill()
            assert told == b"deja: waiting for process %d, which is stopped, to release %s\n" % (
                holder.pid,
                path,
            )
            assert b"22 newly indexed" in waiter.stdout.read()


def test_indexing_needs_no_thread(tree):
    # A thread's stack is as large as this limit, and so cannot be mapped.
    limited = ["sh", "-c", 'ulimit -s 4000000; ulimit -v 3000000; exec "$@"', "sh"]
    assert run([*limited, sys.executable, "-c", "import threading; threading.Thread().start()"]).returncode
    ours, theirs = pty.openpty()  # for the progress bar
    result = run([*limited, *DEJA, "index", tree], stderr=theirs, env={"TERM": "xterm"})
    os.close(ours), os.close(theirs)
    assert (result.returncode, b"22 newly indexed" in result.stdout) == (0, True)


def test_a_lack_of_descriptors_gives_a_whole_index_or_one_line(tree, tmp_path):
    for limit in range(6, 30):
        limited = ["sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh"]
        result = run([*limited, *DEJA, "index", "--cache-dir", tmp_path / str(limit), tree])
        if not result.returncode:
            break
        assert (result.returncode, result.stderr.count(b"\n")) == (2, 1), result.stderr
        assert result.stderr.endswith(b"Too many open files\n") and b"Errno" not in result.stderr
    assert limit > 6
    assert (result.stderr, b"22 files, 22 newly indexed;" in result.stdout) == (b"", True)


def test_a_file_that_cannot_be_opened_for_lack_of_descriptors_ends_the_run(tree):
    def scenario():
        groups = []
        building.place(groups, b"it", _native.stamp_at(-1, bytes(tree / "it")))
        before = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, before[1]))
        with pytest.raises(OSError, match=os.strerror(errno.EMFILE)):
            building.build(bytes(tree), groups[0], bytearray(1), False)

    in_child(scenario)
