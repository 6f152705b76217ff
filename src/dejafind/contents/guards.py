"""Decides whether an unchanged stamp proves that a file's contents are unchanged.

docs/internals/guards.md gives the reasons. native/index/build.c adds the guards that concern one open file:
its lease, and its stamp after the read.
"""

import os
from collections.abc import Collection

from dejafind import _native
from dejafind.contents.segments import EVERY_MOUNTING
from dejafind.errors import is_shortage
from dejafind.query.stamps import DEVICE, INODE, field_of, whole_second_device
from dejafind.system import file_systems
from dejafind.system.credentials import credentials
from dejafind.tree import freshness


def why_untrusted(descriptor: int, extra_trusted: Collection[str]) -> str:
    """Why the contents of the files beside an open one cannot be remembered; empty if they can."""
    try:
        credentials()
    except FileNotFoundError:
        return "without /proc, what this process may read cannot be told"
    kind = file_systems.kind_of(descriptor)
    if not freshness.trusts_contents(kind, extra_trusted):
        return (
            "a store through a mapping may never stamp a tmpfs file"
            if kind == "tmpfs"
            else f"{kind} is not trusted"
        )
    if kind == "overlay":
        options = file_systems.mount_options(descriptor)
        if b"volatile" in options or options.get(b"fsync") == b"volatile":
            return "a volatile overlay cannot be synced"
        try:
            upper = os.open(options.get(b"upperdir", b""), os.O_PATH)
        except OSError as error:
            if is_shortage(error):
                raise
            return ""  # there is none, or it lies outside our container
        try:
            kind = file_systems.kind_of(upper)
        finally:
            os.close(upper)
        if not freshness.trusts_contents(kind, extra_trusted):
            return f"the overlay's upper layer is {kind}"
    return ""


class Guards:
    """The guards of one run of the indexer over the tree that `root` is a descriptor of."""

    def __init__(self, root: int, extra_trusted: Collection[str]) -> None:
        self._root = root
        self._extra_trusted = extra_trusted
        self._open: dict[int, int] = {}  # a file on each trusted device
        # The devices whose whole-second stamps may be stored, each with the mounting that they hold for.
        self.mountings: dict[int, bytes] = {}
        self.refused: dict[int, str] = {}

    def trusts(self, path: bytes, stamp: bytes) -> bool:
        """Whether the file may be indexed under its stamp. A walk gives no inode where it trusts none."""
        device, inode = field_of(stamp, DEVICE), field_of(stamp, INODE)
        if inode and device not in self._open and device not in self.refused:
            self._check_device(device, path)
        # Another image on the same device, or under the same overlay, can show the same made-up stamp.
        made_up = device not in self.mountings and whole_second_device(stamp)
        return bool(inode) and device in self._open and not made_up

    def _check_device(self, device: int, path: bytes) -> None:
        try:
            descriptor = _native.open_below(self._root, path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            if is_shortage(error):
                raise
            return
        if os.fstat(descriptor).st_dev != device:
            os.close(descriptor)
        elif reason := why_untrusted(descriptor, self._extra_trusted):
            self.refused[device] = reason
            os.close(descriptor)
        else:
            self._open[device] = descriptor
            if file_systems.kind_of(descriptor) in self._extra_trusted:
                self.mountings[device] = EVERY_MOUNTING
            elif mounting := file_systems.mounting_of(device):
                self.mountings[device] = mounting

    def sync(self) -> None:
        """Write back every trusted file system.

        Before reading, this makes the next store through any mapping move its file's stamp. Before a commit,
        it keeps a power cut from bringing back older contents under the same stamp.
        """
        for descriptor in self._open.values():
            _native.sync_file_system(descriptor)

    def close(self) -> None:
        """Close the files that were held for syncing."""
        while self._open:
            os.close(self._open.popitem()[1])
