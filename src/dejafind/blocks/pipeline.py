"""Blocked Read: inputs are read into large blocks, a task runs on each, and results come in order.

    for block, lines in run([ExplicitPaths([b"a", b"b"]), Descriptor(b"-", 0)], count_lines, ReadSpec(), ctx):
        ...

A task runs on any thread and should do its work in C, without the GIL. It is given a `Block`: either
many whole files, or one piece of something larger. Nothing flows back from the consumer of the results
but free buffers and cancellation. This package knows nothing of grep, the pool or the index.
"""

from dejafind.blocks import defaults
from dejafind.blocks.jobs import Reading
from dejafind.blocks.text_sources import Disk
from dejafind.blocks.threads import Scheduler
from dejafind.query.inputs import Batch, Excerpts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable
    from typing import TypeVar

    from dejafind.blocks.block import Block, BufferPool
    from dejafind.blocks.jobs import Prefilter
    from dejafind.blocks.text_sources import TextSource
    from dejafind.context import Context
    from dejafind.query.inputs import Input
    from dejafind.query.reading import ReadSpec

    Result = TypeVar("Result")


def run(
    inputs: "Iterable[Input]",
    task: "Callable[[Block], Result]",
    read: "ReadSpec",
    ctx: "Context",
    *,
    threads: int = 0,
    buffers: "BufferPool | None" = None,
    text: "TextSource | None" = None,
    cuts: bytes = b"",
    weigh: "Callable[[Result], int]" = lambda _: 0,
    leave_out: tuple[int, int] = (0, 0),
    prefilter: "Prefilter | None" = None,
    is_repeatable: bool = False,
) -> "Generator[tuple[Block, Result], None, None]":
    """Yield each block with what `task` returned for it, in the order of the inputs.

    inputs     taken lazily, a little ahead, on the caller's thread; paths start from `ctx.cwd`
    threads    0 is one for each core
    buffers    a pool that outlives this run, and keeps its threads for the next
    text       where the text comes from, if not from the source that `read` describes
    cuts       a piece ends only after one of these bytes, however long that makes it; if empty, anywhere
    weigh      the bytes that a result holds, so that work pauses while results wait to be consumed
    leave_out  the (device, inode) of a file not to read unless it is in `ExplicitPaths`: the output, say
    prefilter  which text the task need not see; `cuts` must then hold its matcher's terminator
    is_repeatable  the task may be given a mapping, which it does not keep, and its result be dropped if the
               file changes meanwhile

    A file that cannot be read is data: see `Block.errors`. An exception from `task` or from `inputs` is
    raised in its turn. Once `ctx.cancellation` is set, Cancelled is raised in place of the next block.
    Closing the generator ends the run at once, without waiting for any task. No descriptor is read after
    that, and no thread is left waiting for one.
    """
    reading = Reading(read, block_size_of(read), ctx, buffers, cuts, leave_out, prefilter, is_repeatable)
    source = text or text_source(read, ctx)
    may_use_memory = not text and read.io == "auto" and not read.converts

    def source_of(given: "Input") -> "TextSource":
        if isinstance(given, Excerpts):
            from dejafind.blocks.excerpts import ExcerptSource

            return ExcerptSource(source)
        return (may_use_memory and isinstance(given, Batch) and given.text) or source

    jobs = (job for given in inputs for job in source_of(given).jobs(given, reading))
    yield from Scheduler(reading, task, weigh, threads).results(jobs)


def text_source(read: "ReadSpec", ctx: "Context") -> "TextSource":
    """The source that `read` describes."""
    source: TextSource = Disk()
    if read.io == "direct":
        from dejafind.blocks.direct import DirectIO

        source = DirectIO()
    if read.converts:
        from dejafind.blocks.conversions import Conversions

        source = Conversions(source, read, ctx)
    return source


def block_size_of(read: "ReadSpec") -> int:
    """The size of a run's blocks."""
    return read.block_size or defaults.block_size()
