"""One stamp that means different things: on another image, and in another user namespace."""

import os
import shutil

import pytest
from content_searches import FILLER, grep_checked
from extras import lacking
from programs import DEJA, run
from searches import cache_directory, checked, store_of
from trees import NOBODY, make, mount, mount_ext4, settle, with_own_mounts

import dejafind
from dejafind.contents import indexing, writing
from dejafind.model.open_indexes import OpenIndexes
from dejafind.system import file_systems
from dejafind.system.credentials import credentials
from dejafind.tree import freshness


def clamp_times(image):
    """Give every inode the same whole-second times, as a reproducible build does."""
    fields = [("ctime", "@1700000000"), ("mtime", "@1700000000"), ("ctime_extra", 0), ("mtime_extra", 0)]
    inodes = [2, *range(11, 20)]
    script = "".join(f"sif <{inode}> {name} {value}\n" for inode in inodes for name, value in fields)
    debugfs = shutil.which("debugfs", path=f"{os.defpath}:/sbin") or lacking("debugfs")
    assert run([debugfs, "-wf-", image], input=script.encode()).returncode == 0


@pytest.mark.parametrize(
    ("older_pool", "settings"), [(False, ""), (True, ""), (True, "trust_file_systems = ['zfs']")]
)
def test_a_second_image_with_clamped_times_gives_its_own_answers(
    tmp_path, private_home, older_pool, settings
):
    make(private_home, {".config/dejafind/config.toml": settings})

    def scenario():
        images = []
        for name, text in (("first", "1 2\n"), ("other", "2 1\n")):
            mount_ext4(disk := tmp_path / name, "-I 256")
            make(disk, {name: text})
            run(["umount", disk], check=True)
            clamp_times(f"{disk}.img")
            images.append((tmp_path / f"{name}.img").read_bytes())
        device = run(["losetup", "-f", "--show", tmp_path / "first.img"], check=True).stdout.strip()
        try:
            mount(device, disk)
            with pytest.MonkeyPatch.context() as patch:
                if older_pool:  # whose trust keys name no mounting
                    trust_key = freshness.trust_key
                    patch.setattr(freshness, "trust_key", lambda *given: trust_key(*given[:4]))
                    patch.setattr(indexing, "mark_of", lambda _: 0)
                assert dejafind.index(disk).added == 1
            assert checked(disk).reused == grep_checked(disk, "zebra").ruled_out == (not older_pool)
            assert grep_checked(disk, r"[2-9]\s[01]").output == b""
            kept = OpenIndexes()
            kept.content_index(store := kept.open_store(cache_directory(), bytes(disk)))
            run(["umount", disk], check=True)
            with open(device, "r+b") as file:
                file.write(images[1])
            mount(device, disk)
        finally:
            run(["losetup", "-d", device])  # takes effect at the unmount
        assert checked(disk).paths == ["other"]
        assert grep_checked(disk, "2 1", "-l").output == b"other\n"
        assert kept.content_index(store).files == older_pool  # as the server would find
        assert dejafind.index(disk).added == 1
        store = store_of(disk)
        assert len(writing.listed(store.pool, store.manifest)) == 1
        assert grep_checked(disk, r"[2-9]\s[01]", "-l").output == b"other\n"

    with_own_mounts(scenario)


def test_a_file_system_that_the_settings_trust_may_have_whole_seconds(tmp_path, private_home, monkeypatch):
    monkeypatch.setattr(file_systems, "kind_of", lambda _: "fuse")
    make(private_home, {".config/dejafind/config.toml": 'trust_file_systems = ["fuse"]'})

    def scenario():
        mount_ext4(disk := tmp_path / "disk", "-I 128")
        make(disk, FILLER)
        settle()
        assert dejafind.index(disk).added == len(FILLER)
        assert (checked(disk).reused, grep_checked(disk, "needle").read) == (2, 0)

    with_own_mounts(scenario)


@pytest.mark.parametrize("hides_proc", [False, True])
@pytest.mark.parametrize(("command", "locked"), [("grep", "it"), ("find", "private")])
def test_capabilities_in_a_user_namespace_get_nothing_that_root_stored(tmp_path, command, locked, hides_proc):
    if os.geteuid() or run(["unshare", "-r", "true"]).returncode:
        lacking("root, and user namespaces")
    tree = make(tmp_path, FILLER | {"it": "secret\n", "private/needle": ""})
    os.chown(tree / locked, NOBODY, NOBODY)
    (tree / locked).chmod(0o700)
    settle()
    dejafind.index(tree)
    # A new namespace gives every capability, so drop those that root lacks here.
    held = dejafind._native.capabilities()
    dropped = ",".join(f"-cap_{bit}" for bit in range(41) if not held >> bit & 1) or "+all"
    hide = "mount -t tmpfs none /proc; " if hides_proc else ""
    inside = ["unshare", "-rm", "setpriv", "--bounding-set", dropped, "sh", "-c", hide + '"$@"', "sh", *DEJA]
    pooled, live = (
        run([*inside, command, "--show-errors" if command == "find" else "-l", *flags, "needle", tree])
        for flags in ([], ["--no-cache"])
    )
    assert b"Permission denied" in live.stderr
    assert (pooled.returncode, pooled.stdout, pooled.stderr) == (live.returncode, live.stdout, live.stderr)


def test_outside_a_user_namespace_the_credentials_are_those_of_released_pools():
    if open("/proc/self/uid_map").read().split() != ["0", "0", "4294967295"]:  # noqa: SIM115
        lacking("the first user namespace")
    own = os.geteuid(), os.getegid(), os.getgroups(), dejafind._native.capabilities()
    assert credentials() == repr(own).encode()
