"""Checks the arguments that the public functions share, and turns them into parts of a query."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, BinaryIO, cast

from dejafind.blocks import urls
from dejafind.context import Context, process_context
from dejafind.engine.resources import Resources
from dejafind.errors import is_shortage
from dejafind.query.inputs import Descriptor, Stream
from dejafind.query.specs import CacheSpec

if TYPE_CHECKING:
    from distributed import Client

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Source = Path | BinaryIO


def calling_context(on_error: Callable[[Exception], None] | None = None) -> Context:
    """The process's context, with its current directory held open.

    Results come lazily, and a chdir between two of them must not move the search to another directory.
    """
    ctx = process_context()
    try:
        ctx = ctx.replace(cwd=ctx.cwd.enter(b"."))
    except OSError as error:  # a directory that we may not enter has no relative path to search
        if is_shortage(error):
            raise
    return ctx.replace(on_error=on_error) if on_error else ctx


def operand_of(given: Source, ctx: Context) -> bytes | Stream:
    """The operand for a path, a URL, or a binary stream, which is left open."""
    if isinstance(given, str | bytes | os.PathLike):
        path = os.fsencode(given)
        return urls.url_stream(path, ctx) if urls.is_url(path, ctx.cwd) else path
    if not hasattr(given, "readinto"):
        raise TypeError(f"expected a path or a binary stream, not {type(given).__name__}")
    name = getattr(given, "name", None)
    shown = urls.shown_name(os.fsencode(name), ctx.cwd) if isinstance(name, str | bytes) else b"<stream>"
    return Stream(shown, lambda: given, close=False)


def operands_of(sources: Source | Iterable[Source], ctx: Context) -> tuple[bytes | Descriptor | Stream, ...]:
    """One source or several. A path that does not exist raises OSError now, not in the middle of a loop."""
    is_one = isinstance(sources, str | bytes | os.PathLike) or hasattr(sources, "read")
    each = cast("Iterable[Source]", [sources] if is_one else sources)
    operands = tuple(operand_of(source, ctx) for source in each)
    for operand in operands:
        if isinstance(operand, bytes):
            ctx.cwd.stat(os.fsdecode(operand))
    return operands


def cache_spec(cache: bool, cache_dir: Path | None) -> CacheSpec:
    """For a function, which starts no process, but uses a server that is there."""
    directory = None if cache_dir is None else os.fsencode(cache_dir)
    return CacheSpec(enabled=bool(cache), directory=directory, asks_watcher=True)


def resources_for(client: "Client | None") -> Resources:
    """The cluster of a Dask client, if one is given."""
    if client is None:
        return Resources()
    from dejafind.cluster.client import DaskCluster

    return Resources(cluster=DaskCluster(client))


def check_whole_numbers(**values: int | None) -> None:
    """Raise ValueError, naming the argument, unless each is None or a whole number."""
    for name, value in values.items():
        if value is not None and (not isinstance(value, int) or value < 0):
            raise ValueError(f"{name} must be a whole number, not {value!r}")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    """Raise ValueError, naming the argument, unless it is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def several(given: str | Iterable[str]) -> tuple[str, ...]:
    """One string or several."""
    return (given,) if isinstance(given, str) else tuple(given)
