"""Unpacks gzip, zstd, xz and bzip2 files in this process, from the start or from the middle.

    format = format_of(path)                        # None if it is no such archive
    for item in read_with_points(file, format, spacing=1 << 20):
        ...                                         # bytes of text, or a RestartPoint
    for text in read_from(file, format, point.data):
        ...                                         # the text from point.offset to the end

`file` is the descriptor of a regular file. It is read with pread, so threads may share it. Text comes in
chunks of at most `CHUNK_SIZE` bytes, which end anywhere and are never empty. The libraries work without the
GIL, and need only the memory of the format's window. Drop a reader to stop early.

gzip can be entered at any deflate block, zstd at a frame, xz at a block, and bzip2 at a block. A file that
has just one of these, as zstd and xz write by default, has only the point at offset 0.

A search of a whole archive uses `reader.Reader`, which also gives the text before any damage. points.py
describes the bytes of a restart point.
"""

from dejafind.blocks.archives.formats import format_of
from dejafind.blocks.archives.points import BadRestartPoint, RestartPoint
from dejafind.blocks.archives.seeking import read_from, read_with_points
from dejafind.blocks.archives.unpacking import CHUNK_SIZE, DamagedArchive

__all__ = [
    "CHUNK_SIZE",
    "BadRestartPoint",
    "DamagedArchive",
    "RestartPoint",
    "format_of",
    "read_from",
    "read_with_points",
]
