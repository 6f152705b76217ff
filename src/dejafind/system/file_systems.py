"""The kinds of file system: their names, and whose stamps are trusted or may be. See docs/freshness.md."""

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

BY_MAGIC = {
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
