"""Who this process is, as far as permission to read goes."""

import os

from dejafind import _native


def credentials() -> bytes:
    """Our user, groups, capabilities and id maps. Raises OSError if they cannot be told.

    A stamp looks the same to a process that may not read the file, so what is remembered is keyed by these.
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
