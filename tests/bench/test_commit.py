import json

import pytest
from extras import need
from programs import deja

from dejafind import _native
from dejafind.bench import commit
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError


def test_every_method_is_timed_beside_the_peers(tmp_path):
    need("lmdb", "bench")
    found = json.loads(deja("bench", "commit", tmp_path, "--quick", "--json").stdout)
    durable = ["pool, msync", "SQLite", "LMDB"]
    emulated = [f"pool, {method} (emulation)" for method in _native.flush_methods()]
    assert [figure["label"] for figure in found["tables"][0]["figures"]] == durable * 2 + emulated
    assert list(tmp_path.iterdir()) == []


def test_a_missing_peer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(commit, "find_spec", lambda module: module != "lmdb")
    with Bench("commit", path=tmp_path, quick=True, only=["each commit"]) as bench:
        commit.run(bench)
    assert "LMDB was left out" in bench.results.notes[0]


def test_a_store_that_drops_commits_gets_no_figure(tmp_path, monkeypatch):
    real, turns = commit.PoolStore.commit, iter(range(10_000))
    monkeypatch.setattr(commit.PoolStore, "commit", lambda store: next(turns) == 3 or real(store))
    with (
        pytest.raises(DejaError, match="did not keep every commit"),
        Bench("commit", path=tmp_path, quick=True, only=["each commit"]) as bench,
    ):
        commit.run(bench)
