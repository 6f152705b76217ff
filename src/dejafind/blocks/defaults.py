"""The sizes that the pipeline uses unless it is told otherwise."""

BLOCK_SIZE = 1 << 20  # large enough to hide the Python of a block, and small enough to stay in a cache
FILES_PER_JOB = 256  # how many paths one thread takes at a time

# How far work may run ahead of whoever takes the results.
RESULTS_AHEAD_PER_THREAD = 32
BYTES_AHEAD = 16 << 20
BLOCKS_READ_AHEAD = 8  # by the reading thread, beyond one for each thread

BLOCKS_INLINE = 2  # a job of no more blocks than this starts no thread
MOST_THREADS = 16  # beyond this, threads mostly wait for the GIL
PIPE_SIZE = 1 << 20  # asked of a pipe that is read; the kernel's 64 KiB costs a switch for each
