"""When a stamp may stand in for a look at the thing itself. docs/freshness.md gives the reasons."""

import os
import time

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# A change in the same clock tick as the last leaves the stamp as it was, and a tick can be a second.
SETTLING_NANOSECONDS = 2_000_000_000

_TRUSTED = ("ext4", "xfs", "btrfs", "overlay")
# A store through a mapping of a tmpfs file may never stamp it.
_TRUSTED_FOR_NAMES = (*_TRUSTED, "tmpfs")

FILE_SYSTEMS = {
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


def settled_before() -> int:
    """Whatever a scan that starts now remembers must have an older ctime than this."""
    return time.time_ns() - SETTLING_NANOSECONDS


def file_system(descriptor: int) -> str:
    magic, _ = _native.file_system_of(descriptor)
    return FILE_SYSTEMS.get(magic, f"{magic:#x}")


def trusts_names(kind: str, admitted: "Collection[str]") -> bool:
    return kind in _TRUSTED_FOR_NAMES or kind in admitted


def trusts_contents(kind: str, admitted: "Collection[str]") -> bool:
    return kind in _TRUSTED or kind in admitted


def credentials() -> bytes:
    """What decides whether this process may read. A stamp looks the same to one that may not."""
    return repr((os.geteuid(), os.getegid(), os.getgroups(), _native.capabilities())).encode()


def warrant(root: int, path: bytes, device: int, admitted: "Collection[str]") -> int:
    """A number for the conditions under which the stamps of a device's directories hold; 0 if they never do.

    A listing is reused only under the warrant it was stored with.
    """
    try:
        descriptor = _native.open_below(root, path, os.O_PATH)
        try:
            kind = file_system(descriptor)
            if os.fstat(descriptor).st_dev != device or not trusts_names(kind, admitted):
                return 0
            mount = _this_mounting(descriptor, device) if kind == "overlay" else b""
        finally:
            os.close(descriptor)
    except OSError:
        return 0
    return _native.checksum(credentials() + mount) | 1


def _this_mounting(descriptor: int, device: int) -> bytes:
    """A merged directory shows the stamp of its top layer alone, whatever is mounted under it next time."""
    with open("/proc/sys/kernel/random/boot_id", "rb", 0) as file:
        boot = file.readall()
    _, unique = _native.file_system_of(descriptor)
    if unique:
        return boot + b"%d" % unique
    options = mount_options(device)
    # Each mounting makes this directory anew. From inside a container it cannot be seen.
    work = options.get(b"workdir", b"") + b"/work"
    born = os.stat(work).st_ctime_ns if b"workdir" in options and os.path.isdir(work) else 0
    return boot + repr((options, born)).encode()


def mount_options(device: int) -> dict[bytes, bytes]:
    number = b"%d:%d" % (os.major(device), os.minor(device))
    options: dict[bytes, bytes] = {}
    with open("/proc/self/mountinfo", "rb") as mounts:
        for fields in map(bytes.split, mounts):
            if fields[2] == number:
                for name, _, value in (option.partition(b"=") for option in fields[-1].split(b",")):
                    options[name] = options.get(name, b"") + value
                break
    return options
