"""A plain search imports only what is cheap. Before adding to the list, time the import."""

import re
import sys
import time

import pytest
from content_searches import FILLER
from installed import install
from programs import run
from trees import make

import dejafind
from dejafind.tree import freshness

ALLOWED = {
    *("os", "posixpath", "genericpath", "stat", "_stat", "_collections_abc", "gc"),
    *("_locale", "_queue", "_struct", "struct", "fcntl", "mmap", "select", "itertools"),
    *("_blake2", "_bisect"),  # only with an index
}


def imported(*arguments, **options):
    result = run([sys.executable, "-ISvXutf8", *arguments], text=True, **options)
    assert result.returncode == 0, result.stderr
    return set(re.findall(r"^import '([\w.]+)'", result.stderr, re.MULTILINE))


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Old enough for a new process to remember it."""
    files = {
        ".git/": "",
        ".gitignore": "*.o\n",
        "needle.c": "a needle\n",
        "long": "some hay\n" * 50_000 + "needle\n",
    }
    root = make(tmp_path_factory.mktemp("tree"), FILLER | files)
    time.sleep(freshness.SETTLING_NANOSECONDS / 1e9 + 0.1)
    return root


@pytest.fixture
def check(tmp_path, tree):
    """Checks a command's imports against the list. Returns the output of its --explain."""
    script = install(tmp_path).with_name("dejafind")
    script.with_name("bare").write_text("import os")  # which imports more in later Pythons
    bare = imported(script.with_name("bare"))

    def check_imports(line):
        modules = imported(script, *line.split(), cwd=tree) - bare
        assert "dejafind.dialects." + {"find": "fd", "grep": "rg", "wc": "wc"}[line.split()[0]] in modules
        assert {name for name in modules if not name.startswith("dejafind")} - ALLOWED == set()
        return run([script.with_name("deja"), *line.split(), "--explain"], cwd=tree, text=True).stderr

    return check_imports


@pytest.mark.parametrize("line", ["grep -in ne+dle needle.c", "wc needle.c"])
def test_a_named_file(check, line):
    check(line)


@pytest.mark.parametrize("line", ["grep needle needle.c", "wc needle.c", "find needle"])
def test_a_small_search_loads_nothing_for_threads_or_large_files(tmp_path, line):
    script = install(tmp_path).with_name("dejafind")
    root = make(tmp_path / "tree", {"needle.c": "a needle\n"})
    assert not {"dejafind.system.processors", "mmap"} & imported(script, *line.split(), cwd=root)


def test_counting_a_search_towards_a_server_is_cheap(tmp_path, tree):
    script = install(tmp_path).with_name("dejafind")
    plain = imported(script, "wc", "needle.c", cwd=tree)
    counted = imported(
        script, "wc", "needle.c", cwd=tree, env={"DEJA_AUTO_INDEX": "", "_DEJA_NO_SERVER": "1"}
    )
    added = {"dejafind.cli.recent_searches", "dejafind.engine.server_link"}
    assert counted - plain == added | ({"errno"} - plain)  # a newer Python has imported it already


def test_wc_imports_the_filters_only_for_a_tree(tmp_path, tree):
    script = install(tmp_path).with_name("dejafind")
    assert "dejafind.dialects.filter_flags" not in imported(script, "wc", "-l", "needle.c", cwd=tree)
    assert "dejafind.dialects.filter_flags" in imported(script, "wc", "-rl", cwd=tree)


@pytest.mark.parametrize("line", ["find needle", "grep needle"])
def test_a_new_pool_and_then_a_warm_one(check, line):
    assert "directories: 2 reused, 0 read" in check(line)
    check(line)


@pytest.mark.parametrize("line", ["grep needle", "grep -in ne+dle"])
def test_an_indexed_search(check, tree, line):
    dejafind.index(tree)
    for _query in ("new", "remembered"):
        assert f"{len(FILLER)} ruled out by the index" in check(line)
