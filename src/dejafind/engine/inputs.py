"""Turns the operands of grep and wc into inputs of the pipeline."""

import os

from dejafind.blocks.inputs import Descriptor, ExplicitPaths, ReadOptions, Stream
from dejafind.query import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, BinaryIO, TypeAlias

    from dejafind.blocks.inputs import Input

    # A path or a URL, or an input that is already open.
    Operand: TypeAlias = bytes | Descriptor | Stream

_NAMES_PER_BATCH = 1024


def inputs_of(
    operands: "Iterable[Operand]",
    options: ReadOptions,
    walk: "Callable[[bytes], Iterable[Batch]] | None" = None,
) -> "Iterator[Input]":
    """The inputs for `operands`, lazily and in order.

    With `walk`, a directory stands for its files, and so does b"" for those of the current directory.
    Without it, a directory is a file that cannot be read. A caller turns "-" into a Descriptor itself.
    """
    return as_chosen(gather(operands, walk), options)


def as_chosen(inputs: "Iterable[Input]", options: ReadOptions) -> "Iterator[Input]":
    """The second half of `inputs_of`: applies the choice of I/O that the pipeline does not."""
    return _past_the_page_cache(inputs) if options.io == "direct" else iter(inputs)


def operand_of(given: "str | bytes | os.PathLike[str] | os.PathLike[bytes] | BinaryIO") -> "Operand":
    """The operand for what a Python caller gave: a path, a URL, or a binary stream, which is left open."""
    if isinstance(given, str | bytes | os.PathLike):
        path = os.fsencode(given)
        return _read_ahead(path, direct=False) if is_url(path) else path
    if not hasattr(given, "readinto"):
        raise TypeError(f"expected a path or a binary stream, not {type(given).__name__}")
    name = getattr(given, "name", None)
    shown = _shown_name(os.fsencode(name)) if isinstance(name, str | bytes) else b"<stream>"
    return Stream(shown, lambda: given, close=False)


def _shown_name(operand: bytes) -> bytes:
    """The name that an operand has in results and errors. That of a URL has *** in place of its password."""
    if not is_url(operand):
        return operand
    from dejafind.readahead.passwords import without_passwords

    return os.fsencode(without_passwords(os.fsdecode(operand)))


def is_url(operand: bytes) -> bool:
    scheme, found, _ = operand.partition(b"://")
    is_scheme = scheme[:1].isalpha() and scheme.translate(None, b"+-.:_").isalnum()
    return bool(found) and is_scheme and not os.path.lexists(operand)


def gather(
    operands: "Iterable[Operand]", walk: "Callable[[bytes], Iterable[Batch]] | None"
) -> "Iterator[Input]":
    """The first half of `inputs_of`."""
    names: list[bytes] = []
    for operand in operands:
        others: Iterable[Input] = ()
        if not isinstance(operand, bytes):
            others = [operand]
        elif is_url(operand):
            others = [_read_ahead(operand, direct=False)]
        elif walk and (not operand or os.path.isdir(operand)):
            others = walk(operand)
        else:
            names.append(operand)
            if len(names) < _NAMES_PER_BATCH:
                continue
        if names:
            yield ExplicitPaths(names)
            names = []
        yield from others
    if names:
        yield ExplicitPaths(names)


def _past_the_page_cache(inputs: "Iterable[Input]") -> "Iterator[Input]":
    for given in inputs:
        if not isinstance(given, Batch):
            yield given
            continue
        for path in given.paths.split(b"\0")[:-1]:
            if os.path.isfile(path):
                file = _read_ahead(path, direct=True)
                file.walked = not isinstance(given, ExplicitPaths)
                yield file
            else:
                yield ExplicitPaths([path])


def _read_ahead(name: bytes, *, direct: bool) -> Stream:
    def open_stream() -> "Any":
        from dejafind import readahead

        return readahead.open(os.fsdecode(name), direct=direct)

    return Stream(_shown_name(name), open_stream)
