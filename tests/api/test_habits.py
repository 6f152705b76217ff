"""What the public functions have in common."""

import gzip
import inspect
import io
import os
import random
import re
import sys
from datetime import UTC, datetime, timedelta

import pytest
from faulty_http import serve
from programs import run

import dejafind


@pytest.fixture(autouse=True)
def in_the_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_searches_of_lines_take_the_same_keywords():
    of_grep = dict(inspect.signature(dejafind.grep).parameters)
    for function, lacks in (
        (dejafind.count, {"before", "after"}),
        (dejafind.extract, {"before", "after", "invert"}),
    ):
        expected = {name: parameter for name, parameter in of_grep.items() if name not in lacks}
        assert dict(inspect.signature(function).parameters) == expected


@pytest.mark.parametrize(
    "keywords",
    [{}, {"invert": True}, {"max_count": 2}, {"multiline": True}, {"binary": True}, {"max_count": 0}],
)
def test_count_gives_the_number_of_greps_matches_in_each_file(tree, keywords):
    tree({"a": "x x\ny\nx\nx", "none": "y\n", "new\nline": "x\r\n", "z/\udcff": "x\n", "nul": "x\0\n"})
    paths = [match.path for match in dejafind.grep("x", **keywords)]
    assert list(dejafind.count("x", **keywords)) == [
        (path, paths.count(path)) for path in dict.fromkeys(paths)
    ]


def test_count_of_large_files_and_of_more_paths_than_one_output_holds(tree):
    long = "/".join(["d" * 250] * 12)
    tree({"large": "x\ny\n" * 1_500_000} | {f"{long}/{number:03}": "x\n" for number in range(300)})
    expected = [(f"{long}/{number:03}", 1) for number in range(300)]
    assert list(dejafind.count("x")) == [*expected, ("large", 1_500_000)]


@pytest.mark.parametrize(
    "keywords",
    [
        {"extensions": "py"},
        {"extensions": [".TXT", "tar.gz", "c++", "é"]},
        {"extensions": "py", "hidden": True, "ignore": False},
        {"exclude": ["sub", "*.txt"]},
        {"exclude": ["sub/b.PY", "#c.py"], "extensions": "py"},
        {"exclude": "/a.py"},
    ],
)
def test_extensions_and_exclude_pick_the_files_that_they_pick_for_find(tree, keywords):
    names = [
        "a.py",
        "#c.py",
        "sub/a.py",
        "sub/b.PY",
        "d.py/x",
        ".h.py",
        ".py",
        "skip.py",
        "x.txt",
        "x.tar.gz",
    ]
    root = tree(
        {f"root/{name}": "x" for name in [*names, "x.c++", "x.É", "xpy"]} | {"root/.ignore": "skip.py\nx.o"}
    )
    for paths in ("root", "./root/", root / "root"):
        expected = list(dejafind.find("", paths, types="f", **keywords))
        assert [match.path for match in dejafind.grep("x", paths, **keywords)] == expected != []


def test_extensions_and_exclude_only_narrow(tree):
    tree({"a.py": "x", "a.pyi": "x", "a.c": "x", "b.py": "x"})
    assert list(dejafind.count("x", types="py", extensions=["pyi", "c"])) == [("a.pyi", 1)]
    assert list(dejafind.count("x", globs="a.*", extensions=["py", "c"], exclude="*.c")) == [("a.py", 1)]
    assert list(dejafind.count("x", "a.c", extensions="py")) == [("a.c", 1)]


def test_compressed_files(tree):
    tree({"a.log.gz": gzip.compress(b"y\nx=1\n"), "b.log": "x=2\n", "c.gz": gzip.compress(b"x=3\n")[:-9]})
    errors = []
    found = dejafind.grep(r"x=([12])", search_zip=True, on_error=errors.append)
    assert [(match.path, match.line_number, match.group(1)) for match in found] == [
        ("a.log.gz", 2, "1"),
        ("b.log", 1, "2"),
    ]
    assert ["c.gz" in str(error) for error in errors] == [True]


@pytest.mark.parametrize(
    "lines",
    [
        lambda url, **more: len(list(dejafind.grep("x", url, **more))),
        lambda url, **more: next(dejafind.count("x", url, **more))[1],
        lambda url, **more: sum(map(len, dejafind.extract("x", url, **more).batches())),
        lambda url, **more: dejafind.wc(url, **more).lines,
        lambda url, **more: dejafind.fold_blocks(bytes.split, list.__add__, [], url, **more).count(b"x"),
    ],
    ids=["grep", "count", "extract", "wc", "fold_blocks"],
)
def test_storage_options_reach_the_server(tree, monkeypatch, lines):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve(tree({"f": "x\nx\n"})) as server:
        assert lines(f"{server.url}/f", storage_options={"headers": {"X-Token": "t"}}) == 2
        assert {headers["X-Token"] for _, headers in server.seen} == {"t"}


def test_wc_takes_several_paths_in_any_form(tree):
    tree({"a": "1 2\n", "b": "3\n"})
    total = dejafind.wc("a", "b")
    assert total[:2] == (2, 3)
    assert (
        dejafind.wc(["a", "b"])
        == dejafind.wc(dejafind.find())
        == dejafind.wc(["a"], io.BytesIO(b"3\n"))
        == total
    )
    assert dejafind.wc([]) == (0, 0, 0, 0, None)


def test_times_may_be_datetimes(tree):
    tree({"old": "", "new": ""})
    os.utime("old", (0, 1_000_000))
    for time in datetime.fromtimestamp(1_000_000.5, UTC), datetime.fromtimestamp(1_000_000.5):
        assert list(dejafind.find(changed_before=time)) == ["old"]
        assert list(dejafind.find(changed_after=time)) == ["new"]


def test_the_first_and_last_datetimes_leave_a_range_open(tree):
    tree({"f": ""})
    assert list(dejafind.find(changed_after=datetime.min, changed_before=datetime.max)) == ["f"]
    assert list(dejafind.find(changed_after=datetime.max)) == []
    assert list(dejafind.find(changed_before=datetime.min)) == []


@pytest.mark.parametrize(
    ("time", "error"),
    [(timedelta(days=1), TypeError), (float("nan"), ValueError), (float("inf"), ValueError)],
)
def test_what_is_no_time_is_refused_by_name(time, error):
    with pytest.raises(error, match="changed_after must be"):
        dejafind.find(changed_after=time)


def test_find_explains_a_path_given_as_its_pattern(tree):
    tree({"a/b/c": ""})
    with pytest.raises(dejafind.PatternError, match=r"slash of 'a/b'.*paths=.*full_path=True"):
        dejafind.find("a/b")
    assert list(dejafind.find("a/b$", full_path=True)) == ["a/b"]
    assert list(dejafind.find("^[^/]$")) == ["a", "a/b", "a/b/c"]


def test_importing_the_package_reaches_its_libraries():
    program = (
        "import dejafind; print(dejafind.pool.open, dejafind.readahead.open, 'extract' in dir(dejafind))"
    )
    assert re.fullmatch(rb"(<function open .*> ){2}True\n", run([sys.executable, "-c", program]).stdout)


REQUIRED = {
    dejafind.find: {},
    dejafind.grep: {"pattern": "x"},
    dejafind.count: {"pattern": "x"},
    dejafind.extract: {"pattern": "x"},
    dejafind.index: {},
    dejafind.wc: {},
    dejafind.map_blocks: {"function": len, "sources": []},
    dejafind.fold_blocks: {"function": len, "fold": max, "initial": 0, "sources": []},
}


@pytest.mark.parametrize("function", REQUIRED, ids=lambda function: function.__name__)
def test_a_wrong_type_is_named(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.default, bool) or name == "initial":  # these take any value
            continue
        for wrong in (1j, [1j]):
            with pytest.raises(TypeError, match=rf"^{name} must be"):
                if parameter.kind is parameter.VAR_POSITIONAL:
                    function(wrong)
                else:
                    function(**REQUIRED[function] | {name: wrong})


def test_a_wildcard_in_a_path_is_explained():
    with pytest.raises(FileNotFoundError, match="not expanded"):
        dejafind.count("x", "*.log")


def test_what_was_a_value_error_still_is():
    with pytest.raises(ValueError, match="threads"):
        dejafind.grep("x", threads="2")


@pytest.mark.parametrize("function", [dejafind.find, dejafind.grep, dejafind.count, dejafind.extract])
def test_a_compiled_pattern_is_refused_with_what_to_pass(function):
    with pytest.raises(TypeError, match=re.escape('pass "(?is)" + pattern.pattern')):
        function(re.compile("x", re.I | re.S))


@pytest.mark.kernels
@pytest.mark.parametrize("pattern", ["a", "ab", "ab|ba|é", "b" * 9, "^a", r"a\w*b$"])
def test_count_is_right_however_thick_the_matches_come(tree, simd, pattern):
    rng, lines = random.Random(pattern), []
    for _ in range(40):
        weights, longest = rng.choice([(1, 1, 1), (1, 30, 0), (1, 1, 900)]), rng.choice([3, 70, 70, 900])
        lines += [
            "".join(rng.choices("abé", weights, k=rng.randrange(longest))) for _ in range(9000 // longest)
        ]
    tree({"f": "\n".join([*lines, "a" * 40_000, *lines[:50]])})
    # The long line is judged by a short one, since `re` takes quadratic time on it.
    expected = sum(1 for line in [*lines, "a" * 40, *lines[:50]] if re.search(pattern, line))
    assert list(dejafind.count(pattern)) == [("f", expected)]
