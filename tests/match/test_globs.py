"""Ignore rules on long paths, which the kernel matches a window at a time."""

import os
import random
import re

import pytest
from commands import in_process
from programs import peer, run

import dejafind
from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import ignore

pytestmark = pytest.mark.kernels

AS_REGEX = {"a": "a", "b": "b", "/": "/", "?": "[^/]", "[!a]": "[^a]", "*": "[^/]*", "/**/": "/(?:.*/)?"}


def glob_like(rng, path):
    """The parts of a glob that nearly matches the path: a few stretches of it are wildcards."""
    parts, at = ["?"], 1
    while at < len(path) - 1:
        part, end = path[at], at + 1
        if part != "/" and path[at + 1] != "/" and rng.random() < 0.01:
            part, end = "*a", (path + "/").index("/", at) - rng.randrange(2)
        elif part == "/" and rng.random() < 0.3:
            part, end = "/**/", path.index("/", rng.randint(at, path.rindex("/"))) + 1
        elif rng.random() < 0.002:
            part = rng.choice(["?", "[!a]"])
        parts += list(part) if part == "*a" else [part]
        at = end
    return parts + ["?"] * (at < len(path))


def test_long_paths_match_as_the_regex_does(tmp_path):
    rng, matched = random.Random(0), 0
    root = tmp_path / "tree"
    directory = "/".join("".join(rng.choices("aaab", k=rng.randint(60, 120))) for _ in range(11))
    (root / directory).mkdir(parents=True)
    paths = [f"{directory}/{'a' * (length - len(directory) - 1)}" for length in range(1020, 1030)]
    paths += [path + "a" * 80 for path in paths]
    for path in paths:
        (root / path).touch()
    for _ in range(60):
        parts = glob_like(rng, rng.choice(paths))
        regex = re.compile("".join(AS_REGEX[part] for part in parts))
        if regex.fullmatch(directory):
            continue
        (root / ".ignore").write_text("".join(parts))
        kept = {os.path.relpath(entry, root) for entry in dejafind.find("", root, types="file", cache=False)}
        assert kept == {path for path in paths if not regex.fullmatch(path)}, parts
        matched += len(kept) < len(paths)
    assert matched > 8


@pytest.mark.parametrize("stem", ["", "/".join(["b" * 170] * 3) + "/"], ids=["short", "long"])
def test_braces_match_as_in_ripgrep(tmp_path, stem):
    rng, matched = random.Random(stem), 0
    parts = "{a,b} {a,b} {a,b} {a,B,} {ab,b{a,/}} {*a,?} {**/,b} ? * [!b] a".split()  # noqa: SIM905
    for _ in range(300):
        path = (
            tmp_path
            / stem
            / rng.choice(["", "ab/", "aab/b/"])
            / "".join(rng.choices("aaabbbB", k=rng.randint(4, 12)))
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for _ in range(25):
        glob = rng.choice(["", "**/"]) + "".join(rng.choices(parts, k=rng.choice([3, 8, 10])))
        theirs = run([peer("rg"), "--files", "--glob", glob], cwd=tmp_path).stdout.decode().split()
        ours = in_process("grep", "--no-cache", "--files", "--glob", glob, cwd=tmp_path)[1].decode().split()
        assert sorted(ours) == sorted(theirs), glob
        matched += bool(theirs)
    assert matched > 8


def test_braces_do_not_multiply_the_rules():
    assert len(ignore.line_rules("{a,b}" * 40 + "?" * 300, False)) == 1


def test_a_glob_with_too_many_steps_is_refused():
    assert ignore.line_rules("?" * _native.MAX_GLOB_STEPS, False)
    with pytest.raises(PatternError, match="from its first wildcard to its last"):
        ignore.line_rules("?" * (_native.MAX_GLOB_STEPS + 1), False)
