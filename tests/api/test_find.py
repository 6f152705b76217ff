import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from trees import drop_root_powers, in_child, make, settle

import dejafind
from dejafind.tree import walk

pytestmark = pytest.mark.kernels


@pytest.fixture
def tree(tmp_path, monkeypatch, quick_settling):
    entries = {"a/One.py": "12345", "a/two.txt": "", "b/.three.py": "", "b/link": "->../a", ".ignore": "skip"}
    monkeypatch.chdir(make(tmp_path, entries | {"skip/four.py": ""}))
    os.utime("a/two.txt", (0, 1000))
    settle()
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "a a/One.py a/two.txt b b/link"),
        ({"pattern": "one"}, "a/One.py"),
        ({"pattern": "one", "case": "sensitive"}, ""),
        ({"pattern": "*.py", "syntax": "glob", "hidden": True}, "a/One.py b/.three.py"),
        ({"pattern": "o.", "syntax": "fixed"}, "a/two.txt"),
        ({"pattern": "a/t[^/]*$", "full_path": True}, "a/two.txt"),
        ({"extensions": "py", "ignore": False}, "a/One.py skip/four.py"),
        ({"types": ["directory", "l"]}, "a b b/link"),
        ({"exclude": "a", "follow": True, "min_depth": 3}, "b/link/One.py b/link/two.txt"),
        ({"max_depth": 1}, "a b"),
        ({"min_size": 1, "max_size": 5}, "a/One.py"),
        ({"changed_before": 1001, "changed_after": 999.5}, "a/two.txt"),
        ({"paths": [b"b", "./a"], "pattern": "n"}, "b/link ./a/One.py"),
    ],
)
def test_each_argument(tree, simd, arguments, expected):
    for cache in (False, True, True):
        assert list(dejafind.find(**arguments, cache=cache)) == expected.split()


def test_mistakes_raise_at_the_call(tree):
    with pytest.raises(dejafind.PatternError):
        dejafind.find("(")
    with pytest.raises(FileNotFoundError):
        dejafind.find("", tree / "missing")
    with pytest.raises(ValueError, match="types"):
        dejafind.find(types="folder")


def test_errors_on_single_directories_go_to_on_error(tree):
    def scenario():
        drop_root_powers()
        os.chmod("a", 0)
        errors = []
        assert list(dejafind.find(on_error=errors.append)) == ["a", "b", "b/link"]
        assert [(type(error), error.filename) for error in errors] == [(PermissionError, "./a")]
        os.chmod("a", 0o755)

    in_child(scenario)


def test_it_is_lazy_and_break_leaves_nothing_behind(tree, monkeypatch):
    monkeypatch.setattr(walk, "_FIRST_SLICE", 0)
    held = len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))
    found = dejafind.find(cache=False)
    assert next(found) == "a"
    make(tree, {"b/late": ""})
    assert "b/late" in found
    del found
    assert (len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))) == held


def test_threads_and_forks(tree, monkeypatch):
    make(tree, {f"wide/{d}/{name}": "f" for d in range(200) for name in ("file", ".ignore")})
    expected = list(dejafind.find("", "wide", cache=False))
    assert len(expected) == 400
    time.sleep(0.03)
    with ThreadPoolExecutor(8) as threads:
        assert (
            list(threads.map(lambda _: list(dejafind.find("", "wide", threads=4)), range(16)))
            == [expected] * 16
        )

    monkeypatch.setattr(walk, "_FIRST_SLICE", 0)
    begun = dejafind.find("", "wide")
    first = next(begun)

    def finish():
        assert [first, *begun] == list(dejafind.find("", "wide")) == expected

    in_child(finish)
    finish()
