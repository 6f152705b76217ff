"""Tells whether a client belongs to the installation whose code the watcher has loaded."""

import os
import sys
import sysconfig

from dejafind.system.directory import Directory


def own_script() -> bytes:
    """The absolute path of the script that this installation's launcher runs."""
    if os.path.basename(sys.argv[0]) == "dejafind":
        return Directory().absolute(os.fsencode(sys.argv[0]))
    return os.fsencode(os.path.join(sysconfig.get_path("scripts"), "dejafind"))


class Installation:
    """This installation as it was when the object was made.

    An installer writes every file anew. So the stamps of the script and of one module reveal both an upgrade
    and another installation.
    """

    def __init__(self) -> None:
        self._stamps = _stamps_with(own_script())

    def is_same_installation(self, script: bytes) -> bool:
        """Whether a launcher that would run this script would run the code that we have loaded."""
        return _stamps_with(script) == self._stamps


def _stamps_with(script: bytes) -> list[tuple[int, ...]]:
    """The ctime is left out, since a new hard link moves it, as when uv installs the same files elsewhere."""
    try:
        files = os.lstat(script), os.lstat(__file__)
    except OSError:
        return []
    return [(file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns) for file in files]
