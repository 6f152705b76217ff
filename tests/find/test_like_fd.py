"""Generated trees and command lines, held to the real fd and ripgrep with the pool off, new and warm.

CASES sets how many command lines each tree gets, and WORLDS how many trees there are.
"""

import os
import random
import shlex

import pytest
from find_cases import fd_arguments, make_world, rg_files_arguments
from programs import deja, peer, run
from trees import settle

WORLDS = range(int(os.environ.get("FIRST_WORLD", 0)), int(os.environ.get("WORLDS", 12)))
CASES = int(os.environ.get("CASES", 8))
COLORS = "di=01;34:ln=36:or=41;1:ex=38;5;10:*.c=33:*.TXT=4;35:*.gz=31:*.tar.gz=91:*file=48;2;1;2;3:pi=0"


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    roots = {seed: tmp_path_factory.mktemp("world") for seed in WORLDS}
    made = {seed: (root, make_world(root, seed)) for seed, root in roots.items()}
    settle()
    return made


def outcome(result):
    """fd prints in no fixed order."""
    return result.returncode, sorted(result.stdout.replace(b"\0", b"\0\n").split(b"\n"))


def compare(world, seed, generate, ours, theirs):
    root, directories = world
    chance = random.Random(seed)
    setting = {"cwd": root / "top", "env": {"HOME": str(root / "home"), "LS_COLORS": COLORS}}
    setting["env"]["DEJA_CACHE_DIR"] = str(root / f"pools-{ours}")
    for number in range(CASES):
        arguments = generate(chance, root, directories)
        told = f"in {root}/top: {shlex.join(arguments)}"
        pooled = deja(ours, *arguments, **setting)
        assert outcome(pooled) == outcome(run([theirs, *arguments], **setting)), told
        if number < 8:
            for again in (deja(ours, *flags, *arguments, **setting) for flags in ([], ["--no-cache"])):
                assert (again.stdout, again.stderr) == (pooled.stdout, pooled.stderr), told


@pytest.mark.parametrize("seed", WORLDS)
def test_find_prints_what_fd_prints(worlds, seed):
    compare(worlds[seed], seed, fd_arguments, "find", peer("fd"))


@pytest.mark.parametrize("seed", WORLDS)
def test_grep_walks_the_files_that_ripgrep_walks(worlds, seed):
    compare(worlds[seed], seed, rg_files_arguments, "grep", peer("rg"))
