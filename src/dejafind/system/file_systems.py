"""Which file system a file is on and how that is mounted. docs/freshness.md says whose stamps are trusted."""

import os

from dejafind import _native

TRUSTED = ("ext4", "xfs", "btrfs", "overlay")
# Those that the settings may add. On vfat, /proc and the like, stamps are never right.
ADMISSIBLE = (
    "9p",
    "bcachefs",
    "ceph",
    "erofs",
    "f2fs",
    "fuse",
    "gpfs",
    "lustre",
    "nfs",
    "smb",
    "squashfs",
    "zfs",
)

_BY_MAGIC = {
    0xEF53: "ext4",  # ext2 and ext3 too
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0x794C7630: "overlay",
    0x01021994: "tmpfs",
    0x2FC12FC1: "zfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x6969: "nfs",
    0xFE534D42: "smb",
    0x65735546: "fuse",
    0x01021997: "9p",
    0x00C36400: "ceph",
    0x0BD00BD0: "lustre",
    0x47504653: "gpfs",
    0x73717368: "squashfs",
    0xE0F5E1E2: "erofs",
    0x4D44: "vfat",
    0x2011BAB0: "exfat",
    0x9FA0: "proc",
    0x62656572: "sysfs",
}


def kind_of(descriptor: int) -> str:
    """The name of an open file's file system, or its magic number in hex if it has none here."""
    magic, _ = _native.file_system_of(descriptor)
    return _BY_MAGIC.get(magic, f"{magic:#x}")


def mount_options(descriptor: int) -> dict[bytes, bytes]:
    """The options of an open file's file system. The values of one that is repeated are joined."""
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as about:
        mount = about.read().partition(b"mnt_id:")[2].split()[:1]
    with open("/proc/self/mountinfo", "rb") as mounts:
        listed = next((fields[-1] for fields in map(bytes.split, mounts) if fields[:1] == mount), b"")
    options: dict[bytes, bytes] = {}
    for name, _, value in (option.partition(b"=") for option in listed.split(b",")):
        options[name] = options.get(name, b"") + value
    return options


def mounting_of(device: int) -> bytes:
    """A value that changes whenever a block device's file system is mounted afresh; empty if there is none.

    ext4 and XFS then make a directory in /sys, whose inode number is not used again before a reboot. Unlike
    a mount's id, it is the same in every mount namespace.
    """
    try:
        name = os.path.basename(os.readlink(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
        for kind in ("ext4", "xfs"):
            if os.access(path := f"/sys/fs/{kind}/{name}", os.F_OK):
                return _boot_id() + b"%d" % os.stat(path).st_ino
    except (FileNotFoundError, PermissionError):
        pass
    return b""


def overlay_mounting_of(descriptor: int) -> bytes:
    """A value that changes whenever the overlay that holds an open file is mounted afresh."""
    boot = _boot_id()
    _, unique = _native.file_system_of(descriptor)
    if unique:
        return boot + b"%d" % unique
    options = mount_options(descriptor)
    # Each mounting makes this directory anew. From inside a container it cannot be seen.
    work = options.get(b"workdir", b"") + b"/work"
    born = os.stat(work).st_ctime_ns if b"workdir" in options and os.path.isdir(work) else 0
    return boot + repr((options, born)).encode()


def _boot_id() -> bytes:
    with open("/proc/sys/kernel/random/boot_id", "rb", 0) as file:
        return file.readall()
