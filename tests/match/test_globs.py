"""Ignore rules on long paths, which the kernel matches a window at a time."""

import os
import random
import re

import pytest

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


def test_a_glob_with_too_many_steps_is_refused():
    assert ignore.line_rules("?" * _native.MAX_GLOB_STEPS, False)
    with pytest.raises(PatternError, match="from its first wildcard to its last"):
        ignore.line_rules("?" * (_native.MAX_GLOB_STEPS + 1), False)
