"""Generated expressions, each in a process of its own. `.ci/run server` sends these through a server."""

import random

import programs
import pytest
from gnu_find_cases import WIDENING, assert_same, by_gnu, random_command, random_tree


@pytest.mark.parametrize("seed", range(3 * WIDENING))
def test_as_a_process(seed, tmp_path):
    generator = random.Random(seed + 100)
    tree = random_tree(tmp_path / "tree", generator)
    for _ in range(10):
        command = random_command(generator)
        ours = programs.deja("gnu-find", *command, cwd=tree)
        result = ours.returncode, ours.stdout, ours.stderr
        assert_same(result, by_gnu(command, tree), command)
