"""A served search means what it would in the client's own process, or else it is declined."""

import glob
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from extras import lacking
from trees import make
from watching import NOT_SERVED, Watcher, until


def with_descriptor(watcher, tree, number, path, line, *, is_served=False, **options):
    """Run `deja LINE NUMBER<PATH`."""
    script = f'exec "$0" {line} {number}<{shlex.quote(str(path))}'
    run = watcher.deja if is_served else watcher.attempt
    return run("-c", script, watcher.launcher, program="bash", cwd=tree, **options)


# A worker holds these under low numbers. As regular files in the tree, they could pass for the client's 8.
TO_FILES = "<top >output 2>&1"


@pytest.mark.parametrize(
    "line",
    [
        *("grep -f link .", "grep -f to-link .", "grep -f descriptors/8 .", "grep -f thread ."),
        *("grep -f a/../descriptors/../fd/8 .", "grep --ignore-file link old .", "find --ignore-file link"),
        *("grep old link", "wc link", "wc input", "find . here", "find --base-directory here"),
        *("grep -L old .", "find -L", "wc -r --follow"),
    ],
)
def test_a_path_that_leads_into_the_client_is_declined(watcher, tree, line):
    links = {"link": "/dev/fd/8", "to-link": "link", "descriptors": "/dev/fd", "here": "/proc/self/cwd"}
    links |= {"thread": "/proc/thread-self/fd/8", "input": "/dev/stdin"}
    make(tree, {name: f"->{target}" for name, target in links.items()})
    result = with_descriptor(watcher, tree, 8, "top", f"{line} {TO_FILES}")
    assert (result.returncode, (tree / "output").read_bytes()) == (NOT_SERVED, b"")


def test_an_ordinary_link_is_served(watcher, tree):
    make(tree, {"link": "->a/../a/b/two"})
    assert watcher.deja("grep", "-f", "link", "top", cwd=tree).stdout == b"old text\n"


def test_settings_that_lead_into_the_client_are_declined(watcher, tree, tmp_path):
    make(tmp_path, {"link": "->/dev/fd/8", "flags": "--count\n"})
    env = {"RIPGREP_CONFIG_PATH": str(tmp_path / "link")}
    result = with_descriptor(watcher, tree, 8, tmp_path / "flags", f"grep old . {TO_FILES}", env=env)
    assert result.returncode == NOT_SERVED


def test_an_ignore_file_that_leads_to_a_descriptor_of_the_client(warm_watcher, tree, tmp_path):
    make(tree, {"a/.ignore": "->/dev/fd/40"})
    for hidden, left in [("one", b"a/b/two\n"), ("two", b"a/one\n")]:
        (tmp_path / hidden).write_text(hidden)
        result = with_descriptor(warm_watcher, tree, 40, tmp_path / hidden, "grep -l old a", is_served=True)
        assert result.stdout == left
    assert warm_watcher.grep(tree, "-l", "old", "a") == b"a/b/two\na/one\n"


@pytest.mark.parametrize("target", ["/proc/self/cwd/rules", "/dev/stdin"])
def test_an_ignore_file_that_leads_to_the_directory_or_input_of_the_client(warm_watcher, tree, target):
    make(tree, {"a/.ignore": f"->{target}", "rules": "one\n"})
    with open(tree / "rules") as rules:
        assert warm_watcher.deja("grep", "-l", "old", "a", cwd=tree, stdin=rules).stdout == b"a/b/two\n"


@pytest.mark.parametrize("line", ["find", "find --base-directory b", "grep old", "wc -r", "grep --bad-flag"])
def test_a_worker_keeps_no_directory_of_its_client(tree, line):
    """It would keep a mount busy. Tidying is turned off, since that comes only after the client has ended."""
    with Watcher("from dejafind.server import worker; worker._WorkerLoop._tidy = lambda _: None") as watcher:
        watcher.watch(tree)
        (watcher.attempt if "bad" in line else watcher.deja)(*line.split(), cwd=tree / "a")
        for worker in watcher.status()["workers"]:
            held = [os.path.realpath(link) for link in glob.glob(f"/proc/{worker}/fd/*")]
            assert not [path for path in held if path.startswith(str(tree / "a"))]
            assert os.readlink(f"/proc/{worker}/cwd") == "/"


def test_a_file_under_a_number_that_the_worker_uses_is_declined(watcher, tree):
    assert with_descriptor(watcher, tree, 3, "top", "find").returncode == NOT_SERVED


def test_a_client_in_another_user_namespace_is_declined(watcher, tree):
    if subprocess.run(["unshare", "-r", "true"]).returncode:
        lacking("user namespaces")
    result = watcher.attempt("-r", watcher.launcher, "grep", "old", program="unshare", cwd=tree)
    assert (result.returncode, result.stdout) == (NOT_SERVED, b"")


def ticks_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11])


def test_ctrl_c_inside_a_slow_line(watcher, tree):
    before = {worker: ticks_of(worker) for worker in watcher.status()["workers"]}

    def busy_worker():
        for worker in watcher.status()["workers"]:
            if ticks_of(worker) > before.get(worker, 0) + 30:
                return worker
        return client.poll()

    (tree / "slow").write_text("a" * 1_000_000)
    worker = NOT_SERVED
    while worker == NOT_SERVED:
        with watcher.start("grep", "--count-matches", "a.*z|a", cwd=tree) as client:
            try:
                worker = until(busy_worker)
                client.send_signal(signal.SIGINT)
                told = client.communicate(timeout=20)
            finally:
                client.kill()
    assert (client.returncode, *told) == (-signal.SIGINT, b"", b"")
    until(lambda: not Path(f"/proc/{worker}").exists())
