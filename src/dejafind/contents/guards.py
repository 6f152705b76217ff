"""Decides whether a file's stamp can vouch for its contents. docs/freshness.md gives the reasons.

native/index/build.c adds the guards that concern one open file: its lease, and its stamp after the read.
"""

import os
from collections.abc import Collection

from dejafind import _native
from dejafind.contents.building import STAMP
from dejafind.errors import is_shortage
from dejafind.tree import freshness


def why_untrusted(descriptor: int, extra_trusted: Collection[str]) -> str:
    """Why the contents of the files beside an open one cannot be remembered; empty if they can."""
    try:
        freshness.credentials()
    except FileNotFoundError:
        return "without /proc, what this process may read cannot be told"
    kind = freshness.file_system(descriptor)
    if not freshness.trusts_contents(kind, extra_trusted):
        return (
            "a store through a mapping may never stamp a tmpfs file"
            if kind == "tmpfs"
            else f"{kind} is not trusted"
        )
    if kind == "overlay":
        options = freshness.mount_options(descriptor)
        if b"volatile" in options or options.get(b"fsync") == b"volatile":
            return "a volatile overlay cannot be synced"
        try:
            upper = os.open(options.get(b"upperdir", b""), os.O_PATH)
        except OSError as error:
            if is_shortage(error):
                raise
            return ""  # there is none, or it lies outside our container
        try:
            kind = freshness.file_system(upper)
        finally:
            os.close(upper)
        if not freshness.trusts_contents(kind, extra_trusted):
            return f"the overlay's upper layer is {kind}"
    return ""


class Guards:
    """The guards of one run of the indexer over the tree that `root` is a descriptor of."""

    def __init__(self, root: int, extra_trusted: Collection[str]) -> None:
        self._root = root
        self._admitted = extra_trusted
        self._open: dict[int, int] = {}  # a file on each trusted device
        # The devices whose whole-second stamps may be stored, each with the mounting that they hold for.
        self.mountings: dict[int, bytes] = {}
        self.refused: dict[int, str] = {}

    def trusts(self, path: bytes, stamp: bytes) -> bool:
        device, inode, _, _, ctime = STAMP.unpack(stamp)
        if inode and device not in self._open and device not in self.refused:
            self._meet(device, path)
        # Another image on the same device, or under the same overlay, can show the same made-up stamp.
        made_up = ctime % 10**9 == 0 and device not in self.mountings
        return bool(inode) and device in self._open and not made_up

    def _meet(self, device: int, path: bytes) -> None:
        try:
            descriptor = _native.open_below(self._root, path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            if is_shortage(error):
                raise
            return
        if os.fstat(descriptor).st_dev != device:
            os.close(descriptor)
        elif reason := why_untrusted(descriptor, self._admitted):
            self.refused[device] = reason
            os.close(descriptor)
        else:
            self._open[device] = descriptor
            if freshness.file_system(descriptor) in self._admitted:
                self.mountings[device] = b""
            elif mounting := freshness.mounting_of(device):
                self.mountings[device] = mounting

    def sync(self) -> None:
        """Before reading, this makes the next store through any mapping stamp its file. Before a commit, it
        keeps a power cut from bringing back older contents under the same stamp."""
        for descriptor in self._open.values():
            _native.sync_file_system(descriptor)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])
