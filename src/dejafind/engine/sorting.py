"""Puts the files in another order than the walk's before they are searched, so the search stays parallel."""

from dejafind import _native
from dejafind.query import stamps
from dejafind.query.inputs import Batch, Excerpts, batch_of, was_walked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from dejafind.query.inputs import Input
    from dejafind.system.directory import Directory

_NO_TIME = 1 << 100  # later than any, as in ripgrep
_FILES_PER_BATCH = 1024


def sorted_inputs(
    inputs: "Iterable[Input]", key: str, cwd: "Directory", *, reverse: bool
) -> "Iterator[Input]":
    """The same files, ordered by one of the keys of `GrepQuery.sort`."""
    names: list[bytes] = []
    origins: list[Input] = []
    keys: list[Any] = []
    for given in inputs:
        own = given.split() if isinstance(given, Batch) else [given.name]
        names += own
        origins += [given] * len(own)
        keys += _keys(given, own, key, cwd)

    run: list[bytes] = []
    walked = True
    for number in sorted(range(len(names)), key=keys.__getitem__, reverse=reverse):
        origin = origins[number]
        is_path = isinstance(origin, Batch)
        if run and (not is_path or was_walked(origin) != walked or len(run) == _FILES_PER_BATCH):
            yield batch_of(run, walked=walked)
            run = []
        if is_path:
            run.append(names[number])
            walked = was_walked(origin)
        else:
            yield origin
    if run:
        yield batch_of(run, walked=walked)


def _keys(given: "Input", names: list[bytes], key: str, cwd: "Directory") -> "Sequence[Any]":
    if key == "path":
        return [_components(name) for name in names]
    if not isinstance(given, Batch | Excerpts):
        return [_NO_TIME]
    if key == "modified" and isinstance(given, Batch) and given.stamps:
        return stamps.column(given.stamps, stamps.MTIME).tolist()
    return [_time(name, key, cwd) for name in names]


def _time(path: bytes, key: str, cwd: "Directory") -> int:
    try:
        if key == "created":
            seconds, nanoseconds = _native.birth_time(cwd.descriptor, path)
            return seconds * 10**9 + nanoseconds
        status = cwd.stat(path)
    except OSError:
        return _NO_TIME
    return status.st_mtime_ns if key == "modified" else status.st_atime_ns


def _components(path: bytes) -> tuple[int, list[bytes]]:
    """Sorts as ripgrep's paths do: absolute ones first, then those that start with `.` and `..`."""
    parts = path.split(b"/")
    rank = {b"": 0, b".": 1, b"..": 2}.get(parts[0], 3)
    return rank, [part for part in parts if part not in (b"", b".")]
