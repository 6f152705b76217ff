import io
import operator
import os
import subprocess
import sys
import zlib

import pytest

import dejafind
from dejafind import Match


@pytest.fixture(autouse=True)
def in_the_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_matches_come_in_path_order_with_spans_in_characters(tree):
    tree({"b": "é foo foo\r\n", "a/x": b"\n\xff foo", ".hidden": "foo", "binary": "foo\0"})
    assert list(dejafind.grep("foo")) == [
        Match("a/x", 2, "\udcff foo", ((2, 5),), 1),
        Match("b", 1, "é foo foo", ((2, 5), (6, 9)), 0),
    ]


def test_each_match_has_its_own_context(tree):
    tree({"f": "1\nfoo\nfoo\n4\n5\n6\n7\n8\nfoo\n", "g": "foo\n"})
    assert [(match.before, match.after) for match in dejafind.grep("foo", ["f", "g"], before=2, after=2)] == [
        (("1",), ("foo", "4")),
        (("1", "foo"), ("4", "5")),
        (("7", "8"), ()),
        ((), ()),
    ]
    assert [match.after for match in dejafind.grep("foo", "f", after=2, max_count=1)] == [("foo", "4")]


@pytest.mark.parametrize(
    ("pattern", "keywords", "lines"),
    [
        ("foo", {"case": "smart", "word": True}, ["Foo"]),
        ("a.b", {"syntax": "fixed"}, ["a.b"]),
        (["^F", "^f"], {"types": "py"}, ["Foo", "food"]),
        ("o", {"invert": True, "globs": "*.py"}, ["a.b"]),
        (r"d\na", {"multiline": True}, ["food\na.b"]),
        ("secret", {"hidden": True, "ignore": False}, ["secret", "secret"]),
        ("é", {"encoding": "latin1"}, ["é"]),
        ("nul", {"binary": True}, ["nul\0"]),
        ("o", {"max_count": 0}, []),
    ],
)
def test_keywords(tree, pattern, keywords, lines):
    tree(
        {
            "a.py": "Foo\nfood\na.b\n",
            "latin": b"\xe9\n",
            ".ignore": "secret\n",
            "secret": "secret",
            "z": "nul\0",
        }
    )
    assert [match.line for match in dejafind.grep(pattern, **keywords)] == lines


def test_a_stream_is_searched_lazily_and_left_open():
    out, into = os.pipe()
    with open(out, "rb") as stream, open(into, "wb", buffering=0) as writer:
        matches = dejafind.grep("foo", stream, threads=1)
        for number in (2, 4):
            writer.write(b"x\nfoo\n")
            assert next(matches).line_number == number
        matches.close()
        assert not stream.closed


@pytest.mark.parametrize(
    ("arguments", "keywords", "error"),
    [
        (["("], {}, dejafind.PatternError),
        ([b"x"], {}, TypeError),
        (["x", "missing"], {}, FileNotFoundError),
        (["x", ""], {}, FileNotFoundError),
        (["x", io.StringIO()], {}, TypeError),
        (["x"], {"before": -1}, ValueError),
        (["x"], {"case": "upper"}, ValueError),
        (["x"], {"encoding": "nonsense"}, ValueError),
        (["x"], {"types": "nonsense"}, dejafind.DejaError),
    ],
)
def test_bad_arguments_raise_at_once(arguments, keywords, error):
    with pytest.raises(error):
        dejafind.grep(*arguments, **keywords)


def test_errors_of_a_walk_go_to_on_error_and_those_of_a_named_file_raise(tree):
    root = tree({"f": "x\n"})
    (root / "dangling").symlink_to("nowhere")
    errors = []
    assert len(list(dejafind.grep("x", follow=True, on_error=errors.append))) == 1
    assert [type(error) for error in errors] == [FileNotFoundError]
    assert len(list(dejafind.grep("x", follow=True))) == 1
    matches = dejafind.grep("x", "f")
    (root / "f").unlink()
    with pytest.raises(FileNotFoundError):
        next(matches)


def test_ctrl_c_ends_an_endless_search():
    program = (
        "import dejafind, signal\n"
        "signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
        "matches = dejafind.grep('no such long text', '/dev/urandom')\n"
        "try:\n    signal.setitimer(signal.ITIMER_REAL, 0.1)\n    list(matches)\n"
        "except KeyboardInterrupt:\n    print('ended')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"ended\n", b"")


@pytest.mark.parametrize("size", [1, 7, None])
def test_a_function_sees_whole_lines_in_order(tree, size):
    text = b"".join(b"line %d\n" % number for number in range(50))
    tree({"a": text, "empty": "", "b": "end"})
    results = list(dejafind.map_blocks(bytes.splitlines, ["a", "empty", "b"], block_size=size, threads=3))
    assert [(path, line) for path, lines in results for line in lines] == [
        *(("a", line) for line in text.splitlines()),
        ("b", b"end"),
    ]
    packed = dejafind.fold_blocks(
        zlib.compress, lambda done, part: [*done, part], [], io.BytesIO(text), block_size=size
    )
    assert b"".join(map(zlib.decompress, packed)) == text


def test_blocks_can_be_cut_anywhere(tree):
    tree({"a": "x" * 10})
    assert [size for _, size in dejafind.map_blocks(len, "a", terminator=b"", block_size=4)] == [4, 4, 2]
    assert dejafind.fold_blocks(len, operator.add, 0, ["a", "a"]) == 20


def test_an_error_follows_the_results_before_it(tree):
    tree({"a": "1", "b": "x", "d/c": ""})
    for second, error in (("b", ValueError), ("d", IsADirectoryError)):
        results = dejafind.map_blocks(int, ["a", second])
        assert next(results) == ("a", 1)
        with pytest.raises(error):
            next(results)
