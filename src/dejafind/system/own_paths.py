"""Paths that mean something else in each process, such as /dev/fd/8, /dev/stdin and /proc/self/cwd/file.

All of them lead through the link /proc/self or /proc/thread-self. The server must not take them for its own.
"""

import errno
import os
import stat

from dejafind import _native

_MOST_LINKS = 40  # as in the kernel
_OWN_LINKS = {b"self": b"%d", b"thread-self": b"%d/task/%d"}


def as_seen_by(process: int, directory: int, path: bytes) -> bytes:
    """A path from `directory` that leads us where `path` leads another process. Mostly it is `path` itself.

    os.path.realpath cannot tell, since it goes on through /proc/self/fd to the file that we have open there.
    """
    if _native.meets_no_link(directory, path):
        return path
    reached, links, is_changed = b"" if path.startswith(b"/") else b".", 0, False
    steps = path.split(b"/")[::-1]
    while steps:
        if not (name := steps.pop()):
            continue
        step = reached + b"/" + name
        try:
            status = os.lstat(step, dir_fd=directory)
        except OSError as error:  # the other would fail here too, unless it is our spelling that is too long
            if is_changed or error.errno == errno.ENAMETOOLONG:
                return b"/".join([step, *reversed(steps)])
            return path
        if not stat.S_ISLNK(status.st_mode) or links > _MOST_LINKS:
            reached = step
        elif status.st_dev != os.lstat("/proc/self").st_dev or name in (b"mounts", b"net"):
            target, links = os.readlink(step, dir_fd=directory), links + 1
            steps += target.split(b"/")[::-1]
            reached = b"" if target.startswith(b"/") else reached
        elif name in _OWN_LINKS:
            reached, is_changed = reached + b"/" + _OWN_LINKS[name].replace(b"%d", b"%d" % process), True
        else:  # a link such as /proc/123/cwd, which only the kernel can follow
            reached = step
    return reached if is_changed else path
