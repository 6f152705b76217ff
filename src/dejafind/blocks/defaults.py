"""The sizes that the pipeline uses unless it is told otherwise."""

import os

FILES_PER_JOB = 256  # how many paths one thread takes at a time
BLOCKS_PER_MAPPING = 8  # how much of a mapped file one thread takes at a time

# A file is emptied when the prefilter finds no match in it, so that the task gets it with no text.
# Where nearly all files are, the Python for each job is 6% of a search. Jobs then take more files.
EMPTIED_PER_BYTE_KEPT = 8  # what counts as nearly all
MOST_FILES_PER_JOB = 1024
JOBS_LEFT_TO_SHARE = 8  # the rest of the batch must have enough for so many jobs of that size

# A probe reads a long file in chunks that stay in the CPU cache, which is quicker if it has no match. If it
# has one, that work is lost. So a run may lose one byte for each few that its prefilter has ruled out.
EMPTIED_PER_BYTE_RISKED = 4
MOST_BLOCKS_PROBED = 16  # a larger file is for all threads to share

# How far work may run ahead of the thread that consumes the results.
RESULTS_AHEAD_PER_THREAD = 32
BYTES_AHEAD = 16 << 20
SERIAL_RESULT_BYTES = 4096  # what a result of an archive's piece counts as, beyond what it holds
BLOCKS_READ_AHEAD = 4  # by the reading thread, beyond one for each thread

BLOCKS_INLINE = 2  # a run of this many blocks starts no thread, unless more are known to follow
MOST_THREADS = 16  # beyond this, threads mostly wait for the GIL
PIPE_SIZE = 1 << 20  # for a pipe that we read; the default costs a context switch for every 64 KiB


def block_size() -> int:
    """2 MiB, or 1 MiB on many cores, where the blocks in flight could hold over 100 MB of output.

    Each block costs some Python under the GIL, so small blocks are slow. Past 4 MiB they fall out of the
    CPU cache. See docs/io.md.
    """
    return 2 << 20 if len(os.sched_getaffinity(0)) <= 4 else 1 << 20
