"""What goes wrong on a cluster either changes nothing, or is told in a line."""

import contextlib
import os
import select
import socket
import threading

import pytest
from commands import in_process
from extras import need, without
from programs import deja

import dejafind
from dejafind.blocks import defaults
from dejafind.cluster import client, tasks
from dejafind.context import process_context
from dejafind.query.specs import WalkRules
from dejafind.system import inotify
from dejafind.tree import outside_rules


def test_workers_and_then_the_scheduler_are_killed(start_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_WORKERLESS_SECONDS", 0.2)
    monkeypatch.setattr(defaults, "block_size", lambda: 1024)
    (tree := tmp_path / "tree").mkdir()
    for number in range(150):
        (tree / f"{number:03}").write_text(f"needle {number}\n" * 3)
    expected = list(dejafind.grep("needle", tree))
    with start_cluster(tmp_path) as cluster:
        cluster.add_workers(2)

        def search_while_killing(process):
            matches = dejafind.grep("needle", tree, client=cluster.client)
            first = next(matches)
            process.kill()
            process.wait()
            return [first, *matches]

        assert search_while_killing(cluster.workers[0]) == expected
        with pytest.raises(dejafind.DejaError, match="has had no workers"):
            search_while_killing(cluster.workers[1])
        cluster.add_workers(1)
        with pytest.raises(dejafind.DejaError, match=r"lost the Dask scheduler|cancelled"):
            search_while_killing(cluster.scheduler)


@pytest.mark.parametrize(("command", "status"), [("find", 1), ("grep", 2), ("wc", 1)])
def test_an_unreachable_scheduler(tmp_path, monkeypatch, command, status):
    need("distributed", "cluster")
    monkeypatch.setattr(client, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:  # bound, so that nobody else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        *result, said = in_process(command, "--scheduler", address, "x", ".", cwd=tmp_path)
    assert (*result, said.count(b"\n")) == (status, b"", 1)
    assert said.startswith(f"deja: cannot reach a Dask scheduler at {address}: ".encode())


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port"])
def test_a_bad_address(address):
    status, _, said = in_process("grep", f"--scheduler={address}", "x", os.devnull)
    assert status == 2
    assert b"expects an address" in said


def test_without_the_extra(tmp_path):
    result = deja("wc", "--scheduler", "127.0.0.1:0", os.devnull, env=without("distributed", tmp_path))
    assert (result.returncode, result.stderr) == (
        1,
        b"deja: a cluster needs Dask: pip install 'dejafind[cluster]'\n",
    )


@pytest.fixture
def unshared(tmp_path):
    """A directory that only this process can see, since the way to it is one of its descriptors."""
    (tmp_path / "real/a/b/c/d").mkdir(parents=True)
    (tmp_path / "real/a/b/c/d/file").write_text("needle\n" * 100)
    opened = os.open(tmp_path / "real", os.O_PATH)
    os.dup2(opened, 900, inheritable=False)
    (tmp_path / "unshared").symlink_to("/proc/self/fd/900")
    yield tmp_path / "unshared"
    os.close(opened)
    os.close(900)


@pytest.mark.parametrize(
    "line", ["find file {}", "grep needle {}", "wc -r {}", "wc --block-size=8 {}/a/b/c/d/file"]
)
def test_a_path_that_workers_cannot_see(cluster, unshared, line):
    status, _, said = in_process(*line.format(unshared).split(), "--scheduler", cluster.address)
    assert status != 0
    assert said.startswith(b"deja: a worker cannot see %b" % bytes(unshared))
    assert said.count(b"\n") == 1


def test_ignore_rules_that_workers_cannot_see(cluster, unshared):
    rules = unshared / "a/b/c/d/file"
    _, _, said = in_process("find", "--ignore-file", rules, "--scheduler", cluster.address, cwd=unshared)
    assert said == b"deja: a worker cannot see the ignore rules of %b as this machine does\n" % bytes(rules)


def test_an_absolute_path_from_a_removed_directory(cluster, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("needle\n")
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert [match.line_number for match in dejafind.grep("needle", tmp_path, client=cluster.client)] == [1]


def test_an_ignore_file_that_is_a_fifo_is_opened_only_to_be_read(cluster, tmp_path):
    """Any other open would wake its writer, and lose the rules."""
    os.mkfifo(fifo := tmp_path / "rules")
    (tree := tmp_path / "tree").mkdir()
    for name in ("kept", "ignored"):
        (tree / name).touch()
    with contextlib.closing(inotify.Inotify()) as opens:
        opens.add(bytes(fifo), 0x20)  # IN_OPEN
        rules = WalkRules(ignore_files=(bytes(fifo),), git_ignore=False)
        assert outside_rules.global_texts(rules, process_context()) == {bytes(fifo): b""}
        assert not select.select([opens.descriptor], [], [], 0)[0]
        os.close(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK))
        assert select.select([opens.descriptor], [], [], 0)[0]
    threading.Thread(target=fifo.write_text, args=["ignored\n"], daemon=True).start()
    result = deja("find", "--ignore-file", fifo, "--scheduler", cluster.address, cwd=tree)
    assert (result.returncode, result.stdout) == (0, b"kept\n")


def test_another_version_on_the_workers(cluster, monkeypatch):
    monkeypatch.setattr(tasks, "__version__", "0.0.0")
    with pytest.raises(dejafind.DejaError, match=r"has dejafind .*, not 0\.0\.0"):
        dejafind.wc(__file__, client=cluster.client)
