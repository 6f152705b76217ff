"""One open index, as a server has it: threads share it, and its batches are costly to spell out."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import captured_context
from content_searches import FILLER
from searches import store_of
from trees import make

import dejafind
from dejafind import _native
from dejafind.contents import building, verdicts
from dejafind.contents.index_filter import ContentQuery, IndexFilter
from dejafind.contents.segments import ContentIndex
from dejafind.match.pattern import compile_pattern
from dejafind.query.inputs import Batch

pytestmark = pytest.mark.kernels

PADDING = "some padding\n" * 20
TEXTS = FILLER | {f"it{number}": f"{PADDING}needle{number:02}\n{PADDING}" for number in range(12)}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "PIECE_BYTES", 100)
    dejafind.index(root := make(tmp_path / "tree", TEXTS))
    return root


def batch_in(tree, names):
    paths = [bytes(tree / name) for name in names]
    stamps = b"".join(_native.stamp_at(-100, path) for path in paths)
    return Batch(b"\0".join([*paths, b""]), len(paths), stamps=stamps)


class LazyBatch:
    """Has no paths or stamps of its own. Its subsets have those of the moment."""

    def __init__(self, tree, names):
        self._tree, self._names, self.count = tree, names, len(names)
        self.numbered = batch_in(tree, names).numbered

    def subset(self, mask):
        return batch_in(self._tree, [name for name, kept in zip(self._names, mask, strict=True) if kept])


def filter_for(index, pattern):
    flags = dict.fromkeys(["by_file", "skips_binary", "exact_totals", "reports_every_file"], False)
    query = ContentQuery(patterns=(compile_pattern([pattern]),), lines_suffice=True, **flags)
    return IndexFilter(index, query, captured_context())


def names_in(plan):
    return [os.path.basename(path).decode() for path in plan.split()]


def test_a_plan_has_the_ranges_of_the_stamps_that_it_holds(tree):
    index, batch = ContentIndex(store_of(tree)), LazyBatch(tree, list(TEXTS))
    make(tree, {"it3": "needle03 has moved\n"})
    plan = filter_for(index, "needle0[37]").plan(batch)
    assert names_in(plan) == ["it3", "it7"]
    [(place, start, end, lines_before)] = struct.iter_unpack("4I", plan.ranges)
    text = TEXTS["it7"]
    assert (place, lines_before) == (1, text.count("\n", 0, start))
    assert "needle07" in text[start:end]
    assert end - start < 120


def test_a_small_batch_asks_only_about_its_own_files_and_spoils_no_later_answer(tree):
    index = ContentIndex(store_of(tree))
    assert names_in(filter_for(index, "needle0[37]").plan(LazyBatch(tree, ["it2", "it3"]))) == ["it3"]
    [known] = index.recent_verdicts.values()
    assert len(index.kernel.files_of(known.unasked)) // 4 == len(TEXTS) - 2
    assert names_in(filter_for(index, "needle0[37]").plan(LazyBatch(tree, list(TEXTS)))) == ["it3", "it7"]


def test_preparing_finds_damage_in_any_row_and_counts_what_it_built(tree):
    store = store_of(tree)
    [head] = ContentIndex(store).heads
    with open(store.path, "r+b") as file:
        file.seek(head.segment.rows.offset)
        file.write(b"damaged!")
    index = ContentIndex(store_of(tree))
    before = index.bytes_held
    assert not index.is_damaged
    index.prepare()
    assert index.is_damaged
    assert index.bytes_held > before


def test_threads_share_an_index_and_what_they_learn(tree, monkeypatch):
    monkeypatch.setattr(verdicts, "_MOST_RECENT", 3)
    batch = batch_in(tree, list(TEXTS))

    def search(index, number):
        if number == 0:
            index.prepare()
        index_filter = filter_for(index, f"needle{number % 6:02}|padding\\d")
        plan = index_filter.plan(batch)
        wanted = f"it{number % 6}"
        outcomes = [_native.MATCHED if name == wanted else _native.NO_MATCH for name in names_in(plan)]
        index_filter.record(plan, bytes(outcomes))
        index_filter.apply_misses()
        return wanted in names_in(plan) and plan.count < len(TEXTS)

    with ThreadPoolExecutor(4) as threads:
        for _ in range(5):
            index = ContentIndex(store_of(tree))
            assert all(threads.map(search, [index] * 24, range(24)))
            assert len(index.recent_verdicts) == 3
