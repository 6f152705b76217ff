"""Simulated power cuts for the pool. A kill leaves the page cache whole, so it cannot test ordering.

`Recorder` notes each write, barrier and change of name that the real code makes on a real file. `violations`
replays the notes onto a model of a disk, and just before every barrier opens what a power cut could leave.
"""

import itertools
import math
import os
import random
from dataclasses import dataclass, field

from dejafind import pool
from dejafind.pool import media

BARRIERS = ("msync", "fence", "sync directory")
LINE = 64
NO_POOL = "no pool"


class Killed(BaseException):
    """Ends a writer at a barrier, as SIGKILL would."""


class Recorder:
    def __init__(self, monkeypatch, path):
        self.path = str(path)
        self.events = []
        self.kill_in = None  # barriers to let pass first
        self.pins = {}
        self._after(monkeypatch, "pwrite", lambda fd, data, at: ("pwrite", self._file(fd), at, bytes(data)))
        self._after(monkeypatch, "ftruncate", lambda fd, size: ("truncate", self._file(fd), size))
        self._after(monkeypatch, "posix_fallocate", lambda fd, at, n: ("allocate", self._file(fd), at + n))
        self._after(monkeypatch, "fsync", lambda fd: ("sync directory",))
        for name in ("link", "rename"):
            self._after(monkeypatch, name, self._named)
        real_map = media.Medium.map

        def map_and_watch(medium, end):
            real_map(medium, end)
            if not isinstance(medium._mapping, _WatchedMapping):
                medium._mapping = _WatchedMapping(medium._mapping, self._file(medium.descriptor), self)

        monkeypatch.setattr(media.Medium, "map", map_and_watch)

    def note(self, *event):
        if event[0] in BARRIERS and self.kill_in is not None:
            self.kill_in -= 1
            if self.kill_in < 0:
                self.kill_in = None
                self.events.append(("killed",))
                raise Killed
        self.events.append(event)

    def _after(self, monkeypatch, name, describe):
        real = getattr(os, name)

        def call(*arguments, **keywords):
            result = real(*arguments, **keywords)
            if event := describe(*arguments):
                self.note(*event)
            return result

        monkeypatch.setattr(os, name, call)

    def _named(self, source, name):
        return ("name", os.stat(name).st_ino) if name == self.path else None

    def _file(self, descriptor):
        return os.fstat(descriptor).st_ino


class _WatchedMapping:
    def __init__(self, mapping, file, recorder):
        self._mapping, self._file, self._note = mapping, file, recorder.note
        self.populate = mapping.populate
        recorder.pins[file] = mapping  # so that no later file gets the same inode number

    def store(self, offset, data, method):
        self._mapping.store(offset, data, method)
        self._note("store", self._file, offset, bytes(data))

    def flush(self, offset, length, method):
        self._note("flush", self._file, offset, length)

    def fence(self):
        self._note("fence")

    def msync(self, offset, length):
        self._note("msync", self._file, offset, length)


@dataclass
class _Write:
    offset: int
    data: bytes
    flushing: bool  # the next fence makes it durable

    def overwrite(self, later):
        """A line has one value, so what was stored over cannot reach the medium afterwards."""
        image = bytearray(self.offset) + self.data
        _put(image, later.offset, later.data)
        self.data = bytes(image[self.offset :][: len(self.data)])

    def within(self, offset, length):
        return offset <= self.offset and self.offset + len(self.data) <= offset + length


@dataclass
class _File:
    durable: bytearray = field(default_factory=bytearray)
    sizes: list = field(default_factory=lambda: [0])  # the durable size, then each one since
    pending: list = field(default_factory=list)

    def persist(self, covered):
        left = []
        for write in self.pending:
            if covered(write):
                _put(self.durable, write.offset, write.data)
                for earlier in left:
                    earlier.overwrite(write)
            else:
                left.append(write)
        self.pending = left

    def image(self, pieces, size):
        image = bytearray(self.durable)
        for offset, data in pieces:
            _put(image, offset, data)
        return bytes(image[:size]).ljust(size, b"\0")

    def cached(self):
        return self.image([(write.offset, write.data) for write in self.pending], self.sizes[-1])

    def images(self, chance):
        whole = [(write.offset, write.data) for write in self.pending]
        choices = [[], whole]
        for i in range(len(whole)):
            choices += [whole[i : i + 1], whole[:i] + whole[i + 1 :]]
        for _ in range(12 if whole else 0):
            pieces = [piece for write in whole for piece in _surviving_pieces(*write, chance)]
            chance.shuffle(pieces)
            choices.append(pieces)
        for pieces, size in itertools.product(choices, {self.sizes[0], self.sizes[-1]}):
            yield self.image(pieces, size)


def _put(image, offset, data):
    image += bytes(max(0, offset - len(image)))
    image[offset : offset + len(data)] = data


def _surviving_pieces(offset, data, chance):
    """The pieces of a write that arrive: all of it, or only some lines, some of them torn."""
    if chance.random() < 0.4:
        yield offset, data
        return
    step = LINE * (1 + len(data) // 4096)
    for at in range(0, len(data), step):
        fate = chance.random()
        if fate < 0.7:
            yield offset + at, data[at : at + step]
        elif fate < 0.85:
            yield offset + at, data[at : at + 8 * chance.randrange(1, 8)]


class Disk:
    def __init__(self):
        self.files = {}
        self.names = [None]  # the file that durably has the pool's name, then each one since
        self.allowed = [NO_POOL]  # the last state acknowledged, then each one tried since

    def apply(self, event):
        match event:
            case ("pwrite" | "store" as kind, number, offset, data):
                file = self.files.setdefault(number, _File())
                file.pending.append(_Write(offset, data, flushing=kind == "store"))
                if kind == "pwrite":
                    file.sizes.append(max(file.sizes[-1], offset + len(data)))
            case ("allocate", number, end):  # under MAP_SYNC, the fault that follows persists the size
                file = self.files.setdefault(number, _File())
                file.sizes = [max(file.sizes[-1], end)]
            case ("truncate", number, size):
                self.files[number].sizes.append(size)
            case ("flush", number, offset, length):
                file = self.files[number]
                file.pending.append(_Write(offset, file.cached()[offset : offset + length], flushing=True))
            case ("fence",):
                for file in self.files.values():
                    file.persist(lambda write: write.flushing)
            case ("msync", number, offset, length):
                file = self.files[number]
                length = math.inf if offset + length >= file.sizes[-1] else length
                file.persist(lambda write: write.within(offset, length))
                del file.sizes[:-1]
            case ("killed",):  # it may have died before its flushes, too
                for file in self.files.values():
                    for write in file.pending:
                        write.flushing = False
            case ("name", number):
                self.names.append(number)
            case ("sync directory",):
                del self.names[:-1]
            case ("trying", state):
                self.allowed.append(state)
            case ("acknowledged",):
                del self.allowed[:-1]
            case _:
                raise AssertionError(event)

    def as_the_kernel_sees_it(self):
        return self.files[self.names[-1]].cached()

    def after_a_power_cut(self, chance):
        for number in self.names:
            yield from [None] if number is None else self.files[number].images(chance)


def violations(events, scratch, read_state):
    """Yield each state, or error, that a power cut could leave and that the pool does not allow."""
    disk, chance = Disk(), random.Random(0)
    for index, event in enumerate([*events, ("fence",)]):
        if event[0] in BARRIERS or events[index - 1] == ("acknowledged",):
            for image in set(disk.after_a_power_cut(chance)):
                state = NO_POOL if image is None else _state_of(image, scratch, read_state)
                if state not in disk.allowed:
                    yield f"before event {index}, {event[0]}: {str(state)[:200]}"
        disk.apply(event)


def _state_of(image, scratch, read_state):
    scratch.unlink(missing_ok=True)
    scratch.write_bytes(image)
    try:
        with pool.open(scratch) as opened:
            return read_state(opened)
    except pool.PoolError as error:
        return error
