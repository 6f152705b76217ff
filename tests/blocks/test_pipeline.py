import errno
import io
import os
import random
import struct
import threading
import time

import pytest
from block_runs import copy, read_all, run, wait_until, write

from dejafind import _native
from dejafind.blocks import defaults
from dejafind.blocks.block import BufferPool
from dejafind.context import process_context
from dejafind.errors import Cancelled
from dejafind.query.inputs import Batch, Descriptor, ExplicitPaths, ReadPlan, Stream
from dejafind.query.reading import IO_MODES
from dejafind.system.directory import Directory

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("mode", ["auto", "read", "blocked", "mmap"])
@pytest.mark.parametrize("cuts", [b"", b"\n", b"\n\0"])
def test_every_block_size_gives_the_same_bytes(tmp_path, mode, cuts):
    chance = random.Random(1)
    texts = [bytes(chance.choices(b"abcde\n\0", k=size)) for size in (0, 1, 2, 7, 40, 0, 33)]
    files = write(tmp_path, [*texts, b"x" * 50, b"\n" * 9])
    for size in range(1, 53):
        inputs = [ExplicitPaths([name for name, _ in files]), Stream(b"s", lambda: io.BytesIO(texts[4]))]
        found = read_all(inputs, cuts, io=mode, block_size=size, threads=1 + size % 3, madvise="sequential")
        assert found == [*files, (b"s", texts[4])]


@pytest.mark.parametrize("mode", ["read", "mmap"])
def test_a_line_longer_than_the_buffers_stays_whole(tmp_path, mode):
    text = b"a\n" + b"x" * 300_000 + b"\nb"
    files = write(tmp_path, [text])
    inputs = [ExplicitPaths([files[0][0]]), Stream(b"s", lambda: io.BytesIO(text))]
    assert read_all(inputs, b"\n", io=mode, block_size=5000) == [*files, (b"s", text)]


def test_a_buffer_can_grow_while_a_view_of_an_earlier_block_lives(tmp_path):
    text = b"a\n" * 20 + b"x" * 30_000
    [(name, _)] = write(tmp_path, [text])
    results = run(
        [ExplicitPaths([name])],
        lambda block: (block.data, bytes(block.data)),
        block_size=16,
        threads=1,
        cuts=b"\n",
    )
    assert b"".join(data for _, (_, data) in list(results)) == text


def test_many_files_come_in_order(tmp_path):
    files = write(tmp_path, [b"%d\n" % number * (number % 50) for number in range(700)])
    assert read_all([ExplicitPaths([name for name, _ in files])], block_size=150, threads=4) == files


def test_errors_are_data(tmp_path):
    [(good, _)] = write(tmp_path, [b"a"])
    names = [good + b"x", good, os.fsencode(tmp_path)]
    errors = [
        (error.filename, error.errno)
        for block, _ in run([ExplicitPaths(names), Descriptor(b"-", 9999)], copy)
        for error in block.errors().values()
    ]
    assert errors == [(names[0], errno.ENOENT), (names[2], errno.EISDIR), (b"-", errno.EBADF)]


@pytest.mark.parametrize("size", [1, 100, 1 << 16])
def test_files_whose_size_says_nothing_are_read_to_the_end(size):
    for path in ("/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/online"):
        if os.path.exists(path):
            with open(path, "rb") as file:
                assert read_all([ExplicitPaths([path.encode()])], b"\n", block_size=size)[0][1] == file.read()


def test_only_a_walked_file_is_left_out(tmp_path):
    [(name, text)] = write(tmp_path, [b"a"])
    status = os.stat(name)
    results = run(
        [Batch(name + b"\0", 1), ExplicitPaths([name])],
        copy,
        leave_out=(status.st_dev, status.st_ino),
    )
    assert [parts for _, parts in results] == [[(name, b"")], [(name, text)]]


@pytest.mark.parametrize("size", [2, 100])
def test_a_descriptor_is_read_from_where_it_stands(tmp_path, size):
    [(name, _)] = write(tmp_path, [b"one\ntwo\nthree\n"])
    with open(name, "rb", buffering=0) as file:
        file.seek(4)
        twice = [Descriptor(b"-", file.fileno())] * 2
        assert read_all(twice, b"\n", block_size=size) == [(b"-", b"two\nthree\n"), (b"-", b"")]


@pytest.mark.parametrize("mode", ["auto", "blocked"])
def test_each_line_of_a_pipe_comes_as_it_is_written(mode):
    out, into = os.pipe()
    results = run([Descriptor(b"-", out)], copy, io=mode, threads=3, cuts=b"\n")
    os.write(into, b"li")
    for _ in range(10):
        os.write(into, b"ne\nli")
        block, parts = next(results)
        assert (block.paused, parts) == (True, [(b"-", b"line\n")])
    results.close()
    os.close(into)
    os.close(out)


def test_a_fifo_waits_for_its_writer(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    writer = threading.Timer(0.05, fifo.write_bytes, [b"late\n"])
    writer.start()
    assert read_all([ExplicitPaths([bytes(fifo)])]) == [(bytes(fifo), b"late\n")]
    writer.join()


@pytest.mark.parametrize("new_text", [b"ab\n" * 5, b"ab\n" * 2000])
def test_a_file_may_shrink_or_grow(tmp_path, new_text):
    [(name, _)] = write(tmp_path, [b"ab\n" * 1000])
    text = b""
    for block, parts in run([ExplicitPaths([name])], copy, block_size=6, threads=1, cuts=b"\n"):
        if block.first:
            write(tmp_path, [new_text])
        text += parts[0][1]
    assert (text, block.last) == (new_text, True)


def test_the_rest_of_an_endless_source_can_be_cancelled(tmp_path):
    [(name, _)] = write(tmp_path, [b"a"])
    names = []
    for block, parts in run([ExplicitPaths([b"/dev/zero", name])], copy, block_size=64, threads=2):
        names.append(parts[0][0])
        if len(names) == 5:
            block.source.cancel()
    assert names == [b"/dev/zero"] * 5 + [name]


@pytest.mark.parametrize("mode", ["read", "blocked"])
def test_work_pauses_for_a_stalled_consumer_and_ends_when_it_leaves(tmp_path, mode):
    [(name, _)] = write(tmp_path, [b"x" * 10_000])
    started = []
    results = run(
        [ExplicitPaths([name])],
        started.append,
        io=mode,
        block_size=1,
        threads=3,
        weigh=lambda _: defaults.BYTES_AHEAD // 4,
    )
    for _ in range(10):
        next(results)
    time.sleep(0.1)
    assert len(started) <= 10 + 4 + 3
    results.close()
    links = "/proc/self/fd/"
    wait_until(lambda: all(os.path.realpath(links + one) != name.decode() for one in os.listdir(links)))


def test_exceptions_are_raised_in_their_turn(tmp_path):
    [(name, _)] = write(tmp_path, [b"x" * 50])

    def task(block):
        return 1 // (block.offset - 20)

    def inputs():
        yield ExplicitPaths([name])
        raise KeyError

    for chosen, error, count in ((task, ZeroDivisionError, 20), (copy, KeyError, 50)):
        seen = []
        with pytest.raises(error):
            for block, _ in run(inputs(), chosen, block_size=1, threads=3):
                seen.append(block.offset)
        assert seen == list(range(count))


def test_a_small_job_runs_on_the_callers_thread(tmp_path):
    names = [name for name, _ in write(tmp_path, [b"a"] * 20)]
    results = run([ExplicitPaths(names)], lambda _: threading.get_ident(), threads=8)
    assert [thread for _, thread in results] == [threading.get_ident()]


@pytest.mark.parametrize("mode", IO_MODES)
def test_paths_start_from_the_callers_directory(tmp_path, mode):
    (tmp_path / "x:/y").mkdir(parents=True)
    files = [(b"top", b"1\n"), (b"x:/a", b"2\n"), (b"x:/large", b"3\n" * 50), (b"x://y/no-url", b"4\n")]
    for name, text in files:
        (tmp_path / name.decode()).write_bytes(text)
    ctx = process_context().replace(cwd=Directory().enter(bytes(tmp_path)))
    assert read_all([ExplicitPaths([name for name, _ in files])], ctx=ctx, io=mode, block_size=20) == files


def test_cancellation_ends_an_endless_run():
    ctx = process_context()
    results = run([ExplicitPaths([b"/dev/zero"])], copy, ctx, block_size=64, threads=2)
    next(results)
    ctx.cancellation.set()
    with pytest.raises(Cancelled):
        next(results)


def test_cancellation_ends_the_wait_for_an_idle_pipe_and_is_not_taken_for_its_end():
    ctx, (out, into) = process_context(), os.pipe()
    timer = threading.Timer(0.05, ctx.cancellation.set)
    timer.start()
    with pytest.raises(Cancelled):
        next(run([Descriptor(b"-", out)], copy, ctx))
    timer.join()
    os.close(into)
    os.close(out)


def stamp_of(path):
    with open(path, "rb") as file:
        return _native.stamp_at(file.fileno(), b"")


@pytest.mark.parametrize("block_size", [2, 100], ids=["in pieces", "whole"])
def test_a_file_that_is_not_that_of_its_stamp_is_flagged(tmp_path, block_size):
    [(one, _), (other, _)] = write(tmp_path, [b"abc", b"abc"])
    for stamped, expected in ((one, False), (other, True)):
        batch = Batch(one + b"\0", 1, stamps=stamp_of(stamped))
        blocks = [block for block, _ in run([batch], copy, block_size=block_size)]
        assert {(block.stamp_mismatch, block.origin) for block in blocks} == {(expected, batch)}


@pytest.mark.parametrize("block_size", [4, 4096])
def test_planned_ranges_are_read_only_while_the_file_has_its_stamp(tmp_path, block_size):
    [(name, text)] = write(tmp_path, [b"one\ntwo\nthree and more\n"])
    plan = ReadPlan(Batch(name + b"\0", 1, stamps=stamp_of(name)), struct.pack("4I", 0, 4, 8, 1))
    found = [(block.lines_before, parts[0][1]) for block, parts in run([plan], copy, block_size=block_size)]
    assert found == ([(1, b"two\n"), (0, b"")] if block_size == 4 else [(None, b"\0\0\0\0two\n" + bytes(15))])
    write(tmp_path, [text + b"four\n"])
    assert read_all([plan], block_size=block_size) == [(name, text + b"four\n")]


def test_runs_that_share_a_pool_reuse_its_buffers(tmp_path):
    [(name, _)] = write(tmp_path, [b"a"])

    def buffer_of(**values):
        [(_, buffer)] = run([ExplicitPaths([name])], lambda block: block.data.obj, **values)
        return buffer

    pool = BufferPool()
    first = buffer_of(buffers=pool)
    assert buffer_of(buffers=pool, block_size=10) is not first
    assert buffer_of(buffers=pool) is first
    assert buffer_of() is not first


@pytest.mark.parametrize(("most", "kept"), [(0, 0), (199, 0), (200, 1), (400, 2), (9999, 3)])
def test_a_trimmed_pool_keeps_the_newest_buffers_that_fit(most, kept):
    pool = BufferPool()
    buffers = [pool.take(size) for size in (300, 200, 200)]
    for buffer in buffers:
        pool.give_back(buffer)
    pool.trim(most)
    reused = [pool.take(len(buffer)) is buffer for buffer in reversed(buffers)]
    assert reused == [True] * kept + [False] * (3 - kept)
