"""When an unchanged stamp proves that nothing changed. docs/internals/guards.md gives the reasons."""

import os
import time

from dejafind import _native
from dejafind.errors import is_shortage
from dejafind.system import file_systems
from dejafind.system.credentials import credentials

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

# A change in the same clock tick as the last leaves the stamp as it was, and a tick can be a second.
SETTLING_NANOSECONDS = 2_000_000_000


def settled_before() -> int:
    """A time in nanoseconds. A scan that starts now may remember only what has an older ctime."""
    return time.time_ns() - SETTLING_NANOSECONDS


def trusts_names(kind: str, extra_trusted: "Collection[str]") -> bool:
    """Whether a directory's stamp moves with every change to its names, on this kind of file system."""
    return kind == "tmpfs" or trusts_contents(kind, extra_trusted)


def trusts_contents(kind: str, extra_trusted: "Collection[str]") -> bool:
    """Whether a file's stamp moves with its contents. On tmpfs a write through a mapping moves none."""
    return kind in file_systems.TRUSTED or kind in extra_trusted


def trust_key(
    root: int,
    path: bytes,
    device: int,
    extra_trusted: "Collection[str]",
    whole_second: bool = False,
    must_know: bool = False,
) -> int:
    """A number for the conditions under which the stamps of a device's directories hold; 0 if they never do.

    A listing is reused only under the key that it was stored with. `path` is one of the directories, relative
    to the descriptor `root`. `whole_second` asks about those whose ctime has no fraction, which another image
    on the same device can show too. With `must_know`, a shortage of descriptors or memory raises; without it
    the key is 0, so that the search reads live.
    """
    try:
        descriptor = _native.open_below(root, path, os.O_PATH)
        try:
            kind = file_systems.kind_of(descriptor)
            if os.fstat(descriptor).st_dev != device or not trusts_names(kind, extra_trusted):
                return 0
            mount = b""
            if kind == "overlay":
                # A merged directory shows the stamp of its top layer alone, whatever lies under it next time.
                mount = file_systems.overlay_mounting_of(descriptor)
            elif whole_second and kind not in extra_trusted:
                mount = file_systems.mounting_of(device)
                if not mount:
                    return 0
            return _native.checksum(credentials() + mount) | 1
        finally:
            os.close(descriptor)
    except OSError as error:
        if must_know and is_shortage(error):
            raise
        return 0
