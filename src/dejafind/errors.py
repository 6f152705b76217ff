"""The errors that end a search. Each message is one line that names the cause."""

import os

CWD_IS_DELETED = "the current directory has been removed"


class DejaError(Exception):
    """The base of every error that dejafind raises on purpose."""


class UsageError(DejaError):
    """A flag, an argument or a setting is wrong."""


class PoolTruncated(DejaError):
    """Another program cut a pool short during a search, whose output may be incomplete."""


class Cancelled(DejaError):
    """The caller asked the search to end."""


class PatternError(DejaError, ValueError):
    """A regex or a glob cannot be compiled, or cannot be matched within the limits."""


class LoopError(OSError):
    """A walk that follows links has come back to a directory that it is in."""

    path: str


def is_shortage(error: BaseException) -> bool:
    """Whether descriptors or memory ran out. That says nothing of the file, so it must not be passed over."""
    import errno  # here, because it takes 1% of a start

    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def describe(error: Exception) -> str:
    """One line for an error, led by its path if it has one."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if isinstance(error.filename, str | bytes):
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return error.strerror
