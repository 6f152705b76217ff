"""Many threads give the answer of one. Each test shares some C state, for CI to check with TSan."""

import random

import pytest
from trees import make, settle

import dejafind

pytestmark = pytest.mark.kernels

WORDS = ["hay", "straw", "Needle", "noodle", "nééd", "1234", "\n", "\n"]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Wide enough for the walk to start threads, with ignore files to share and a file of many blocks."""
    chance = random.Random(0)
    files = {
        f"{number % 17}/{number % 13}/{number}.{'co'[number % 5 == 0]}": " ".join(
            chance.choices(WORDS, k=400)
        )
        for number in range(900)
    }
    files |= {f"{number}/.ignore": "*.o\n" for number in range(0, 17, 2)}
    return make(tmp_path_factory.mktemp("tree"), files | {"long": " ".join(chance.choices(WORDS, k=500_000))})


@pytest.fixture(autouse=True)
def settled(tree, quick_settling):
    settle()


def test_a_walk(tree):
    expected = list(dejafind.find(r"\d[05]+\.[co]$", tree, threads=1, cache=False))
    assert expected
    for _pool in ("new", "warm"):
        assert list(dejafind.find(r"\d[05]+\.[co]$", tree, threads=6)) == expected


@pytest.mark.parametrize(
    ("pattern", "syntax"),
    [
        ("Needle noodle 1234", "fixed"),
        (r"(?i)\bn\w+ \d{4} [a-z]+ n..d\b", "regex"),
        (r"\b(\w+) \1 \1 \1", "pcre2"),
    ],
)
def test_a_shared_matcher(tree, pattern, syntax):
    def search(**options):
        return list(dejafind.grep(pattern, tree, syntax=syntax, cache=False, **options))

    assert search(threads=6) == search(threads=1) != []


def test_building_and_using_an_index(tree):
    expected = list(dejafind.grep("Needle noodle 1234 hay", tree, threads=1, cache=False))
    dejafind.index(tree, threads=6)
    assert list(dejafind.grep("Needle noodle 1234 hay", tree, threads=6)) == expected != []


def test_counting_one_file(tree):
    assert dejafind.wc(tree / "long", threads=6) == dejafind.wc(tree / "long", threads=1)
