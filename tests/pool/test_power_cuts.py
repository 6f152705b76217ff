import random

import pytest
from pool_records import add, compact, records
from power_cuts import BARRIERS, Disk, Killed, Recorder, violations

from dejafind import pool
from dejafind.pool import writer


class History:
    """Does things to a recorded pool, and notes which states a power cut may leave meanwhile."""

    def __init__(self, monkeypatch, path, method):
        # The same paths through the writer as with the real sizes, on files small enough to copy often.
        for name, size in (("_BUFFER_SIZE", 2048), ("_WINDOW", 1024)):
            monkeypatch.setattr(writer, name, size)
        self.recorder = Recorder(monkeypatch, path)
        self.path, self.method, self.state, self.chance = path, method, [], random.Random(1)
        self.recorder.note("trying", [])
        self.reopen()

    def reopen(self):
        self.pool = pool.open(self.path, create=True, flush=self.method)

    def add(self, size):
        payload = self.chance.randbytes(size)
        self._attempt([*self.state, payload], lambda: add(self.pool, payload))

    def compact(self):
        self._attempt(self.state[-2:], lambda: compact(self.pool, slice(-2, None)))

    def killed(self, after_barriers, action):
        self.recorder.kill_in = after_barriers
        with pytest.raises(Killed):
            action()
        self.reopen()
        self.state = records(self.pool)

    def _attempt(self, state, action):
        self.recorder.note("trying", state)
        action()
        self.recorder.note("acknowledged")
        self.state = state

    def violations(self, without=None):
        events = [event for i, event in enumerate(self.recorder.events) if i != without]
        return violations(events, self.path.with_name("after the cut"), records)

    def barriers(self):
        return [i for i, event in enumerate(self.recorder.events) if event[0] in BARRIERS]


@pytest.fixture
def history(monkeypatch, path, medium):
    return History(monkeypatch, path, medium)


@pytest.fixture
def lifetime(history):
    """Creation, a first commit, a run of small ones that outgrows its window, a large one, a compaction."""
    for size in (300, 100, 100, 400, 100, 400, 10, 5000):
        history.add(size)
    history.reopen()
    history.add(100)
    history.compact()
    return history


def test_the_recorder_sees_every_write(lifetime, path):
    disk = Disk()
    for event in lifetime.recorder.events:
        disk.apply(event)
    assert disk.as_the_kernel_sees_it() == path.read_bytes()


def test_a_cut_leaves_the_last_commit_or_the_next(lifetime):
    for _ in range(3):
        lifetime.add(100)
    assert list(lifetime.violations()) == []


def test_every_barrier_is_needed(lifetime):
    barriers = lifetime.barriers()
    assert len(barriers) >= 15
    assert [i for i in barriers if not any(lifetime.violations(without=i))] == []


def test_a_run_of_small_commits_takes_one_barrier_each(history):
    history.add(10)
    history.add(10)
    before = len(history.barriers())
    for _ in range(4):
        history.add(10)
    assert len(history.barriers()) == before + 4


@pytest.mark.parametrize(("size", "barriers"), [(100, 0), (5000, 0), (5000, 1)])
def test_a_cut_after_a_writer_was_killed_in_a_commit(history, size, barriers):
    for _ in range(3):
        history.add(100)
    history.killed(barriers, lambda: history.add(size))
    history.add(100)
    history.add(100)
    assert list(history.violations()) == []


@pytest.mark.parametrize("barriers", [0, 1])
def test_a_cut_after_a_writer_was_killed_in_a_compaction(history, barriers):
    for _ in range(3):
        history.add(100)
    history.killed(barriers, history.compact)
    history.add(100)
    assert list(history.violations()) == []


def test_commits_after_a_damaged_one_stay_lost(path, medium):
    with pool.open(path, create=True, flush=medium) as first:
        for payload in (b"one", b"two", b"lost", b"four", b"five"):
            add(first, payload)
    path.write_bytes(path.read_bytes().replace(b"lost", bytes(4)))
    second, wanted = pool.open(path, flush=medium), [b"one", b"two"]
    for payload in (b"lost", b"four", b"FIVE"):
        assert records(pool.open(path)) == wanted
        add(second, payload)
        wanted.append(payload)
    assert records(pool.open(path)) == wanted


def test_appended_bytes_cannot_be_mistaken_for_a_commit(path):
    opened = pool.open(path, create=True)
    add(opened, b"one")
    add(opened, b"two")
    before, start = path.read_bytes(), opened.size + -opened.size % 64
    add(opened, b"three")
    small_commit = bytes(opened.data[start:])
    opened.close()
    path.write_bytes(before)
    with pool.open(path).transaction() as transaction:
        transaction.append(small_commit, bytes(1 << 20))  # long enough to be written at once
        assert records(pool.open(path)) == [b"one", b"two"]


def test_abandoned_bytes_cannot_be_mistaken_for_a_commit(tmp_path):
    model, opened = (pool.open(tmp_path / name, create=True) for name in "ab")
    for payload in (b"one", b"two"):
        add(model, payload)
        add(opened, payload)
    for payload in (b"three", b"four"):
        add(model, payload)
    with pytest.raises(KeyError), opened.transaction() as transaction:
        start = transaction.append().offset
        transaction.append(model.data[start:], bytes(1 << 20))
        raise KeyError
    add(opened, b"three")
    assert records(pool.open(opened.path)) == [b"one", b"two", b"three"]
