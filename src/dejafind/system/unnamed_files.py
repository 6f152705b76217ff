"""Files that have no name until they are complete (O_TMPFILE), so that a killed writer leaves nothing."""

import os


def create(directory: str) -> int | None:
    """Open a new private file on the file system of `directory`. Return None if that cannot be done there."""
    if not os.path.isdir("/proc/self/fd"):  # `link` needs it: the other way to name a file takes privileges
        return None
    try:
        return os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o600)
    except OSError as error:
        import errno

        if error.errno in (errno.EOPNOTSUPP, errno.EISDIR):
            return None
        raise


def link(descriptor: int, path: str) -> None:
    """Give the open file a name. Raises FileExistsError if the name is taken."""
    # Only linkat can follow the link in /proc, and Python calls it only when given a dir_fd, which is unused.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor, follow_symlinks=True)
