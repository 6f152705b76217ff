"""Importing this module makes `cache_type="context"` available on fsspec's files. See docs/python.md."""

from collections.abc import Callable

from dejafind.readahead.cache import ReadaheadCache, check_settings
from dejafind.readahead.filesystem import FilesystemSource
from dejafind.readahead.source import RangeSource

try:
    from fsspec.caching import BaseCache, register_cache
    from fsspec.spec import AbstractBufferedFile
except ImportError as error:
    raise ImportError(
        "dejafind.fsspec needs the extra dejafind[remote]: pip install fsspec aiohttp"
    ) from error

__all__: list[str] = []

# The arguments by which `open` and `info` choose one version of a file: on S3 and Azure, and on Google Cloud.
_VERSION_ARGUMENTS = ("version_id", "generation")


def _source_behind(fetcher: Callable[[int, int], bytes], size: int) -> RangeSource:
    """The source for a cache. fsspec passes only a method, so the file is found as its `__self__`."""
    file = getattr(fetcher, "__self__", None)
    if not isinstance(file, AbstractBufferedFile):
        return FilesystemSource(repr(fetcher), size, fetcher, None, "")
    # A subclass may fetch in its own way, so only fsspec's own class is bypassed.
    if (type(file).__module__, type(file).__name__) == ("fsspec.implementations.http", "HTTPFile"):
        from dejafind.readahead.http import HttpSource

        return HttpSource(file.fs, file.url, file.kwargs, size)
    chosen = {key: getattr(file, key, None) or file.kwargs.get(key) for key in _VERSION_ARGUMENTS}
    version = {key: value for key, value in chosen.items() if value}
    return FilesystemSource(str(file.path), size, fetcher, file.fs, file.path, version)


class _CacheName(str):
    """fsspec pickles a file with only the name of its cache type. Unpickling a name of this class imports
    this module, which registers the type in the new process."""


class ContextCache(BaseCache):  # type: ignore[misc]
    """Context readahead as a cache type of fsspec.

    It takes `budget` and `connections` from `cache_options`, and chooses its own block sizes.
    """

    name = _CacheName("context")

    def __init__(
        self,
        blocksize: int,
        fetcher: Callable[[int, int], bytes],
        size: int,
        budget: int | None = None,
        connections: int | None = None,
    ) -> None:
        check_settings(budget, connections)
        super().__init__(blocksize, fetcher, size)
        self.context_cache = ReadaheadCache(_source_behind(fetcher, size), budget, connections)

    def _fetch(self, start: int | None, stop: int | None) -> bytes:
        return self.context_cache.read(start or 0, self.size if stop is None else stop)

    def close(self) -> None:
        self.context_cache.close()

    def __repr__(self) -> str:
        return f"<ContextCache {self.context_cache.statistics()}>"


register_cache(ContextCache, clobber=True)
