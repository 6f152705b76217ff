"""Runs of the pipeline over files that a test writes."""

import os
import time

from dejafind.blocks import pipeline
from dejafind.context import process_context
from dejafind.query.reading import ReadSpec


def run(inputs, task, ctx=None, *, io="auto", block_size=0, madvise=None, **others):
    read = ReadSpec(io=io, block_size=block_size, madvise=madvise)
    return pipeline.run(inputs, task, read, ctx or process_context(), **others)


def copy(block):
    return [(name, bytes(data)) for name, data in map(block.part, range(block.count))]


def read_all(inputs, cuts=b"", **values):
    """Each file's name and bytes, checking on the way what is promised of pieces."""
    files = []
    is_open = False
    for block, parts in run(inputs, copy, cuts=cuts, **values):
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
