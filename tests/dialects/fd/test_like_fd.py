"""Generated trees and command lines give what fd and ripgrep give, with the pool off, new and warm."""

import random
import shlex

import pytest
from find_cases import fd_arguments, make_world, outcome, rg_files_arguments, surroundings
from programs import deja, peer, run
from trees import settle

WORLDS = range(8)


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    roots = {seed: tmp_path_factory.mktemp("world") for seed in WORLDS}
    made = {seed: (root, make_world(root, seed)) for seed, root in roots.items()}
    settle()
    return made


def compare(world, seed, generate, ours, theirs):
    root, directories = world
    chance = random.Random(seed)
    for _ in range(8):
        arguments = generate(chance, root, directories)
        told, setting = f"in {root}/top: {shlex.join(arguments)}", surroundings(root, ours)
        off, new, warm = (deja(ours, *flags, *arguments, **setting) for flags in (["--no-cache"], [], []))
        assert outcome(arguments, off) == outcome(arguments, run([theirs, *arguments], **setting)), told
        for pooled in (new, warm):
            assert (pooled.returncode, pooled.stdout, pooled.stderr) == (
                off.returncode,
                off.stdout,
                off.stderr,
            ), told


@pytest.mark.parametrize("seed", WORLDS)
def test_find_prints_what_fd_prints(worlds, seed):
    compare(worlds[seed], seed, fd_arguments, "find", peer("fd"))


@pytest.mark.parametrize("seed", WORLDS)
def test_grep_walks_the_files_that_ripgrep_walks(worlds, seed):
    compare(worlds[seed], seed, rg_files_arguments, "grep", peer("rg"))
