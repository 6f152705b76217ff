import json
import os
import statistics
from pathlib import Path
from xml.etree import ElementTree

import pytest
from programs import deja, peer

from dejafind.bench.copies import two_copies
from dejafind.bench.corpus import synthetic_tree
from dejafind.bench.runner import Bench
from dejafind.bench.searches import Vocabulary
from dejafind.output.amounts import digits


@pytest.fixture
def bench(tmp_path):
    with Bench("trial", quick=True, scratch_parent=tmp_path) as bench:
        yield bench


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_day_gives_each_ratio_and_leaves_nothing(bench, tmp_path):
    peer("rg"), peer("fd")
    tree = synthetic_tree(bench, 400_000)
    before = contents(tree)
    (scratch := tmp_path / "scratch").mkdir()
    flags = ["--only", "after a save", "--only", "the day"]
    flags += ["--plot", tmp_path / "day.svg"]
    result = deja("bench", "day", tree, "--quick", "--json", "--scratch", scratch, *flags)
    assert result.returncode == 0, result.stderr
    (table,) = json.loads(result.stdout)["tables"]
    ratios = [figure["ratio"] for figure in table["figures"] if figure["ratio"]]
    summary = {figure["label"]: figure["median"] for figure in table["figures"]}
    assert len(ratios) == 5
    assert summary["geometric mean"] == pytest.approx(statistics.geometric_mean(ratios))
    assert summary["worst"] == min(ratios)
    drawn = list(ElementTree.parse(tmp_path / "day.svg").getroot().itertext())
    assert all(f"{digits(ratio)}x" in drawn for ratio in ratios)
    assert any(f"geometric mean {digits(summary['geometric mean'])}x" in text for text in drawn)
    assert contents(tree) == before
    assert not os.listdir(scratch)


def test_a_seed_gives_one_day_whose_rare_words_are_rarer_than_its_common_ones(bench):
    tree = synthetic_tree(bench, 1 << 20)
    first, again, other = (Vocabulary(tree, peer("rg"), bench.environment, seed) for seed in (1, 1, 2))
    assert first.selective() == again.selective() != other.selective()
    files = [set(text.decode().split()) for text in contents(tree).values()]
    rare, common = first.rare(), first.common((0.25, 1))
    holders = [sum(any(word in token for token in file) for file in files) for word in (rare, common)]
    assert 0 < holders[0] < len(files) / 4 <= holders[1]


def test_changes_stay_in_one_copy_and_can_be_undone(bench, tmp_path):
    (tree := tmp_path / "tree").mkdir()
    for name in ("a.c", "b.c", "c.c", "precious"):
        (tree / name).write_text(name)
    (tree / "a.c.o").symlink_to(tree / "precious")
    before = contents(tree)
    with two_copies(bench, tree) as (ours, theirs):
        ours.build(["a.c", "b.c"], objects=2)
        ours.save("b.c", b" saved")
        ours.check_out(["c.c"], b" replaced")
        changed = {name for name, text in contents(ours.root).items() if before.get(name) != text}
        assert changed == set(map(Path, ["a.c.o", "b.c.o", "b.c", "c.c"]))
        assert contents(tree) == contents(theirs.root) == before
        ours.restore()
        assert contents(ours.root) == before
