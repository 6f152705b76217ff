import io
import operator
import random

import pytest

import dejafind
from dejafind.api import blocks

TEXT = b"".join(b"x" * random.Random(number).choice([0, 3, 9, 70]) + b"\n" for number in range(300)) + b"end"


def assert_true_positions(results, texts, line_end=b"\n"):
    joined = dict.fromkeys(texts, b"")
    for path, (data, position) in results:
        assert position == (path, len(joined[path]), joined[path].count(line_end) + 1)
        joined[path] += data
    assert joined == texts


@pytest.mark.parametrize("io_mode", ["auto", "blocked", "direct"])
@pytest.mark.parametrize(("size", "terminator"), [(16, b"\n"), (500, b""), (50, b"x"), (None, b"\n")])
def test_each_block_is_told_where_it_starts(tree, monkeypatch, io_mode, size, terminator):
    texts = {"a": TEXT, "empty": b"", "small": b"1\n2\n", "b": TEXT[40:]}
    monkeypatch.chdir(tree(texts))
    keywords = {"block_size": size, "terminator": terminator, "io": io_mode, "threads": 4}
    results = dejafind.map_blocks(
        lambda *given: given, [*texts, io.BytesIO(TEXT)], with_position=True, **keywords
    )
    assert_true_positions(results, texts | {"<stream>": TEXT}, terminator or b"\n")


def test_a_block_whose_line_is_not_known_in_time_waits_for_its_turn(tree, monkeypatch):
    add = blocks._FirstLines.add
    monkeypatch.setattr(blocks._FirstLines, "add", lambda *given: add(*given) and given[1] % 2)
    path = str(tree({"a": TEXT}) / "a")
    results = dejafind.map_blocks(lambda *given: given, path, with_position=True, block_size=64, threads=4)
    assert_true_positions(results, {path: TEXT})


def test_a_csv_keeps_every_row(tree):
    path = tree({"a.csv": "n\n" + "".join(f"{number}\n" for number in range(1000))}) / "a.csv"

    def total(block, position):
        return sum(map(int, block.split()[position.offset == 0 :]))

    assert dejafind.fold_blocks(total, operator.add, 0, path, with_position=True, block_size=100) == 499_500
