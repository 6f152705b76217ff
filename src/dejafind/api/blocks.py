"""`dejafind.map_blocks` and `dejafind.fold_blocks`: a function of your own on the pipeline."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from functools import reduce
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack, overload

from dejafind.api.arguments import (
    ArgumentTypeError,
    Source,
    calling_context,
    check_callables,
    check_choice,
    check_paths_exist,
    limit_of,
    operands_of,
    options_of,
    whole_number,
)
from dejafind.blocks import pipeline
from dejafind.blocks.block import Block, PieceSource
from dejafind.engine.operands import inputs_of
from dejafind.query.reading import IO_MODES, LARGEST_BLOCK, ReadSpec

Result = TypeVar("Result")
Total = TypeVar("Total")
Sources = Source | Iterable[Source]

_WAIT_SECONDS = 0.2  # for other threads to count the lines before a block


class BlockPosition(NamedTuple):
    """Where a block starts."""

    path: str
    offset: int  # in bytes, from 0
    line_number: int  # from 1


class _Keywords(TypedDict, total=False):
    terminator: bytes
    block_size: int | None
    io: str
    threads: int
    storage_options: Mapping[str, Any] | None


@overload
def map_blocks(
    function: Callable[[bytes], Result],
    sources: Sources,
    *,
    with_position: Literal[False] = False,
    **keywords: Unpack[_Keywords],
) -> Generator[tuple[str, Result], None, None]: ...
@overload
def map_blocks(
    function: Callable[[bytes, BlockPosition], Result],
    sources: Sources,
    *,
    with_position: Literal[True],
    **keywords: Unpack[_Keywords],
) -> Generator[tuple[str, Result], None, None]: ...
def map_blocks(
    function: Callable[..., Result],
    sources: Sources,
    *,
    with_position: bool = False,
    terminator: bytes = b"\n",
    block_size: int | None = None,
    io: str = "auto",
    threads: int = 0,
    storage_options: Mapping[str, Any] | None = None,
) -> Generator[tuple[str, Result], None, None]:
    """Call `function` on each block of whole lines, on many threads, and yield (path, result) in order.

    A source is a path, a URL or a binary stream. A block is never empty, and never spans two sources.
    With an empty `terminator`, blocks are cut anywhere. `with_position` gives the function a BlockPosition
    as its second argument. See docs/python.md.
    """
    check_callables(function=function)
    check_choice("io", io, IO_MODES)
    block_size, threads = limit_of("block_size", block_size), whole_number("threads", threads)
    if not isinstance(terminator, bytes) or len(terminator) > 1:
        error = ValueError if isinstance(terminator, bytes) else ArgumentTypeError
        raise error(f"terminator must be one byte or none, not {terminator!r}")
    if block_size is not None and not 1 <= block_size <= LARGEST_BLOCK:
        raise ValueError(f"block_size must be from 1 to {LARGEST_BLOCK}")
    ctx, read = calling_context(), ReadSpec(io=io, block_size=block_size or 0)
    operands = operands_of("sources", sources, ctx, options_of(storage_options))
    check_paths_exist(operands, ctx)
    task = _BlockTask(function, bool(with_position), terminator or b"\n")

    def in_order() -> Generator[tuple[str, Result], None, None]:
        # A result is taken to be as large as its block, since nothing tells its size.
        size, inputs = pipeline.block_size_of(read), inputs_of(operands, ctx)
        blocks = pipeline.run(inputs, task, read, ctx, threads=threads, cuts=terminator, weigh=lambda _: size)
        with closing(blocks):
            for block, done in blocks:
                yield from task.merge(block, done)

    return in_order()


@overload
def fold_blocks(
    function: Callable[[bytes], Result],
    fold: Callable[[Total, Result], Total],
    initial: Total,
    sources: Sources,
    *,
    with_position: Literal[False] = False,
    **keywords: Unpack[_Keywords],
) -> Total: ...
@overload
def fold_blocks(
    function: Callable[[bytes, BlockPosition], Result],
    fold: Callable[[Total, Result], Total],
    initial: Total,
    sources: Sources,
    *,
    with_position: Literal[True],
    **keywords: Unpack[_Keywords],
) -> Total: ...
def fold_blocks(
    function: Callable[..., Result],
    fold: Callable[[Total, Result], Total],
    initial: Total,
    sources: Sources,
    *,
    with_position: Any = False,
    terminator: bytes = b"\n",
    block_size: int | None = None,
    io: str = "auto",
    threads: int = 0,
    storage_options: Mapping[str, Any] | None = None,
) -> Total:
    """Fold the results of `map_blocks` in order, on the caller's thread."""
    check_callables(fold=fold)
    results = map_blocks(
        function,
        sources,
        with_position=with_position,
        terminator=terminator,
        block_size=block_size,
        io=io,
        threads=threads,
        storage_options=storage_options,
    )
    with closing(results):
        return reduce(fold, (result for _, result in results), initial)


class _Done:
    """What a thread did for one block."""

    error: Exception | None = None  # to raise after the results
    postponed: Callable[[], tuple[str, Any]] | None = None  # a call whose line number was not known in time

    def __init__(self) -> None:
        self.results: list[tuple[str, Any]] = []


class _BlockTask:
    """Call it on each block, on any thread, and then `merge` each result in order."""

    def __init__(self, function: Callable[..., Any], with_position: bool, line_end: bytes) -> None:
        self._function = function
        self._with_position = with_position
        self._line_end = line_end
        self._lines: dict[PieceSource, _FirstLines] = {}

    def __call__(self, block: Block) -> _Done:
        done, errors = _Done(), block.errors()
        try:
            for index in range(block.count):
                name, view = block.part(index)
                if view:
                    self._call(block, os.fsdecode(name), bytes(view), done)
                if index in errors:
                    raise errors[index]
        except Exception as error:
            done.error = error
        return done

    def _call(self, block: Block, path: str, data: bytes, done: _Done) -> None:
        if not self._with_position:
            done.results.append((path, self._function(data)))
            return
        lines, offset = None, block.offset
        if block.source:
            lines = self._lines.setdefault(block.source, _FirstLines())

        def call() -> tuple[str, Any]:
            position = BlockPosition(path, offset, lines.take(offset) if lines else 1)
            return path, self._function(data, position)

        if not lines or lines.add(offset, len(data), data.count(self._line_end)):
            done.results.append(call())
        else:
            done.postponed = call

    def merge(self, block: Block, done: _Done) -> Generator[tuple[str, Any], None, None]:
        """The block's results, and then its error."""
        if block.source and block.last:
            self._lines.pop(block.source, None)
        yield from [done.postponed()] if done.postponed else done.results
        if done.error:
            raise done.error


class _FirstLines:
    """The number of the first line of each piece of one source, from counts that come in any order."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._counted: dict[int, tuple[int, int]] = {}  # by its offset, the size and lines of a piece
        self._first_lines: dict[int, int] = {}
        self._offset, self._line = 0, 1  # of the first piece that has not been counted

    def add(self, offset: int, size: int, lines: int) -> bool:
        """Take a piece's count, and wait for those before it. False if they are slow to come.

        They are nearly always being read already. The wait has an end, since one may fail or lack a thread.
        """
        with self._changed:
            self._counted[offset] = size, lines
            while self._offset in self._counted:
                size, lines = self._counted.pop(self._offset)
                self._first_lines[self._offset] = self._line
                self._offset, self._line = self._offset + size, self._line + lines
            self._changed.notify_all()
            return self._changed.wait_for(lambda: offset in self._first_lines, _WAIT_SECONDS)

    def take(self, offset: int) -> int:
        """The first line of a piece, once those before it have been counted."""
        return self._first_lines.pop(offset)
