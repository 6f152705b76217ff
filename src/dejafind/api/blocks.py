"""`dejafind.map_blocks` and `dejafind.fold_blocks`: a function of your own on the pipeline."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import reduce
from typing import TypeVar

from dejafind.api.arguments import Source, calling_context, check_choice, check_whole_numbers, operands_of
from dejafind.blocks import pipeline
from dejafind.blocks.block import Block
from dejafind.engine.operands import inputs_of
from dejafind.query.reading import IO_MODES, LARGEST_BLOCK, ReadSpec

Result = TypeVar("Result")
Total = TypeVar("Total")


def map_blocks(
    function: Callable[[bytes], Result],
    sources: Source | Iterable[Source],
    *,
    terminator: bytes = b"\n",
    block_size: int | None = None,
    io: str = "auto",
    threads: int = 0,
) -> Generator[tuple[str, Result], None, None]:
    """Call `function` on each block of whole lines, on many threads, and yield (path, result) in order.

    A source is a path, a URL or a binary stream. A block is never empty, and never spans two sources.
    With an empty `terminator`, blocks are cut anywhere. See docs/pipeline.md.
    """
    check_choice("io", io, IO_MODES)
    check_whole_numbers(block_size=block_size, threads=threads)
    if not isinstance(terminator, bytes) or len(terminator) > 1:
        raise ValueError(f"terminator must be one byte or none, not {terminator!r}")
    if block_size is not None and not 1 <= block_size <= LARGEST_BLOCK:
        raise ValueError(f"block_size must be from 1 to {LARGEST_BLOCK}")
    ctx, read = calling_context(), ReadSpec(io=io, block_size=block_size or 0)
    inputs = inputs_of(operands_of(sources, ctx), ctx)

    def task(block: Block) -> tuple[list[tuple[str, Result]], Exception | None]:
        results: list[tuple[str, Result]] = []
        try:
            errors = block.errors()
            for index in range(block.count):
                name, data = block.part(index)
                if data:
                    results.append((os.fsdecode(name), function(bytes(data))))
                if index in errors:
                    raise errors[index]
        except Exception as error:  # raised after the results of the files before
            return results, error
        return results, None

    def in_order() -> Generator[tuple[str, Result], None, None]:
        # A result is taken to be as large as its block, since nothing tells its size.
        size = pipeline.block_size_of(read)
        blocks = pipeline.run(inputs, task, read, ctx, threads=threads, cuts=terminator, weigh=lambda _: size)
        with closing(blocks):
            for _, (results, error) in blocks:
                yield from results
                if error:
                    raise error

    return in_order()


def fold_blocks(
    function: Callable[[bytes], Result],
    fold: Callable[[Total, Result], Total],
    initial: Total,
    sources: Source | Iterable[Source],
    *,
    terminator: bytes = b"\n",
    block_size: int | None = None,
    io: str = "auto",
    threads: int = 0,
) -> Total:
    """Fold the results of `map_blocks` in order, on the caller's thread."""
    results = map_blocks(
        function, sources, terminator=terminator, block_size=block_size, io=io, threads=threads
    )
    with closing(results):
        return reduce(fold, (result for _, result in results), initial)
