"""What a program may do around the public functions."""

import os
import pickle

import pytest
from trees import make

import dejafind

FILES = 2000  # more than a search reads ahead


@pytest.mark.parametrize(
    "search",
    [
        lambda: dejafind.grep("hit", threads=1),
        lambda: dejafind.find("", ["a", "b"]),
        lambda: dejafind.map_blocks(bytes, sorted(f"a/{name}" for name in os.listdir("a")), threads=1),
    ],
    ids=["grep", "find", "map_blocks"],
)
def test_a_search_stays_in_its_directory_when_the_program_leaves(tmp_path, monkeypatch, search):
    make(
        tmp_path / "here", {f"a/{number}": "hit here\n" for number in range(FILES)} | {"b/last": "hit here\n"}
    )
    make(tmp_path / "there", {"a/999": "hit there\n", "b/other": "hit there\n"})
    monkeypatch.chdir(tmp_path / "here")
    expected, results = list(search()), search()
    first = next(results)
    monkeypatch.chdir(tmp_path / "there")
    assert [first, *results] == expected


def test_a_finished_search_keeps_no_directory_open(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, {"a": "hit\n"}))
    assert (list(dejafind.find()), len(list(dejafind.grep("hit"))), dejafind.wc("a").lines) == (["a"], 1, 1)
    assert str(tmp_path) not in {
        os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")
    }


def test_results_pickled_by_the_first_release_still_load():
    for module, kind, fields in [
        ("engine.indexing", dejafind.Indexed, (1, 2, 3, 4)),
        ("api.wc", dejafind.Counts, (1, 2, 3, 4, None)),
        ("api.grep", dejafind.Match, ("a", 1, "", (), 0, (), ())),
    ]:
        assert pickle.loads(f"cdejafind.{module}\n{kind.__name__}\n.".encode()) is kind
        assert pickle.loads(pickle.dumps(kind(*fields))) == fields
