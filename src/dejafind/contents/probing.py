"""Reads the few pieces of a long file that the index could not rule out, to spare a read of all of it.

This is the only reading of a search that is outside the pipeline.
"""

import os

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.query.inputs import LineRange
    from dejafind.system.directory import Directory


def from_first_match(
    cwd: "Directory", path: bytes, stamp: bytes, ranges: "list[LineRange]", matcher: _native.Matcher
) -> "list[LineRange] | None":
    """The ranges from the first that holds a match; only the empty last one if none does.

    None if the file is better read whole: the ranges are a quarter of it, or it no longer has the stamp.
    """
    if 4 * sum([end - start for start, end, _ in ranges]) >= ranges[-1][0]:
        return None
    try:
        descriptor = cwd.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            texts = (os.pread(descriptor, end - start, start) for start, end, _ in ranges[:-1])
            first = next((at for at, text in enumerate(texts) if matcher.records(text)), -1)
            return ranges[first:] if _native.stamp_at(descriptor, b"") == stamp else None
        finally:
            os.close(descriptor)
    except (OSError, ValueError):  # the pipeline will meet the same error, and report it
        return None
