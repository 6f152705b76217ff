"""A served search means what it would in the client's own process, or else it is declined."""

import os
import shlex
import subprocess

import pytest
from extras import lacking
from trees import make
from watching import NOT_SERVED, Watcher


def with_descriptor(watcher, tree, number, path, line, *, is_served=False, **options):
    """Run `deja LINE NUMBER<PATH`."""
    script = f'exec "$0" {line} {number}<{shlex.quote(str(path))}'
    run = watcher.deja if is_served else watcher.attempt
    return run("-c", script, watcher.launcher, program="bash", cwd=tree, **options)


# The server holds its client's input under a low number, which could pass for the client's 8.
TO_FILES = "<top >output 2>&1"


@pytest.mark.parametrize(
    "line",
    [
        *("grep -f link .", "grep -f to-link .", "grep -f descriptors/8 .", "grep -f thread ."),
        *("grep -f a/../descriptors/../fd/8 .", "grep --ignore-file link old .", "find --ignore-file link"),
        *("grep old link", "wc link", "wc input", "find . here", "find --base-directory here"),
        *("wc /proc/sys/kernel/hostname", "wc hostname", "find -d1 . /", "find --base-directory /proc/sys"),
        *("wc /proc/mounts", "grep old here/top", "grep -L old .", "find -L", "wc -r --follow"),
    ],
)
def test_a_path_that_leads_into_the_client_is_declined(idle_watcher, small_tree, line):
    watcher, tree = idle_watcher, small_tree
    links = {"link": "/dev/fd/8", "to-link": "link", "descriptors": "/dev/fd", "here": "/proc/self/cwd"}
    links |= {
        "thread": "/proc/thread-self/fd/8",
        "input": "/dev/stdin",
        "hostname": "/proc/sys/kernel/hostname",
    }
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


def test_an_ignore_file_above_the_root_that_leads_into_the_client(idle_watcher, small_tree, tmp_path):
    make(tmp_path, {".ignore": "->/dev/fd/40", "rules": "one\n"})
    result = with_descriptor(idle_watcher, small_tree, 40, tmp_path / "rules", "grep -l old", is_served=True)
    assert result.stdout == b"top\n"


def test_a_setting_of_git_that_leads_into_the_client(idle_watcher, small_tree, tmp_path):
    make(small_tree, {".git/": "", ".rules": "one\n"})
    make(tmp_path, {"home/.gitconfig": "[core]\nexcludesFile = /proc/self/cwd/.rules\n"})
    result = idle_watcher.deja("grep", "-l", "old", cwd=small_tree, env={"HOME": str(tmp_path / "home")})
    assert result.stdout == b"top\n"


def test_the_server_keeps_no_directory_or_input_of_its_client(small_tree):
    """It would keep a mount busy. The collector is turned off, since it runs after the client has ended."""
    keeps_cycle = "from dejafind.dialects import fd; run = fd.run; kept = []\n"
    keeps_cycle += "fd.run = lambda *given: kept.append(given) or run(*given)"
    with Watcher(f"import gc; gc.collect = lambda *_: 0\n{keeps_cycle}") as watcher:
        for line in [
            "find",
            "find --base-directory a",
            "grep old",
            "grep ( .",
            "wc -r",
            "wc a -",
            "grep --bad",
        ]:
            with open(small_tree / "top") as text:
                run = watcher.attempt if "bad" in line else watcher.deja
                run(*line.split(), cwd=small_tree, stdin=text)
            assert not [path for path in watcher.open_files() if path.startswith(str(small_tree))], line
        assert os.readlink(f"/proc/{watcher.process.pid}/cwd") == "/"


def test_a_client_in_another_user_namespace_is_declined(watcher, tree):
    if subprocess.run(["unshare", "-r", "true"]).returncode:
        lacking("user namespaces")
    result = watcher.attempt("-r", watcher.launcher, "grep", "old", program="unshare", cwd=tree)
    assert (result.returncode, result.stdout) == (NOT_SERVED, b"")
