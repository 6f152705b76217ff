"""`open` on local files, and on URLs that are not HTTP."""

import ctypes
import errno
import fcntl
import io
import mmap
import os
import threading

import pytest
from extras import lacking
from faulty_http import noise, workers

from dejafind import readahead

DATA = noise(2_500_001)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    return tmp_path / "data"


@pytest.fixture
def direct_path(path):
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECT))
    except OSError:
        lacking("a temporary directory with O_DIRECT")
    return path


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda path: path, lambda path: f"file://{path}"])
@pytest.mark.parametrize("direct", [False, True])
def test_behaves_as_a_file(path, spell, direct):
    def use(file):
        buffer = bytearray(1 << 20)
        yield from (file.read(5), file.readline(), file.tell(), file.seek(-7, os.SEEK_END), file.read(100))
        yield from (
            file.seek(3),
            file.readinto(buffer),
            bytes(buffer),
            file.seek(9, os.SEEK_CUR),
            file.read(),
        )
        yield from (file.seek(1 << 40), file.read(1), file.read(), file.seekable(), file.writable())
        with pytest.raises(OSError, match="Invalid argument"):
            file.seek(-1)

    with readahead.open(spell(path), direct=direct) as ours, path.open("rb") as plain:
        assert isinstance(ours, io.BufferedReader)
        assert list(use(ours)) == list(use(plain))
    with pytest.raises(ValueError, match="closed"):
        ours.read(1)


@pytest.mark.parametrize("size", [0, 1, 4095, 4096, 4097, 200_000])
def test_a_small_file_starts_no_thread_and_leaves_no_descriptor(path, size):
    path.write_bytes(DATA[:size])
    threads, descriptors = workers(), set(os.listdir("/proc/self/fd"))
    with readahead.open(path, direct=True) as file:
        assert file.read(1 << 20) == DATA[:size]
        assert workers() <= threads
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)


def test_direct_reading_leaves_the_page_cache_alone(direct_path):
    def cached():
        with (
            direct_path.open("rb", buffering=0) as file,
            mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapped,
        ):
            address = ctypes.addressof(ctypes.c_char.from_buffer(mapped))
            pages = ctypes.create_string_buffer(len(DATA) // 4096 + 1)
            assert ctypes.CDLL(None).mincore(ctypes.c_void_p(address), ctypes.c_size_t(len(DATA)), pages) == 0
            return sum(page & 1 for page in pages.raw)

    with direct_path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if cached():
        lacking("temporary files that can leave the page cache")
    with readahead.open(direct_path, direct=True) as file:
        assert file.read() == DATA
    assert cached() == 0
    direct_path.read_bytes()
    assert cached() > 0


def test_files_without_direct_io_fall_back(tmp_path):
    for name in ("/proc/version", "/sys/devices/system/cpu/possible", "/dev/null"):
        with readahead.open(name, direct=True) as ours, open(name, "rb") as plain:
            assert ours.read() == plain.read()
    os.mkfifo(fifo := tmp_path / "fifo")
    threading.Thread(target=fifo.write_bytes, args=(DATA,), daemon=True).start()
    with readahead.open(fifo, direct=True) as file:
        assert file.read() == DATA


def test_a_file_system_that_refuses_the_read_falls_back(direct_path, monkeypatch):
    real = os.preadv

    def refuse_direct(descriptor, buffers, offset):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, buffers, offset)

    monkeypatch.setattr(os, "preadv", refuse_direct)
    with readahead.open(direct_path, direct=True) as file:
        assert file.read() == DATA


@pytest.mark.parametrize("size", [100, len(DATA), len(DATA) + 1])
@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_changed_file_is_an_error(direct_path, prefix, size):
    os.utime(direct_path, (0, 0))
    with readahead.open(f"{prefix}{direct_path}", direct=True) as file:
        file.read(10)
        direct_path.write_bytes(noise(size, seed=1))
        with pytest.raises(OSError, match="changed while") as raised:
            file.read()
    assert raised.value.errno == errno.ESTALE


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_errors_name_the_file(tmp_path, prefix):
    for name, error in ((f"{tmp_path}/missing", FileNotFoundError), (tmp_path, IsADirectoryError)):
        with pytest.raises(error) as raised:
            readahead.open(f"{prefix}{name}", direct=True)
        assert raised.value.filename == f"{prefix}{name}"


@pytest.mark.parametrize("setting", [{"budget": 100}, {"budget": "1M"}, {"connections": 0}])
def test_bad_settings_are_refused(path, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        readahead.open(path, **setting)
