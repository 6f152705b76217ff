"""deja cache prune."""

import fcntl
import os
import shutil
import time

import pytest
from commands import in_process
from searches import cache_directory, store_of
from trees import make, mount, with_own_mounts


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """Each test takes some of these trees for itself."""
    names = ["stays", "removed", "deep/er/tree", "linked", "busy", "disk/tree", "loop/tree"]
    top = make(tmp_path_factory.mktemp("top"), {f"{name}/file": "text\n" for name in names})
    time.sleep(2.1)
    return top


def indexed(*trees):
    for tree in trees:
        assert in_process("index", tree)[0] == 0
    return [store_of(tree).path for tree in trees]


def pruned(*paths):
    status, output, messages = in_process("cache", "prune", *paths)
    assert (status, messages) == (0, b"")
    return sorted(output.decode().splitlines()[:-1])


def test_only_the_pools_of_trees_that_are_gone_are_removed(top):
    stays, *_ = indexed(top / "stays", top / "removed", top / "deep/er/tree", top / "linked")
    for name in ("removed", "deep", "linked"):
        shutil.rmtree(top / name)
    (top / "linked").symlink_to("stays")
    assert pruned(top / "deep") == [f"{top}/deep/er/tree: gone"]
    assert pruned() == [f"{top}/linked: gone", f"{top}/removed: gone"]
    assert {name[:21] for name in os.listdir(cache_directory().directory)} == {os.path.basename(stays)}


def test_a_pool_that_is_being_written_is_kept(top):
    (path,) = indexed(top / "busy")
    shutil.rmtree(top / "busy")
    for locked in (path, path + b".lock"):
        with open(locked) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            assert pruned() == [f"{top}/busy: kept, since its pool is being written"]
    assert pruned() == [f"{top}/busy: gone"]


def test_a_tree_that_may_still_exist_keeps_its_pool(top):
    pools = indexed(top / "disk/tree", top / "loop/tree")
    shutil.rmtree(top / "loop")
    (top / "loop").symlink_to("loop")

    def on_another_device():
        mount("-t", "tmpfs", "none", top / "disk")
        assert pruned() == [
            f"{top}/disk/tree: kept, since its file system may be unmounted",
            f"{top}/loop/tree: kept, since it cannot be read: Too many levels of symbolic links",
        ]

    with_own_mounts(on_another_device)
    assert all(map(os.path.exists, pools))
