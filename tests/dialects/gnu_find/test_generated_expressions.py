"""Generated trees and expressions: GNU find's result, and the same bytes from each of our ways to walk."""

import random

import pytest
from gnu_find_cases import (
    WIDENING,
    assert_same,
    by_deja,
    by_gnu,
    lose_root_powers,
    random_command,
    random_tree,
)
from modelled import modelled
from trees import in_child, settle
from watching import needs_events

from dejafind.dialects.gnu_find.command_line import CommandLine


def compare_each_way(tree, generator, pools):
    with modelled() as server:
        by_deja("-size 1", tree, models=server.trees)
        server.catch_up()
        answered = 0
        for number in range(25):
            command = random_command(generator)
            live = by_deja(["--no-cache", *command], tree)
            assert_same(live, by_gnu(command, tree), command)
            for _ in ("new", "warm"):
                assert by_deja([f"--cache-dir={pools / str(number % 4)}", *command], tree) == live, command
            assert by_deja(command, tree, models=server.trees) == live, command
            answered += b" names\n" in by_deja(["--explain", *command], tree, models=server.trees)[2]
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(CommandLine, "is_live", True)
                assert by_deja(command, tree) == live, command
    assert answered


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.kernels), *range(1, 4 * WIDENING)])
def test_each_way_gives_gnus_result(seed, tmp_path, private_home, quick_settling):
    needs_events(tmp_path)
    generator = random.Random(seed)
    tree = random_tree(tmp_path / "tree", generator)
    settle()
    compare_each_way(tree, generator, private_home)


@pytest.mark.parametrize("seed", range(3 * WIDENING))
def test_also_where_directories_may_not_be_read_or_searched(seed, tmp_path, private_home, quick_settling):
    needs_events(tmp_path)
    generator = random.Random(-seed)
    tree = random_tree(tmp_path / "tree", generator, has_locked=True)
    settle()

    def as_a_user():
        lose_root_powers()
        compare_each_way(tree, generator, private_home)

    in_child(as_a_user)
