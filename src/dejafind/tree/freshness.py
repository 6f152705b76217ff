"""When a stamp may stand in for a look at the thing itself. docs/freshness.md gives the reasons."""

import os
import time

from dejafind import _native
from dejafind.errors import is_shortage
from dejafind.system.file_systems import BY_MAGIC, TRUSTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# A change in the same clock tick as the last leaves the stamp as it was, and a tick can be a second.
SETTLING_NANOSECONDS = 2_000_000_000

AT_CWD = -100  # in place of a directory's descriptor


def settled_before() -> int:
    """Whatever a scan that starts now remembers must have an older ctime than this."""
    return time.time_ns() - SETTLING_NANOSECONDS


def file_system(descriptor: int) -> str:
    magic, _ = _native.file_system_of(descriptor)
    return BY_MAGIC.get(magic, f"{magic:#x}")


def trusts_names(kind: str, extra_trusted: "Collection[str]") -> bool:
    return kind == "tmpfs" or trusts_contents(kind, extra_trusted)


def trusts_contents(kind: str, extra_trusted: "Collection[str]") -> bool:
    return kind in TRUSTED or kind in extra_trusted


def credentials() -> bytes:
    """What decides whether this process may read. A stamp looks the same to one that may not.

    Raises OSError if that cannot be told.
    """
    capabilities = _native.capabilities()
    own = repr((os.geteuid(), os.getegid(), os.getgroups(), capabilities)).encode()
    try:
        return own + _id_map("uid") + _id_map("gid")
    except FileNotFoundError:
        if capabilities and not os.path.isdir("/proc/self"):
            raise
        return own  # the kernel has no user namespaces, or there is no capability for one to limit


def _id_map(kind: str) -> bytes:
    """The ids that the user namespace maps, and so the files that capabilities apply to; empty if all."""
    with open(f"/proc/self/{kind}_map", "rb", 0) as file:
        ranges = file.readall()
    return b"" if ranges.split() == [b"0", b"0", b"4294967295"] else kind.encode() + ranges


def trust_key(
    root: int,
    path: bytes,
    device: int,
    extra_trusted: "Collection[str]",
    whole_second: bool = False,
    must_know: bool = False,
) -> int:
    """A number for the conditions under which the stamps of a device's directories hold; 0 if they never do.

    A listing is reused only under the warrant it was stored with. `whole_second` asks about the directories
    whose ctime has no fraction, which another image on the same device can show too. With `must_know`, a
    shortage of descriptors or memory raises; a search would rather read live.
    """
    try:
        descriptor = _native.open_below(root, path, os.O_PATH)
        try:
            kind = file_system(descriptor)
            if os.fstat(descriptor).st_dev != device or not trusts_names(kind, extra_trusted):
                return 0
            mount = _this_mounting(descriptor) if kind == "overlay" else b""
            if (
                whole_second
                and not mount
                and kind not in extra_trusted
                and not (mount := mounting_of(device))
            ):
                return 0
            return _native.checksum(credentials() + mount) | 1
        finally:
            os.close(descriptor)
    except OSError as error:
        if must_know and is_shortage(error):
            raise
        return 0


def _boot_id() -> bytes:
    with open("/proc/sys/kernel/random/boot_id", "rb", 0) as file:
        return file.readall()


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


def _this_mounting(descriptor: int) -> bytes:
    """A merged directory shows the stamp of its top layer alone, whatever is mounted under it next time."""
    boot = _boot_id()
    _, unique = _native.file_system_of(descriptor)
    if unique:
        return boot + b"%d" % unique
    options = mount_options(descriptor)
    # Each mounting makes this directory anew. From inside a container it cannot be seen.
    work = options.get(b"workdir", b"") + b"/work"
    born = os.stat(work).st_ctime_ns if b"workdir" in options and os.path.isdir(work) else 0
    return boot + repr((options, born)).encode()


def mount_options(descriptor: int) -> dict[bytes, bytes]:
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as about:
        mount = about.read().partition(b"mnt_id:")[2].split()[:1]
    with open("/proc/self/mountinfo", "rb") as mounts:
        listed = next((fields[-1] for fields in map(bytes.split, mounts) if fields[:1] == mount), b"")
    options: dict[bytes, bytes] = {}
    for name, _, value in (option.partition(b"=") for option in listed.split(b",")):
        options[name] = options.get(name, b"") + value
    return options
