"""Expressions that change the tree: the same changes as GNU find's, and none outside the tree."""

import os
import random
import sys
from functools import partial

import pytest
from gnu_find_cases import (
    WIDENING,
    assert_same,
    by_deja,
    by_gnu,
    fixed_tree,
    lose_root_powers,
    random_tests,
    random_tree,
)
from trees import in_child, make, settle


def assert_same_effect(command, build, place):
    """Each program works on its own copy of the tree, in a directory that holds nothing else."""
    results, left = [], []
    for run in (by_deja, by_gnu):
        home = place / str(len(os.listdir(place)))
        home.mkdir()
        results.append(run(command, build(home / "tree")))
        left.append(by_gnu("-printf '%p %y %m\n'", home))
    assert_same(*results, command)
    assert_same(*left, command)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "command",
    [
        "-delete",
        "./ a/ -delete",
        "a/ links/dir big/ -delete -print",
        "-type d -delete -o -print",
        "-empty -delete -print",
        "a -type f -delete -o -mmin -5 -printf '%p %s\n'",
        "a/b/c.txt -size 1 -delete -printf '%s\n'",
        "a/b/c.txt -delete -size 1 -o -print",
        "-H links/dir -delete",
        "-L links/dir links/file links/dangling -delete",
        "-depth -name b -prune -o -name '*.txt' -delete",
        "big big -delete",
        "big -ignore_readdir_race -delete -delete -print",
        "-name a -exec rm -r {} ; -o -print",
        "-name a -prune -exec rm -r {} + -o -print",
        "-name empty -type d -exec touch {}/new ; -o -print",
        "-depth -name '*b*' -execdir mv {} {}.old ;",
        "-name b -exec rm -r {} ; -exec ln -s ../odd {} ; -o -print",
        "-fprint list -name list -print",
    ],
)
def test_fixed_cases(command, tmp_path):
    assert_same_effect(command, fixed_tree, tmp_path)


def tree_of_seed(seed, root, **options):
    return random_tree(root, random.Random(seed), **options)


@pytest.mark.parametrize("seed", range(2 * WIDENING))
def test_generated_deletions(seed, tmp_path):
    def compare():
        lose_root_powers()
        generator = random.Random(seed)
        for number in range(8):
            action = generator.choice([["-delete"], ["-execdir", "rm", "-df", "--", "{}", ";"]])
            command = [".", "-depth", "(", *random_tests(generator), ")", *action, "-print"]

            build = partial(tree_of_seed, f"{seed} {number}", has_locked=action == ["-delete"])
            assert_same_effect(command, build, tmp_path)

    in_child(compare)


def test_a_directory_is_read_after_its_own_actions(tmp_path):
    make(tmp_path, {"a/b/c": ""})
    for path in ("a/b", "a"):
        os.chmod(tmp_path / path, 0)

    def unlock():
        lose_root_powers()
        assert by_deja("a -exec chmod 700 {} ; -print", tmp_path) == (0, b"a\na/b\na/b/c\n", b"")

    in_child(unlock)


@pytest.mark.parametrize("swapped", ["a", "a/b", "a/b/c/d"])
def test_a_directory_swapped_for_a_link_leads_nowhere(swapped, tmp_path):
    """The swap comes while the walk is at a/b/c/0, when `a` has been closed and `d` is not yet open."""
    names = ["b/c/0", "b/c/d/z", "b/c/z", "b/z", "z", "c/z", "c/d/z"]
    make(tmp_path, {f"{top}/{name}": "" for top in ("tree/a", "outside") for name in names})
    before = by_deja("outside", tmp_path)
    swap = f"mv tree/{swapped} moved && ln -s {tmp_path}/outside tree/{swapped}"
    by_deja(["tree", "-name", "0", "-exec", "sh", "-c", swap, ";", ",", "-delete"], tmp_path)
    assert (tmp_path / "moved").is_dir()
    assert by_deja("outside", tmp_path) == before


def test_a_directory_that_cannot_be_found_again_ends_the_walk(tmp_path):
    make(tmp_path, {"a/b/c/0": "", "a/z": "", "other/z": ""})
    swap = "mv a/b b; mv a gone; mv other a"
    status, _, messages = by_deja(
        ["a", "-name", "0", "-exec", "sh", "-c", swap, ";", ",", "-delete"], tmp_path
    )
    assert (status, messages) == (1, "find: ‘a’: it moved during the walk\n".encode())
    assert (tmp_path / "a/z").exists()


def test_files_that_vanish(tmp_path):
    for flag, status in (("-noignore_readdir_race", 1), ("-ignore_readdir_race", 0)):
        make(tmp_path, {"t/a": "", "t/b": "", "t/c/": ""})
        result = by_deja(f"t {flag} -type f -size 0 -exec rm -r t/b t/c ; -print", tmp_path)
        assert (*result[:2], result[2].count(b"No such file")) == (status, b"t/a\n", 2 * status)


def test_effects_are_never_decided_by_the_pool(tmp_path, quick_settling):
    make(tmp_path, {"a/b": ""})
    settle()
    by_deja("", tmp_path)
    assert b"directories: 2 reused" in by_deja("--explain", tmp_path)[2]
    for action in ("-delete", "-exec true ;"):
        assert b"needs a live walk" in by_deja(f"--explain -false {action}", tmp_path)[2]


def test_names_are_grouped_as_gnu_find_groups_them(tmp_path):
    make(tmp_path, {f"{number:0200}": "" for number in range(1500)})
    for action in ("-exec", "-execdir"):
        command = f"-type f {action} sh -c 'echo $#' - {{}} +"
        assert by_deja(command, tmp_path) == by_gnu(command, tmp_path)


def test_how_a_program_starts(tmp_path):
    make(tmp_path, {"script": "echo plain $1"}).joinpath("script").chmod(0o755)
    assert by_deja("script -exec ./script {} ;", tmp_path) == (0, b"plain script\n", b"")
    ignored = by_deja("script -exec grep SigIgn /proc/self/status ;", tmp_path)
    assert ignored == by_gnu("script -exec grep SigIgn /proc/self/status ;", tmp_path)
    shown = by_deja(["-D", "exec", "script", "-exec", sys.executable, "-c", "exit(3)", ";"], tmp_path)[2]
    assert b"launching process (argc=3)" in shown and b"exit status: 3" in shown
