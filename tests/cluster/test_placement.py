"""Work goes where it went before, and workers remember it."""

import os
import re
import time
from collections import Counter
from glob import glob

from commands import in_process
from extras import lacking

import dejafind
from dejafind.blocks import defaults
from dejafind.cluster import shares
from dejafind.cluster.tasks import TaskRunner
from dejafind.contents.guards import why_untrusted


def placed(cluster, paths, workers):
    """The worker of each path. Fixed addresses replace the real ones, whose random ports would be hashed."""
    runner = TaskRunner(cluster.client)
    runner._threads, runner._load = dict.fromkeys(workers, 1), dict.fromkeys(workers, 0.0)
    batches = shares._cut(b"", [paths], 256)
    places = [(batch, runner.place(batch.paths[0], shares.BATCH_COST)) for batch in batches]
    return {path: worker for batch, worker in places for path in batch.paths}


def test_placing_is_even_and_outlasts_changes(cluster):
    paths = [b"d%d/%d" % (number // 50, number) for number in range(20_000)]
    changed = [b"a%d" % number for number in range(300)] + paths[:5000] + paths[5040:]
    stayed = []
    for port in range(40_000, 40_020, 2):
        workers = [f"tcp://127.0.0.1:{port}", f"tcp://127.0.0.1:{port + 1}"]
        before, after = placed(cluster, paths, workers), placed(cluster, changed, workers)
        assert before == placed(cluster, paths, workers)
        assert min(Counter(before.values()).values()) > 0.45 * len(paths)
        stayed.append(sum(after.get(path) == before[path] for path in paths) / len(paths))
    assert min(stayed) > 0.7


def test_only_a_few_tasks_run_ahead_of_the_reader(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "block_size", lambda: 64)
    for number in range(200):
        (tmp_path / str(number)).write_text("needle\n")
    submit, submitted = cluster.client.submit, []
    monkeypatch.setattr(cluster.client, "submit", lambda *a, **k: submitted.append(1) or submit(*a, **k))
    matches = dejafind.grep("needle", tmp_path, client=cluster.client)
    next(matches)
    matches.close()
    assert 2 <= len(submitted) <= 10


def test_workers_index_their_shares_and_still_see_changes(cluster, tmp_path, like_local, monkeypatch):
    opened = os.open(tmp_path, os.O_PATH)
    reason = why_untrusted(opened, ())
    os.close(opened)
    if reason:
        lacking(f"temporary files whose contents can be remembered: {reason}")
    for number in range(48):
        (tmp_path / f"{number:02}").write_bytes(b"some hay for the stack\n" * 44_000)
    arguments = "grep", "--block-size=64K", "needle", ".", "--explain", "--scheduler", cluster.address
    monkeypatch.delenv("DEJA_AUTO_INDEX")
    tries, ruled_out = 60, 0
    while ruled_out < 30:  # more than one worker's share
        assert (tries := tries - 1)
        said = in_process(*arguments, cwd=tmp_path)[2]
        ruled_out = int(re.search(rb"(\d+) files ruled out by the workers", said)[1])
        time.sleep(0.5)
    monkeypatch.setenv("DEJA_AUTO_INDEX", "0")
    with open(tmp_path / "17", "r+b") as file:
        file.write(b"needle")
    assert like_local("grep", "--block-size=64K", "--stats", "needle", ".")[1].startswith(b"./17:needle")
    like_local("wc", "--block-size=64K", "-r")


def test_an_idle_worker_lets_go_of_the_clients_directory(cluster, tmp_path, like_local):
    """Holding it open would keep its file system from being unmounted."""
    import psutil

    def held():
        helpers = [child for worker in cluster.workers for child in psutil.Process(worker.pid).children()]
        assert helpers
        links = [
            link for one in helpers for name in ("cwd", "fd/*") for link in glob(f"/proc/{one.pid}/{name}")
        ]
        return [link for link in links if os.path.realpath(link) == str(tmp_path.resolve())]

    (tmp_path / "file").write_text("needle\n")
    assert like_local("wc", "-r")[0] == 0
    deadline = time.monotonic() + 10
    while held():
        assert time.monotonic() < deadline
        time.sleep(0.1)
