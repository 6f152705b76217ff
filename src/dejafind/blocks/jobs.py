"""A job reads one block, and returns the jobs that follow it.

Nothing is known of a file until it is opened, so the list of jobs grows as it is worked: a batch of
paths that meets a large file is followed by that file's pieces, and then by the rest of the batch.
"""

import _thread
import os

from dejafind.blocks import defaults
from dejafind.blocks.block import BufferPool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind._native import Matcher
    from dejafind.blocks.block import Block, PieceSource
    from dejafind.context import Context
    from dejafind.query.reading import ReadSpec

_SLACK = 8192  # room to align small files, and to read a little past a piece for the end of its line
# In seconds. A pipe is read only once it has input, so the read blocks only if another program takes that.
_LONGEST_READ = 0.1


class Prefilter:
    """Lets the pipeline keep from the task the lines that `matcher` does not match. It need not do so.

    A file that starts with a byte-order mark is always given whole.

    empties_files  a file with no match and no NUL may be given as an empty one
    cuts_binaries  a walked file with a NUL in its first 64 KiB may be given only that far
    ignores_nuls   a walked file with no match may be given as an empty one even if it has a NUL
    skips_holes    holes may be left out, which `cuts` makes empty lines, but not the start of one
    skips_lines    lines of a file in `ExplicitPaths` may be left out,
    head           unless it has a NUL within this many bytes of its start,
    before, after  and but for this many lines around a match
    counts_lines   the lines in `Block.skipped` must be right
    """

    empties_files = cuts_binaries = ignores_nuls = skips_holes = skips_lines = counts_lines = False
    head = before = after = 0

    def __init__(self, matcher: "Matcher") -> None:
        self.matcher = matcher


class Reading:
    """What the jobs of one run share. `pipeline.run` explains the arguments."""

    def __init__(
        self,
        read: "ReadSpec",
        block_size: int,
        ctx: "Context",
        buffers: BufferPool | None,
        cuts: bytes,
        leave_out: tuple[int, int],
        prefilter: Prefilter | None = None,
        is_repeatable: bool = False,
    ) -> None:
        self.io = read.io
        self.converts = read.converts
        self.advice = read.madvise
        self.block_size = block_size
        self.cwd = ctx.cwd
        self.cancellation = ctx.cancellation
        self.buffers = buffers or BufferPool()
        self.is_pool_shared = buffers is not None
        # A file of a block's size fits behind an almost full block.
        self.buffer_size = 2 * block_size + _SLACK
        self.cuts = cuts
        self.leave_out = leave_out
        self.prefilter = prefilter if read.io != "blocked" else None  # that thread is only to read
        self.is_repeatable = is_repeatable
        self.bytes_to_risk = 0  # on probes. Threads may lose each other's updates, which changes no result
        self.empties_most = False  # the last block of small files was nearly all emptied
        self.has_ended = False  # nothing will consume further results
        self.pipe_reads = _thread.allocate_lock()  # held from a look at `is_over` to the end of the read

    @property
    def is_over(self) -> bool:
        """Whether nothing more is to be read."""
        return self.has_ended or self.cancellation.is_set

    @property
    def most_probed(self) -> int:
        """The size of the largest file that is now worth a probe."""
        if self.io != "auto" or self.advice:  # the user has said how to read large files
            return 0
        return max(0, min(self.bytes_to_risk, defaults.MOST_BLOCKS_PROBED * self.block_size))

    def end(self) -> None:
        """Stop all waiting for input. Once this returns, no pipe loses another byte to the run."""
        self.has_ended = True
        self.cancellation.wake()
        if self.pipe_reads.acquire(timeout=_LONGEST_READ):
            self.pipe_reads.release()

    def leaves_out(self, path: bytes) -> bool:
        """Whether a path that a walk found leads to the `leave_out` file. For sources that open it later."""
        try:
            status = self.cwd.stat(path) if self.leave_out != (0, 0) else None
        except OSError:  # opening it will report that
            return False
        return status is not None and (status.st_dev, status.st_ino) == self.leave_out


class Job:
    """The reading of one block. Its attributes tell the scheduler which thread may run it, and when."""

    source: "PieceSource | None" = None  # if it reads a piece
    for_reader = False  # the reading thread is to run it
    may_wait = False  # its read may block for ever
    is_serial = False  # its source is slow, and only one thread at a time can read it
    in_turn = False  # it must not start until all jobs before it are done
    for_consumer = False  # with `in_turn`, nor until their results have been consumed

    def split(self) -> "Job | None":
        """Hand the work past one block to a new job, if that needs no reading, for another thread."""
        return None

    def read(self) -> "tuple[Block | None, Sequence[Job]]":
        """The block, and the jobs that come straight after this one."""
        raise NotImplementedError

    def jobs_instead(self) -> "Sequence[Job]":
        """Asked after the task. If the block has proved false, the jobs that replace it and its result."""
        return ()


class OpenFile:
    """A descriptor that is closed when the last job drops it, and so never during another thread's read."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self) -> None:
        os.close(self.number)
