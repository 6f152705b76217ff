"""Another program cuts a pool short while a search has it mapped."""

import os
import subprocess
import time

import pytest
from programs import DEJA, deja
from searches import store_of
from trees import make
from watching import Watcher

import dejafind
from dejafind.contents import upkeep


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    made = make(tmp_path_factory.mktemp("tree"), {f"{number}/file": "hay\n" for number in range(200)})
    time.sleep(2.1)
    return made


@pytest.mark.parametrize("command", [["find", "."], ["grep", "hay"], ["wc", "-r"]])
@pytest.mark.parametrize("size", [0, 8200, -300])
def test_the_search_ends_with_one_line(tree, tmp_path, command, size):
    dejafind.index(tree)
    path = store_of(tree).path
    os.mkfifo(rules := tmp_path / "rules")  # the walk reads it, after the pool is opened
    words = [*DEJA, *command, "--ignore-file", rules, tree]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as search:
        with open(rules, "w"):
            os.truncate(path, size % os.path.getsize(path))
        _, told = search.communicate()
    assert search.returncode == 2, told
    assert (told.count(b"\n"), b"was cut short while in use" in told) == (1, True)
    assert deja(*command, tree).stdout == deja(*command, "--no-cache", tree).stdout


_TRUNCATE_ONCE_OPEN = """
import os
from dejafind.store.store import Store
def tables(store, real=Store.tables):
    if os.path.exists({switch!r}):
        os.truncate(store.path, 0)
    return real(store)
Store.tables = tables
"""


def test_it_ends_a_server_with_one_line_and_the_search_goes_on_without(tree, tmp_path, capfd):
    dejafind.index(tree)
    switch = tmp_path / "truncate"
    with Watcher(_TRUNCATE_ONCE_OPEN.format(switch=str(switch)), falls_back=True) as watcher:
        watcher.watch(tree)
        switch.touch()
        result = watcher.attempt("find", "--one-file-system", "file", cwd=tree)  # which no model answers
        assert (result.returncode, result.stdout.count(b"\n"), result.stderr) == (0, 200, b"")
        assert (watcher.process.wait(60), watcher.fallbacks()) == (2, 1)
    told = capfd.readouterr().err
    assert (told.count("\n"), "was cut short while in use" in told) == (1, True)


def test_a_compaction_is_not_taken_for_it(tree):
    dejafind.index(tree)
    assert store_of(tree).update(lambda transaction, _: transaction.append(bytes(9999)))  # garbage
    searching, before = store_of(tree), store_of(tree).pool.size
    assert upkeep.compact(compacting := store_of(tree))
    assert compacting.pool.size < before
    assert not searching.was_truncated() and not compacting.was_truncated()
