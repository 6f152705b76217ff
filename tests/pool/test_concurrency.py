import os
import random
import signal
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from pool_records import add, compact, push, records

from dejafind import pool
from dejafind.pool import PoolBusy, PoolError

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def in_child(work, *arguments):
    if child := os.fork():
        return child
    try:
        work(*arguments)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def numbered(number):
    return b"%d," % number * (60_000 if number % 29 == 5 else 10)


def count_up(opened):
    """Add the next number. A lost update or a mixture of two commits breaks the sequence."""
    with opened.transaction(wait=True) as transaction:
        number = len(records(transaction.base))
        push(transaction, numbered(number))
    if number % 7 == 6:
        compact(opened, wait=True)
    return number


def count_of(path):
    found = records(pool.open(path, create=True))
    assert found == [numbered(number) for number in range(len(found))]
    return len(found)


def test_many_creators_writers_and_readers(path, medium):
    def write():
        opened = pool.open(path, create=True, flush=medium)
        for _ in range(10):
            count_up(opened)

    def read():
        counts = [count_of(path) for _ in range(60)]
        assert counts == sorted(counts)

    children = [in_child(work) for work in [write, write, read] * 3]
    assert [status_of(child) for child in children] == [0] * 9
    assert count_of(path) == 60
    assert os.listdir(path.parent) == ["pool"]


def test_threads_that_share_a_pool_take_turns(path, medium):
    opened = pool.open(path, create=True, flush=medium)
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(count_up, [opened] * 40)) == list(range(40))
    assert count_of(path) == 40


def test_a_killed_writer_loses_nothing_it_acknowledged(path, medium):
    def write(pipe):
        opened = pool.open(path, create=True, flush=medium)
        while True:
            os.write(pipe, b"%d\n" % (count_up(opened) + 1))

    chance = random.Random(0)
    for _ in range(15):
        reading, writing = os.pipe()
        child = in_child(write, writing)
        os.close(writing)
        with open(reading) as acknowledged:
            first = acknowledged.readline()
            time.sleep(chance.random() * 0.004)
            os.kill(child, signal.SIGKILL)
            assert status_of(child) == -signal.SIGKILL
            last = int([first, *acknowledged][-1])
        assert count_of(path) in (last, last + 1)
    add(pool.open(path), b"the lock is free")
    assert os.listdir(path.parent) == ["pool"]


@pytest.mark.parametrize("begin", [pool.Pool.transaction, pool.Pool.rewrite])
def test_a_child_can_neither_commit_nor_undo_its_parent_s_transaction(path, begin):
    def use_the_parents_transaction():
        with pytest.raises(PoolError, match="parent"):
            transaction.append(b"a")
        with pytest.raises(PoolError, match="parent"):
            transaction.__exit__(None, None, None)
        with pytest.raises(PoolBusy):
            opened.transaction()

    opened = pool.open(path, create=True)
    with begin(opened) as transaction:
        push(transaction, b"p" * 500_000)
        assert status_of(in_child(use_the_parents_transaction)) == 0
        assert records(pool.open(path)) == []
    assert records(pool.open(path)) == [b"p" * 500_000]


def test_an_orphan_does_not_keep_its_killed_parent_s_lock(path):
    (started, tell_started), (finish, tell_finish) = os.pipe(), os.pipe()

    def outlive_the_parent():
        os.close(tell_finish)
        os.write(tell_started, b".")
        os.read(finish, 1)

    def die_in_a_transaction():
        with pool.open(path, create=True).transaction() as transaction:
            push(transaction, bytes(500_000))
            in_child(outlive_the_parent)
            os.read(started, 1)
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        assert status_of(in_child(die_in_a_transaction)) == -signal.SIGKILL
        add(pool.open(path), b"free")
    finally:
        for descriptor in (started, tell_started, finish, tell_finish):
            os.close(descriptor)
    assert records(pool.open(path)) == [b"free"]
