"""The sizes that the pipeline uses unless it is told otherwise."""

from dejafind.system import processors

# Each block costs some Python under the GIL, so small blocks are slow; past 4 MiB they fall out of the cache.
# Many threads at 2 MiB could hold over 100 MB of output. See docs/io.md.
BLOCK_SIZE = 2 << 20 if processors.count() <= 4 else 1 << 20
FILES_PER_JOB = 256  # how many paths one thread takes at a time

# How far work may run ahead of whoever takes the results.
RESULTS_AHEAD_PER_THREAD = 32
BYTES_AHEAD = 16 << 20
BLOCKS_READ_AHEAD = 4  # by the reading thread, beyond one for each thread

BLOCKS_INLINE = 2  # so many start no thread, unless more are known to follow
MOST_THREADS = 16  # beyond this, threads mostly wait for the GIL
PIPE_SIZE = 1 << 20  # asked of a pipe that is read; the kernel's 64 KiB costs a switch for each
