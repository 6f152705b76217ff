"""What a run leaves behind: no thread in a wait, no read of a pipe, and threads only in a shared pool."""

import os
import sys
import threading

import pytest
from block_runs import copy, run, wait_until, write

from dejafind.blocks import pipeline
from dejafind.blocks.block import BufferPool
from dejafind.context import process_context
from dejafind.errors import Cancelled
from dejafind.query.inputs import Descriptor, ExplicitPaths, Stream
from dejafind.query.reading import ReadSpec


def threads_in(module):
    def is_in(frame):
        return frame and (frame.f_code.co_filename.endswith(module) or is_in(frame.f_back))

    return [thread for thread, frame in sys._current_frames().items() if is_in(frame)]


@pytest.mark.parametrize("ending", ["close", "cancel", "cancel the source"])
def test_a_thread_that_waits_for_a_pipe_leaves_it_alone_from_the_end_on(ending):
    ctx, (out, into) = process_context(), os.pipe()
    after = Stream(b"after", lambda: open(os.devnull, "rb"))  # noqa: SIM115
    results = run([Descriptor(b"-", out), after], copy, ctx, io="blocked", cuts=b"\n")
    os.write(into, b"first\n")
    block, _ = next(results)
    wait_until(lambda: threads_in("blocks/waiting.py"))
    if ending == "cancel the source":
        block.source.cancel()
        assert next(results)[1] == [(b"after", b"")]
    else:
        (results.close if ending == "close" else ctx.cancellation.set)()
    wait_until(lambda: not threads_in("blocks/waiting.py"))
    os.write(into, b"second\n")
    results.close()
    os.close(into)
    assert (os.read(out, 99), ctx.cancellation.waiters) == (b"second\n", [])
    os.close(out)


@pytest.mark.parametrize("kind", ["fifo", "fifo.gz", "program"])
def test_cancellation_ends_the_wait_for_a_silent_source(tmp_path, kind):
    ctx, path = process_context(), tmp_path / kind
    if kind == "program":
        path.write_text("#!/bin/sh\nexec sleep 100\n")
        path.chmod(0o755)
    else:
        os.mkfifo(path)
    read = ReadSpec(decompress=True, preprocessor=str(path) if kind == "program" else "")
    canceller = threading.Thread(
        target=lambda: (wait_until(lambda: threads_in("blocks/waiting.py")), ctx.cancellation.set())
    )
    canceller.start()
    with pytest.raises(Cancelled):
        next(pipeline.run([ExplicitPaths([bytes(path)])], copy, read, ctx))
    canceller.join()


def second_thread(name, pool):
    """The thread that helps with a run of two blocks."""
    both = threading.Barrier(2, timeout=10)
    results = run(
        [ExplicitPaths([name])],
        lambda _: (both.wait(), threading.get_native_id())[1],
        block_size=1,
        threads=2,
        buffers=pool,
    )
    [other] = {thread for _, thread in results} - {threading.get_native_id()}
    wait_until(lambda: not threads_in("blocks/threads.py"))
    return other


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_shared_pool_keeps_its_threads_for_as_long_as_it_lives_and_survives_a_fork(tmp_path):
    [(name, _)] = write(tmp_path, [b"ab"])
    pool = BufferPool()
    parked, unshared = second_thread(name, pool), second_thread(name, None)
    assert second_thread(name, pool) == parked
    if not (child := os.fork()):
        try:
            os._exit(second_thread(name, pool) == parked)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    del pool
    wait_until(lambda: not {str(parked), str(unshared)} & set(os.listdir("/proc/self/task")))
