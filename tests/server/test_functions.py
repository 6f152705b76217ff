"""`dejafind.find` and `dejafind.grep` get their files from a server that is there, or else walk."""

import os
import signal

import pytest
from extras import need_root
from trees import drop_root_powers, in_child, make
from watching import Watcher

import dejafind
from dejafind.engine import served_files, server_link
from dejafind.tree import sources


@pytest.fixture
def walks(warm_watcher, tree, monkeypatch):
    """The roots that this process walks itself."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(warm_watcher.home))
    monkeypatch.setattr(served_files, "_TIMEOUT_SECONDS", 60)
    monkeypatch.chdir(tree)
    roots, files = [], sources.PooledWalk.files
    monkeypatch.setattr(
        sources.PooledWalk, "files", lambda self, spec, ctx: roots.append(spec.root) or files(self, spec, ctx)
    )
    return roots


def extracted(pattern, **options):
    return [row for batch in dejafind.extract(pattern, **options).batches() for row in batch.to_pylist()]


@pytest.mark.parametrize(
    ("function", "pattern", "options"),
    [
        (dejafind.find, "o", {}),
        (dejafind.find, "no such name", {}),
        (dejafind.find, "o", {"min_size": 10}),
        (dejafind.find, "t*", {"paths": ["a", "."], "syntax": "glob", "types": "f", "hidden": True}),
        (dejafind.grep, "new text", {}),
        (dejafind.grep, "no such text", {}),
        (dejafind.grep, "OLD", {"paths": ["a", "top"], "case": "insensitive", "globs": "!two", "after": 1}),
        (dejafind.grep, "text", {"paths": "a", "invert": True}),
        (dejafind.grep, "text", {"paths": ["a", "."], "exclude": "b/two"}),
        (dejafind.count, "text", {"extensions": "LOG"}),
        (extracted, r"(\w+) text", {"exclude": "/top"}),
    ],
)
def test_the_answer_is_the_live_one_without_a_walk(walks, tree, function, pattern, options):
    make(tree, {"a/one": "new text\nand old\n", "a/fresh": "new text\n", "a/x.log": "text\n"})
    assert list(function(pattern, **options)) == list(function(pattern, cache=False, **options))
    assert walks == []


def test_a_grep_is_told_only_of_the_files_that_the_index_leaves(walks, monkeypatch):
    replies, ask = [], server_link.ask
    monkeypatch.setattr(server_link, "ask", lambda *a, **k: replies.append(ask(*a, **k)) or replies[-1])
    assert len(list(dejafind.grep("old text"))) == 3
    assert b"".join(paths for paths, _, _ in replies[0]) == b"a/b/two\0a/one\0top\0"


def test_results_stay_those_of_the_directory_of_the_call(walks, tree):
    found = dejafind.find("two")
    os.chdir("a")
    assert (list(found), walks) == (["a/b/two"], [])


def test_what_no_model_can_answer_is_walked_here(walks, tree):
    (tree / "top").chmod(0o755)
    assert list(dejafind.find("top", types="x")) == ["top"]
    assert list(dejafind.find("top", "/proc/self/cwd")) == ["/proc/self/cwd/top"]
    make(tree, {"a/.ignore": "{\n"})
    problems = []
    assert list(dejafind.find("one", on_error=problems.append)) == ["a/one"]
    assert (len(walks), len(problems)) == (3, 1)


def test_another_installation_walks(walks, monkeypatch):
    monkeypatch.setattr(served_files, "INSTALLATION", (1, 2, 3, 4))
    assert (list(dejafind.find("top")), walks) == (["top"], [b""])


@pytest.mark.parametrize("weaken", [drop_root_powers, lambda: os.nice(1)])
def test_a_weaker_or_nicer_program_walks(walks, weaken):
    need_root()

    def weakened():
        weaken()
        assert (list(dejafind.find("top")), walks) == (["top"], [b""])

    in_child(weakened)


def test_a_wedged_server_is_waited_for_once(small_tree, monkeypatch):
    asked, ask = [], server_link.ask
    with Watcher() as watcher:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(watcher.home))
        monkeypatch.setattr(served_files, "_resting_until", 0)
        monkeypatch.setattr(server_link, "ask", lambda *a, **k: asked.append(1) or ask(*a, **k))
        watcher.process.send_signal(signal.SIGSTOP)
        os.waitpid(watcher.process.pid, os.WUNTRACED)
        for _ in range(2):
            assert list(dejafind.find("top", small_tree)) == [f"{small_tree}/top"]
    assert len(asked) == 1
