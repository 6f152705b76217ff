"""The text source for `--io direct`."""

import os

from dejafind.blocks.jobs import Job, Reading
from dejafind.blocks.text_sources import Disk
from dejafind.query.inputs import Batch, ExplicitPaths, Stream, was_walked
from dejafind.system.directory import Directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from dejafind.query.inputs import Input


class DirectIO(Disk):
    """Reads regular files with O_DIRECT, through the readahead cache."""

    def jobs(self, given: "Input", reading: Reading) -> "Iterator[Job]":
        if not isinstance(given, Batch):
            yield from super().jobs(given, reading)
            return
        for path in given.split():
            if was_walked(given) and reading.leaves_out(path):
                continue
            if reading.cwd.is_file(path):
                yield from super().jobs(_direct_stream(path, reading.cwd, was_walked(given)), reading)
            else:
                yield from super().jobs(ExplicitPaths([path]), reading)


def _direct_stream(path: bytes, cwd: Directory, walked: bool) -> Stream:
    def open_stream() -> "Any":
        from dejafind import readahead

        return readahead.open(os.path.join(cwd.for_child() or b".", path), direct=True)

    return Stream(path, open_stream, walked=walked, is_file=True)
