"""Checks the arguments that the public functions share, and turns them into parts of a query.

Each error names the argument, and is raised at the call.
"""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from dejafind.blocks import urls
from dejafind.context import Context, process_context
from dejafind.engine.resources import Resources
from dejafind.errors import is_shortage
from dejafind.query.inputs import Stream
from dejafind.query.specs import CacheSpec

if TYPE_CHECKING:
    from distributed import Client


class _Readable(Protocol):
    def readinto(self, buffer: Any, /) -> int | None: ...


Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Source = Path | BinaryIO | _Readable

_PATH_TYPES = str, bytes, os.PathLike


class ArgumentTypeError(TypeError, ValueError):
    """A number or a choice has the wrong type. The first release raised ValueError for that."""


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    """The error for an argument that is not what was `expected`."""
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def calling_context(on_error: Callable[[Exception], None] | None = None) -> Context:
    """The process's context, with its current directory held open.

    Results come lazily, and a chdir between two of them must not move the search to another directory.
    """
    if on_error:
        check_callables(on_error=on_error)
    ctx = process_context()
    try:
        ctx = ctx.replace(cwd=ctx.cwd.enter(b"."))
    except OSError as error:  # a directory that we may not enter has no relative path to search
        if is_shortage(error):
            raise
    return ctx.replace(on_error=on_error) if on_error else ctx


def path_of(name: str, given: Path) -> bytes:
    """A path as bytes."""
    if not isinstance(given, _PATH_TYPES):
        raise wrong_type(name, "a path", given)
    return os.fsencode(given)


def paths_of(name: str, given: Path | Iterable[Path]) -> tuple[bytes, ...]:
    """One path or glob, or several, as bytes."""
    return tuple(map(os.fsencode, _several(name, given, _PATH_TYPES, "a str or a path")))


def strings_of(name: str, given: str | Iterable[str]) -> tuple[str, ...]:
    """One string or several."""
    return _several(name, given, (str,), "a str")


def _several(name: str, given: Any, kinds: tuple[type, ...], expected: str) -> tuple[Any, ...]:
    each = _one_or_each(given, isinstance(given, kinds))
    for one in each:
        if isinstance(one, re.Pattern) and name == "pattern":
            raise compiled_pattern_error(one)
        if not isinstance(one, kinds):
            raise wrong_type(name, f"{expected}, or several", one)
    return each


def _one_or_each(given: Any, is_one: bool) -> tuple[Any, ...]:
    try:
        each = iter([given] if is_one or isinstance(given, bytes) else given)
    except TypeError:
        return (given,)
    return tuple(each)


def compiled_pattern_error(pattern: re.Pattern[Any]) -> TypeError:
    """Says what to pass in place of a pattern of `re`, whose syntax differs a little from ours."""
    letters = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
    flags = "".join(letter for flag, letter in letters.items() if pattern.flags & flag)
    text = "pattern.pattern" if isinstance(pattern.pattern, str) else "pattern.pattern.decode()"
    advice = f'"(?{flags})" + {text}' if flags else text
    return TypeError(f"pattern must be a str in ripgrep's syntax, not a compiled re.Pattern: pass {advice}")


def options_of(storage_options: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy of the options for URLs, which are opened only later."""
    if not isinstance(storage_options, Mapping | None):
        raise wrong_type("storage_options", "a dict", storage_options)
    return dict(storage_options or {})


def operands_of(
    name: str, sources: Source | Iterable[Source], ctx: Context, storage_options: dict[str, Any]
) -> tuple[bytes | Stream, ...]:
    """One path, URL or binary stream, or several. A stream is left open."""
    is_one = isinstance(sources, _PATH_TYPES) or hasattr(sources, "read") or hasattr(sources, "readinto")
    return tuple(_operand(name, one, ctx, storage_options) for one in _one_or_each(sources, is_one))


def _operand(name: str, given: Any, ctx: Context, options: dict[str, Any]) -> bytes | Stream:
    if isinstance(given, _PATH_TYPES):
        path = os.fsencode(given)
        return urls.url_stream(path, ctx, options) if urls.is_url(path, ctx.cwd) else path
    if not hasattr(given, "readinto"):
        raise wrong_type(name, 'a path, a URL or a binary stream (mode "rb"), or several', given)
    label = getattr(given, "name", None)
    shown = urls.shown_name(os.fsencode(label), ctx.cwd) if isinstance(label, str | bytes) else b"<stream>"
    return Stream(shown, lambda: given, close=False)


def check_paths_exist(operands: Iterable[bytes | Stream], ctx: Context) -> None:
    """Raise OSError for a missing path now, and not in the middle of a loop."""
    for operand in operands:
        try:
            if isinstance(operand, bytes):
                ctx.cwd.stat(os.fsdecode(operand))
        except FileNotFoundError as error:
            if "*" in error.filename:
                error.add_note("Wildcards in a path are not expanded: pass glob.glob(...), or use globs=.")
            raise


def cache_spec(cache: bool, cache_dir: Path | None) -> CacheSpec:
    """For a function, which starts no process, but uses a server that is there."""
    directory = None if cache_dir is None else path_of("cache_dir", cache_dir)
    return CacheSpec(enabled=bool(cache), directory=directory, asks_server=True)


def resources_for(client: "Client | None") -> Resources:
    """The cluster of a Dask client, if one is given."""
    if client is None:
        return Resources()
    from dejafind.cluster.client import DaskCluster

    return Resources(cluster=DaskCluster(client))


def whole_number(name: str, value: int | None) -> int:
    """An integer of any kind, such as NumPy's, as an int that is not negative. None gives 0."""
    try:
        number = 0 if value is None else operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{name} must be a whole number, not {type(value).__name__}") from None
    if number < 0:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return number


def limit_of(name: str, value: int | None) -> int | None:
    """A whole number, or None for no limit."""
    return None if value is None else whole_number(name, value)


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    """Raise unless the value is one of the choices."""
    if value not in choices:
        error = ValueError if isinstance(value, str) else ArgumentTypeError
        raise error(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_callables(**values: object) -> None:
    """Raise unless each can be called."""
    for name, value in values.items():
        if not callable(value):
            raise wrong_type(name, "a function", value)
