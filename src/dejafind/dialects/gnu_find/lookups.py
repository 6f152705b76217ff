"""What the system calls a file's owners, its file system and its security context."""

import grp
import os
import pwd

from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import _native
    from dejafind.dialects.gnu_find.running import Run

UNKNOWN_TYPE = b"unknown"


class Names(dict[int, bytes]):
    """The names of users or of groups, by id. Each is looked up once, and is empty if there is none."""

    def __init__(self, *, of_users: bool) -> None:
        self._of_users = of_users

    def __missing__(self, number: int) -> bytes:
        try:
            name = pwd.getpwuid(number).pw_name if self._of_users else grp.getgrgid(number).gr_name
        except KeyError:
            name = ""
        return self.setdefault(number, os.fsencode(name))


def file_system_types() -> dict[int, bytes]:
    """The type of each mounted file system, by its device."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            rows = [line.split(b" ") for line in file]
    except OSError:
        raise DejaError("Cannot read mounted file system list") from None
    return {os.makedev(*map(int, row[2].split(b":"))): row[row.index(b"-") + 1] for row in rows}


def security_context(entry: "_native.Entry", run: "Run") -> bytes | None:
    """SELinux's label of a file. None, after a message, if it has none."""
    path = entry.from_directory
    if entry.directory >= 0:
        path = os.path.join(b"/proc/self/fd/%d" % entry.directory, path)
    try:
        follows = entry.follows and os.path.exists(path)
        return os.getxattr(path, "security.selinux", follow_symlinks=follows).rstrip(b"\0")
    except OSError as error:
        run.fail(f"getfilecon failed: {run.quote(entry.path)}: {error.strerror}")
        return None
