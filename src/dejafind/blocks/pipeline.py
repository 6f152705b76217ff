"""Blocked Read: inputs are read into large blocks, a task runs on each, and results come in order.

    for block, lines in run([Named([b"a", b"b"]), Descriptor(b"-", 0)], count_lines, ReadOptions()):
        ...

A task runs on any thread and should do its work in C, without the GIL. It is given a `Block`: either
many whole files, or one piece of something larger. This package knows no grep and no pool.
"""

from dejafind.blocks import defaults
from dejafind.blocks.jobs import Files, Job, Reading
from dejafind.blocks.threads import Threads
from dejafind.query import Batch
from dejafind.system import processors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable, Iterator
    from typing import TypeVar

    from dejafind.blocks.block import Block
    from dejafind.blocks.inputs import Input, ReadOptions

    Result = TypeVar("Result")


def run(
    inputs: "Iterable[Input]",
    task: "Callable[[Block], Result]",
    options: "ReadOptions",
    *,
    cuts: bytes = b"",
    weigh: "Callable[[Result], int]" = lambda _: 0,
    leave_out: tuple[int, int] = (0, 0),
) -> "Generator[tuple[Block, Result], None, None]":
    """Yield each block with what `task` returned for it, in the order of the inputs.

    inputs     taken lazily, a little ahead, on the caller's thread
    cuts       a piece ends only after one of these bytes, however long that makes it; if empty, anywhere
    weigh      the bytes that a result holds, so that work pauses while results go untaken
    leave_out  the (device, inode) of a file not to read unless it is `ExplicitPaths`: the output, say

    A file that cannot be read is data: see `Block.errors`. An exception from `task` or from `inputs` is
    raised in its turn. Closing the generator ends the run at once, without waiting for any thread.
    """
    reading = Reading(options, cuts, leave_out)
    threads = Threads(reading, task, weigh, thread_count(options.threads))
    yield from threads.results(_jobs(reading, inputs))


def thread_count(asked: int) -> int:
    if asked:
        return min(asked, 16 * defaults.MOST_THREADS)
    return min(processors.count(), defaults.MOST_THREADS)


def _jobs(reading: Reading, inputs: "Iterable[Input]") -> "Iterator[Job]":
    for given in inputs:
        if not isinstance(given, Batch):
            from dejafind.blocks import pieces

            yield pieces.job_for(reading, given)
        elif given.count:
            yield Files(reading, given, 0, 0, given.count)
