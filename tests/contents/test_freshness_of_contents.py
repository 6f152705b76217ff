"""Each hazard of docs/internals/guards.md that concerns contents, on each file system that can be mounted."""

import os
import subprocess
import time

import pytest
from content_searches import FILLER, grep_checked, shared_mapping
from trees import (
    drop_root_powers,
    in_child,
    make,
    mount,
    mount_coarse_ext4,
    mount_ext4,
    mount_overlay,
    settle,
    with_own_mounts,
)

import dejafind
from dejafind import _native
from dejafind.contents import building, index_filter, writing
from dejafind.system import file_systems
from dejafind.tree import freshness

OLD, NEW = b"old words here\n", b"fresh needle!!\n"


@pytest.fixture(params=["as it is", "ext4 with 1-second stamps", "overlay"])
def on_each_file_system(request, tmp_path, monkeypatch):
    """Runs a scenario on a new tree that holds the file `it`."""

    def run(scenario):
        def fill():
            scenario(make(tmp_path / "tree", FILLER | {"it": OLD}))

        def mounted():
            if request.param == "overlay":
                mount_overlay(tmp_path / "tree", make(tmp_path / "lower", {"from below": OLD}))
            else:
                monkeypatch.setattr(freshness, "SETTLING_NANOSECONDS", 1_050_000_000)
                mount_coarse_ext4(tmp_path / "tree")
            fill()

        fill() if request.param == "as it is" else with_own_mounts(mounted)

    return run


def finds_the_needle(tree):
    found = grep_checked(tree, "needle", "-l")
    assert found.ruled_out >= len(FILLER), "the index took no part"
    return found.output == b"it\n"


def test_a_rewrite_that_keeps_size_and_mtime_is_seen(on_each_file_system):
    def scenario(tree):
        assert dejafind.index(tree).left_out == 0
        assert grep_checked(tree, "needle").read == 0
        before = os.stat(tree / "it")
        (tree / "it").write_bytes(NEW)
        os.utime(tree / "it", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert finds_the_needle(tree)

    on_each_file_system(scenario)


def test_a_write_in_the_tick_of_the_last_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(freshness, "SETTLING_NANOSECONDS", 320_000_000)
    _native.coarsen_stamps(300_000_000)
    try:
        time.sleep(0.31 - time.time_ns() % 300_000_000 / 1e9)
        tree = make(tmp_path, FILLER | {"it": OLD})
        dejafind.index(tree)
        (tree / "it").write_bytes(NEW)
        assert finds_the_needle(tree)
    finally:
        _native.coarsen_stamps(1)


def test_a_second_store_through_a_mapping_is_seen(on_each_file_system):
    def scenario(tree):
        page = shared_mapping(tree / "it", len(OLD))
        page[:] = OLD  # stamps the file, and leaves the page dirty
        dejafind.index(tree)
        page[:] = NEW
        assert finds_the_needle(tree)

    on_each_file_system(scenario)


def test_a_store_through_a_mapping_just_after_the_read_is_seen(on_each_file_system, monkeypatch):
    def scenario(tree):
        page, build = shared_mapping(tree / "it", len(OLD)), building.build
        page[:] = OLD

        def then_store(*arguments):
            segment = build(*arguments)
            page[:] = NEW
            return segment

        monkeypatch.setattr(building, "build", then_store)
        dejafind.index(tree)
        assert finds_the_needle(tree)

    on_each_file_system(scenario)


def test_a_file_open_for_writing_is_left_to_be_searched_live(on_each_file_system):
    def scenario(tree):
        with open(tree / "it", "r+b"):  # as it is all through a long write
            assert dejafind.index(tree).left_out == 1
            assert grep_checked(tree, "needle").read == 1
        assert dejafind.index(tree).added == 1

    on_each_file_system(scenario)


def test_a_file_that_changes_between_its_stamp_and_its_read_is_not_indexed(tmp_path, monkeypatch):
    tree = make(tmp_path, {"a/it": NEW, "b/it": OLD} | FILLER)
    build = building.build

    def swap():
        for old, new in ("ac", "ba", "cb"):
            os.rename(tree / old, tree / new)

    def swapped_meanwhile(*arguments):
        swap()
        try:
            return build(*arguments)
        finally:
            swap()

    monkeypatch.setattr(building, "build", swapped_meanwhile)
    assert dejafind.index(tree).left_out == 2
    assert grep_checked(tree, "needle", "-l").output == b"a/it\n"


def test_a_query_is_not_remembered_of_a_directory_that_was_swapped_away_and_back(tmp_path, monkeypatch):
    tree = make(tmp_path, {"a/it": "1 2 3\n", "b/it": "x y z\n"} | FILLER)
    dejafind.index(tree)
    plan = index_filter.IndexFilter.plan

    def swap():
        for old, new in ("ac", "ba", "cb"):
            os.rename(tree / old, tree / new)

    with monkeypatch.context() as patch:
        patch.setattr(index_filter.IndexFilter, "plan", lambda *arguments: (swap(), plan(*arguments))[1])
        for _ in dejafind.grep(r"\d\s\d\s\d", tree):
            swap()
    assert grep_checked(tree, r"\d\s\d\s\d", "-l").output == b"a/it\n"


def test_what_was_indexed_survives_a_power_cut_or_is_unknown(tmp_path):
    def scenario():
        mount_ext4(disk := tmp_path / "disk", "-I 256")
        make(disk, FILLER | {"it": NEW})
        os.sync()
        with open(disk / "it", "r+b") as file:
            file.write(OLD)
        assert dejafind.index(disk).left_out == 0
        # A copy of the image holds what a power cut would leave: only what has reached the disk.
        subprocess.run(["cp", f"{disk}.img", f"{disk}.cut"], check=True)
        mount("-o", "loop", f"{disk}.cut", make(tmp_path / "after", {}))
        assert (tmp_path / "after/it").read_bytes() == OLD

    with_own_mounts(scenario)


def test_the_source_is_synced_between_the_read_and_the_commit(tmp_path, monkeypatch):
    """A long write can end after the first sync, under a stamp that is already old."""
    steps = []

    def record(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *given, **named: steps.append(name) or original(*given, **named)
        )

    for module, name in ((_native, "sync_file_system"), (building, "build"), (writing, "add")):
        record(module, name)
    dejafind.index(make(tmp_path, FILLER))
    assert steps == ["sync_file_system", "build", "sync_file_system", "add"]


def test_overlays_that_cannot_vouch_for_contents_are_left_out(tmp_path):
    def scenario():
        mount_coarse_ext4(image := tmp_path / "image")
        mount_overlay(merged := tmp_path / "merged", make(image, {"whole seconds": OLD}))
        time.sleep(1.05)
        assert dejafind.index(make(merged, {"upper": OLD}))[1:3] == (1, 1)
        mount_overlay(tmp_path / "volatile", image, options=",volatile")
        with pytest.raises(dejafind.DejaError, match="volatile"):
            dejafind.index(tmp_path / "volatile")

    with_own_mounts(scenario)


def test_a_setting_admits_another_file_system(tmp_path, private_home, monkeypatch):
    tree = make(tmp_path, FILLER)
    monkeypatch.setattr(file_systems, "kind_of", lambda _: "zfs")
    with pytest.raises(dejafind.DejaError, match="zfs is not trusted"):
        dejafind.index(tree)
    make(private_home, {".config/dejafind/config.toml": 'trust_file_systems = ["zfs"]'})
    assert dejafind.index(tree).added == len(FILLER)


def test_contents_on_tmpfs_are_never_remembered(tmp_path):
    def scenario():
        tree = make(tmp_path / "tree", FILLER | {"memory/": ""})
        mount("-t", "tmpfs", "none", tree / "memory")
        page = shared_mapping(make(tree, {"memory/it": OLD}) / "memory/it", len(OLD))
        assert page == OLD  # after a read, a store does not stamp
        assert dejafind.index(tree).left_out == 1
        page[:] = NEW
        assert grep_checked(tree, "needle", "-l").output == b"memory/it\n"
        with pytest.raises(dejafind.DejaError, match="tmpfs"):
            dejafind.index(tree / "memory")
        mount_overlay(tree / "memory/merged", tree / "filler")
        with pytest.raises(dejafind.DejaError, match="upper layer is tmpfs"):
            dejafind.index(tree / "memory/merged")

    with_own_mounts(scenario)


def test_a_file_mounted_over_another_is_seen(tmp_path):
    def scenario():
        tree = make(tmp_path / "tree", FILLER | {"it": OLD})
        dejafind.index(tree)
        mount("--bind", make(tmp_path, {"other": NEW}) / "other", tree / "it")
        assert finds_the_needle(tree)

    with_own_mounts(scenario)


def test_proc_is_refused():
    with pytest.raises(dejafind.DejaError, match="proc is not trusted"):
        dejafind.index("/proc/sys/fs")


def test_a_file_that_may_not_be_read_is_an_error_every_time(tmp_path):
    tree = make(tmp_path, FILLER | {"it": OLD})
    (tree / "it").chmod(0)
    settle()
    dejafind.index(tree)  # root can read it

    def without_powers():
        drop_root_powers()
        for _ in range(2):
            assert len(grep_checked(tree, "needle").errors) == 1
            assert dejafind.index(tree).left_out == 1

    in_child(without_powers)
