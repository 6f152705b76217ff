"""Puts the files in another order than the walk's before they are searched, so the search stays parallel."""

import os

from dejafind import _native
from dejafind.blocks.inputs import ExplicitPaths
from dejafind.query import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from dejafind.blocks.inputs import Input

_STAMP_WORDS, _MTIME_WORD = 5, 3
_NO_TIME = 1 << 100  # later than any, as in ripgrep
_FILES_PER_BATCH = 1024


class Sorter:
    def __init__(self, key: str, reverse: bool) -> None:
        self._key = key
        self._reverse = reverse

    def arrange(self, inputs: "Iterable[Input]") -> "Iterator[Input]":
        names: list[bytes] = []
        origins: list[Input] = []
        keys: list[Any] = []
        for given in inputs:
            own = given.paths.split(b"\0")[:-1] if isinstance(given, Batch) else [given.name]
            names += own
            origins += [given] * len(own)
            keys += self._keys(given, own)

        run: list[bytes] = []
        is_named = False
        for number in sorted(range(len(names)), key=keys.__getitem__, reverse=self._reverse):
            origin = origins[number]
            is_path = isinstance(origin, Batch)
            if run and (
                not is_path or isinstance(origin, ExplicitPaths) != is_named or len(run) == _FILES_PER_BATCH
            ):
                yield _batch(run, is_named)
                run = []
            if is_path:
                run.append(names[number])
                is_named = isinstance(origin, ExplicitPaths)
            else:
                yield origin
        if run:
            yield _batch(run, is_named)

    def _keys(self, given: "Input", names: list[bytes]) -> "Sequence[Any]":
        if self._key == "path":
            return [_components(name) for name in names]
        if not isinstance(given, Batch):
            return [_NO_TIME]
        if self._key == "modified" and given.stamps:
            return memoryview(given.stamps).cast("q")[_MTIME_WORD::_STAMP_WORDS].tolist()
        return [self._time(name) for name in names]

    def _time(self, path: bytes) -> int:
        try:
            if self._key == "created":
                seconds, nanoseconds = _native.birth_time(path)
                return seconds * 10**9 + nanoseconds
            status = os.stat(path)
        except OSError:
            return _NO_TIME
        return status.st_mtime_ns if self._key == "modified" else status.st_atime_ns


def _components(path: bytes) -> tuple[int, list[bytes]]:
    parts = path.split(b"/")
    rank = {b"": 0, b".": 1, b"..": 2}.get(parts[0], 3)
    return rank, [part for part in parts if part not in (b"", b".")]


def _batch(paths: list[bytes], is_named: bool) -> Batch:
    return ExplicitPaths(paths) if is_named else Batch(b"\0".join(paths) + b"\0", len(paths))
