import errno
import io
import os
import random
import threading
import time

import pytest

from dejafind.blocks import defaults
from dejafind.blocks.inputs import Descriptor, ExplicitPaths, ReadOptions, Stream
from dejafind.blocks.pipeline import run
from dejafind.query import Batch

pytestmark = pytest.mark.kernels


def options(**values):
    chosen = ReadOptions()
    vars(chosen).update(values)
    return chosen


def copy(block):
    return [(name, bytes(data)) for name, data in map(block.part, range(block.count))]


def read_all(inputs, cuts=b"", **values):
    """Each file's name and bytes, checking on the way what is promised of pieces."""
    files = []
    is_open = False
    for block, parts in run(inputs, copy, options(**values), cuts=cuts):
        assert block.first != is_open
        is_open = not block.last
        if block.first:
            files += parts
            continue
        name, before = files[-1]
        if parts[0][1]:
            assert block.offset == len(before)
            assert not cuts or before[-1] in cuts
        files[-1] = name, before + parts[0][1]
    assert not is_open
    return files


def write(directory, texts):
    files = [(os.fsencode(directory / f"{number}"), text) for number, text in enumerate(texts)]
    for name, text in files:
        with open(name, "wb") as file:
            file.write(text)
    return files


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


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
        options(block_size=16, threads=1),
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
        for block, _ in run([ExplicitPaths(names), Descriptor(b"-", 9999)], copy, options())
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
        options(),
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
    results = run([Descriptor(b"-", out)], copy, options(io=mode, threads=3), cuts=b"\n")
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
    for block, parts in run([ExplicitPaths([name])], copy, options(block_size=6, threads=1), cuts=b"\n"):
        if block.first:
            write(tmp_path, [new_text])
        text += parts[0][1]
    assert (text, block.last) == (new_text, True)


def test_the_rest_of_an_endless_source_can_be_skipped(tmp_path):
    [(name, _)] = write(tmp_path, [b"a"])
    names = []
    for block, parts in run([ExplicitPaths([b"/dev/zero", name])], copy, options(block_size=64, threads=2)):
        names.append(parts[0][0])
        if len(names) == 5:
            block.source.skip_rest()
    assert names == [b"/dev/zero"] * 5 + [name]


@pytest.mark.parametrize("mode", ["read", "blocked"])
def test_work_pauses_for_a_stalled_taker_and_ends_when_it_leaves(tmp_path, mode):
    [(name, _)] = write(tmp_path, [b"x" * 10_000])
    started = []
    results = run(
        [ExplicitPaths([name])],
        started.append,
        options(io=mode, block_size=1, threads=3),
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
            for block, _ in run(inputs(), chosen, options(block_size=1, threads=3)):
                seen.append(block.offset)
        assert seen == list(range(count))


def test_a_small_job_runs_on_the_callers_thread(tmp_path):
    names = [name for name, _ in write(tmp_path, [b"a"] * 20)]
    results = run([ExplicitPaths(names)], lambda _: threading.get_ident(), options(threads=8))
    assert [thread for _, thread in results] == [threading.get_ident()]
