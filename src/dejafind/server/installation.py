"""Tells whether a client belongs to the installation whose code the server has loaded."""

import os
import sys
import sysconfig

from dejafind import _native
from dejafind.system.directory import AT_CWD, Directory

_MODULE = os.fsencode(__file__)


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
        self._script = own_script()
        self._paths = b"%b\0%b\0" % (self._script, _MODULE)
        self._whole_stamps = _native.stamp_each(AT_CWD, self._paths)
        self._stamps = _stamps_with(self._script)
        self.launcher = self._script.removesuffix(b"find")
        self._real_launcher = Directory().resolve(self.launcher)

    def has_changed(self) -> bool:
        """Whether it has been upgraded or removed."""
        is_untouched = _native.stamp_each(AT_CWD, self._paths) == self._whole_stamps  # the quicker test
        return not is_untouched and _stamps_with(self._script) != self._stamps

    def is_launcher(self, process: int) -> bool:
        """Whether a process runs this installation's launcher. Raises OSError if it has gone."""
        return os.readlink(b"/proc/%d/exe" % process) == self._real_launcher

    def is_same_installation(self, script: bytes) -> bool:
        """Whether a launcher that would run this script would run the code that we have loaded."""
        return _stamps_with(script) == self._stamps


def _stamps_with(script: bytes) -> tuple[int, ...]:
    """The ctime is left out, since a new hard link moves it, as when uv installs the same files elsewhere."""
    try:
        one, other = os.lstat(script), os.lstat(_MODULE)
    except OSError:
        return ()
    return one.st_dev, one.st_ino, one.st_size, one.st_mtime_ns, other.st_ino, other.st_mtime_ns
