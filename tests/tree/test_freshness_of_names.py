"""Each hazard of docs/internals/guards.md that concerns names."""

import os
import subprocess
import time

import pytest
from extras import need_root
from searches import Found, checked
from trees import (
    drop_root_powers,
    encrypt,
    in_child,
    make,
    mount,
    mount_coarse_ext4,
    mount_ext4,
    mount_overlay,
    settle,
    with_own_mounts,
)

from dejafind import _native
from dejafind.tree import walk

pytestmark = pytest.mark.kernels


@pytest.fixture
def tree(tmp_path, quick_settling):
    root = make(tmp_path / "outer" / "tree", {"a/b/one": "", "a/two": "", "c/three": ""})
    settle()
    Found(root)
    assert checked(root).reused == 4
    return root


def start_of_a_second():
    time.sleep(1.02 - time.time() % 1)


def test_a_change_in_the_same_tick_is_seen(tmp_path):
    _native.coarsen_stamps(10**9)
    try:
        start_of_a_second()
        root = make(tmp_path, {"first": ""})
        assert Found(root).counts == {walk.READ_RECENT: 1}
        make(root, {"second": ""})
        settle()  # an entry must not age into trust
        assert checked(root).paths == ["first", "second"]
    finally:
        _native.coarsen_stamps(1)


def test_a_change_in_the_same_second_is_seen_on_a_real_coarse_file_system(tmp_path):
    def scenario():
        mount_coarse_ext4(root := tmp_path / "coarse")
        start_of_a_second()
        Found(make(root, {"first": ""}))
        assert checked(make(root, {"second": ""})).paths == ["first", "second"]
        settle()
        Found(root)
        assert checked(root).reused == 1

    with_own_mounts(scenario)


def test_a_restored_mtime_hides_nothing(tree):
    before = os.stat(tree / "a")
    os.rename(tree / "a/two", tree / "a/owt")
    os.utime(tree / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "a/owt" in checked(tree).paths


def test_a_deep_change_is_seen_though_no_stamp_above_it_moves(tree):
    (tree / "a/b/one").unlink()
    found = checked(tree)
    assert "a/b/one" not in found.paths
    assert found.reused == 3


def test_swapped_directories_with_equal_times_are_told_apart(tmp_path, quick_settling):
    _native.coarsen_stamps(10**18)
    try:
        root = make(tmp_path, {"x/sub/one": "", "y/sub/two": ""})
        Found(root)
        for old, new in ("xz", "yx", "zy"):
            os.rename(root / old, root / new)
        assert checked(root).paths == ["x", "x/sub", "x/sub/two", "y", "y/sub", "y/sub/one"]
    finally:
        _native.coarsen_stamps(1)


def test_sizes_and_modes_are_never_taken_from_the_pool(tree):
    assert checked(tree, sizes=[(1, 99)]).paths == checked(tree, types=["x"]).paths == []
    (tree / "a/two").write_text("grown")
    (tree / "c/three").chmod(0o755)
    assert checked(tree, sizes=[(1, 99)]).paths == ["a/two"]
    found = checked(tree, types=["x"])
    assert (found.paths, found.reused) == (["c/three"], 4)


def test_files_are_statted_only_when_a_filter_needs_it(tree):
    assert Found(tree, types=["f"]).statted == 0
    assert Found(tree, patterns=["two"], sizes=[(0, 9)]).statted == 1


def test_a_retargeted_link_is_followed_anew(tree):
    make(tree.parent, {"hop": "->tree/a/b"})
    make(tree, {"c/link": "->../../hop"})
    settle()
    assert "c/link/one" in checked(tree, follow=True).paths
    (tree.parent / "hop").unlink()
    make(tree.parent, {"hop": "->elsewhere", "elsewhere/four": ""})
    assert "c/link/four" in checked(tree, follow=True).paths


@pytest.mark.parametrize(
    "place",
    [
        "{tree}/a/.gitignore",
        "{tree}/.ignore",
        "{tree}/../.fdignore",
        "{tree}/../.git/info/exclude",
        "{home}/.config/git/ignore",
        "{home}/.config/fd/ignore",
    ],
)
def test_an_edited_ignore_file_applies_at_once(tree, private_home, place):
    path = place.format(tree=tree, home=private_home)
    make(tree.parent, {".git/": "", path: "one\n"})
    settle()
    assert "a/b/one" not in checked(tree).paths
    before = os.stat(path)
    make(tree, {path: "two\n"})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    found = checked(tree)
    assert ("a/b/one" in found.paths, "a/two" in found.paths, found.reused) == (True, False, 4)


def test_an_error_is_not_remembered(tree):
    def scenario():
        drop_root_powers()
        (tree / "c").chmod(0)
        settle()
        assert [len(checked(tree).errors) for _ in range(2)] == [1, 1]
        (tree / "c").chmod(0o755)
        assert "c/three" in checked(tree).paths

    in_child(scenario)


def test_a_process_that_may_not_read_gets_no_names_from_the_pool(tree):
    need_root()
    (tree / "c").chmod(0)
    settle()
    assert "c/three" in checked(tree).paths

    def without_capabilities():
        drop_root_powers()
        assert "c/three" not in checked(tree).paths

    in_child(without_capabilities)


def test_a_mount_over_a_child_is_seen(tree):
    def scenario():
        mount("-t", "tmpfs", "none", tree / "c")
        make(tree, {"c/mounted": ""})
        settle()
        assert checked(tree, types=["f"]).paths == ["a/b/one", "a/two", "c/mounted"]
        assert checked(tree).reused == 4  # tmpfs is trusted for names
        assert checked(tree, one_file_system=True).paths[-1] == "c"
        subprocess.run(["umount", tree / "c"], check=True)
        assert "c/three" in checked(tree).paths

    with_own_mounts(scenario)


def test_an_overlay_remounted_on_another_lower_layer_is_read_again(tmp_path, quick_settling):
    def scenario():
        top, first = make(tmp_path / "top", {"d/top": ""}), make(tmp_path / "first", {"d/first": ""})
        second = make(tmp_path / "second", {"d/second": ""})
        mount_overlay(merged := tmp_path / "merged", top, first)
        settle()
        Found(merged)
        assert checked(merged).reused == 2
        subprocess.run(["umount", merged], check=True)
        mount_overlay(merged, top, second)
        assert checked(merged).paths == ["d", "d/second", "d/top"]

    with_own_mounts(scenario)


def test_an_encrypted_directory_is_read_live_since_its_key_moves_no_stamp(tmp_path, quick_settling):
    def scenario():
        mount_ext4(disk := tmp_path / "disk", "-b 4096 -O encrypt")
        lock = encrypt(make(disk, {"vault/": ""}) / "vault")
        make(disk, {"vault/diary": ""})
        settle()
        assert "vault/diary" in checked(disk).paths
        lock()
        assert "vault/diary" not in checked(disk).paths

    with_own_mounts(scenario)


def test_proc_is_never_remembered(quick_settling):
    found = Found("/proc/sys/fs")
    settle()
    assert found.paths
    assert set(Found("/proc/sys/fs").counts) == {walk.READ_UNTRUSTED}
