import array
import errno
import gc
import os
import pickle
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pool_records import add, compact, push, records

from dejafind import _native, pool
from dejafind.pool import Extent, PoolBusy, PoolError


@pytest.fixture(params=["unnamed staging", "named staging"])
def staging(request, monkeypatch):
    """Runs the test twice: as it is, and as on a file system without O_TMPFILE, such as NFS."""
    real_open = os.open

    def open_without_tmpfile(path, flags, *rest, **keywords):
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "not supported")
        return real_open(path, flags, *rest, **keywords)

    if request.param == "named staging":
        monkeypatch.setattr(os, "open", open_without_tmpfile)


def test_a_new_pool_is_empty_and_private(path, staging):
    with pool.open(path, create=True) as new:
        assert (new.root, new.generation, new.size) == (b"", 0, 8192)
    assert path.stat().st_mode & 0o777 == 0o600
    assert os.listdir(path.parent) == ["pool"]


def test_a_missing_pool_is_not_created_unasked(path):
    with pytest.raises(FileNotFoundError):
        pool.open(path)


@pytest.mark.kernels
def test_what_is_appended_is_read_back(path, method):
    chance = random.Random(0)
    shapes = [
        [],
        [0],
        [1],
        [63, 2],
        [255],
        [256],
        [4097],
        [200_000],
        [100_000] * 3,
        [3, 2_100_000, 0, 5],
        [9],
    ]
    wanted = {}
    with pool.open(path, create=True, flush=method) as writing:
        assert writing.flush_method == method
        with writing.transaction() as transaction:
            for shape in shapes:
                parts = [chance.randbytes(size) for size in shape]
                wanted[transaction.append(*parts)] = b"".join(parts)
        for view in (writing, pool.open(path)):
            assert view.generation == 1
            assert view.size == len(view.data)
            for extent, data in wanted.items():
                assert extent.offset % 64 == 0
                assert bytes(view.read(extent)) == data
                assert bytes(view.data[extent.offset :][: extent.length]) == data


def test_any_contiguous_buffer_can_be_appended(path):
    numbers = array.array("Q", range(5))
    with pool.open(path, create=True) as opened:
        with opened.transaction() as transaction:
            extent = transaction.append(numbers, bytearray(b"a"), memoryview(b"bc")[1:])
        assert opened.read(extent) == numbers.tobytes() + b"ac"
        assert opened.read(extent).readonly


def test_an_extent_packs_into_24_bytes():
    extent = Extent(8192, 3, 2**64 - 1)
    assert Extent.from_bytes(b"odd" + bytes(extent), 3) == extent
    for at in (-30, -1, 1, 100):
        with pytest.raises(pool.PoolDamaged):
            Extent.from_bytes(bytes(extent), at)


def test_the_root_has_a_limit(path):
    with pool.open(path, create=True).transaction() as transaction:
        transaction.root = b"r" * 4032
        with pytest.raises(ValueError, match="at most 4032"):
            transaction.root = b"r" * 4033
    assert pool.open(path).root == b"r" * 4032


@pytest.mark.parametrize("begin", [pool.Pool.transaction, pool.Pool.rewrite])
def test_an_exception_leaves_no_trace(path, medium, staging, begin):
    opened = pool.open(path, create=True, flush=medium)
    add(opened, b"kept")
    before = path.read_bytes()
    with pytest.raises(KeyError), begin(opened) as transaction:
        push(transaction, b"x" * 1_000_000)
        raise KeyError
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["pool"]
    add(opened, b"next")
    assert records(opened) == [b"kept", b"next"]


def test_a_transaction_that_changes_nothing_writes_nothing(path):
    opened = pool.open(path, create=True)
    before = path.read_bytes()
    with opened.transaction():
        pass
    assert path.read_bytes() == before


def test_a_view_outlives_commits_compaction_removal_and_closing(path, medium, staging):
    writing = pool.open(path, create=True, flush=medium)
    add(writing, b"first")
    reading, held = pool.open(path), writing.read(Extent.from_bytes(writing.root))
    add(writing, bytes(3_000_000))
    add(writing, b"last")
    compact(writing, slice(-1, None))
    assert records(writing) == records(pool.open(path)) == [b"last"]
    assert (writing.generation, path.stat().st_size) == (4, 8192 + 28)
    assert os.listdir(path.parent) == ["pool"]
    path.unlink()
    writing.close()
    assert records(reading) == [b"first"]
    assert held[-5:] == b"first"


def test_a_transaction_starts_from_the_latest_file_and_commit(path, medium):
    early, other = pool.open(path, create=True, flush=medium), pool.open(path)
    add(early, b"a")
    add(other, b"b")
    compact(other, slice(1, None))
    add(other, b"c")
    with early.transaction() as transaction:
        assert records(transaction.base) == [b"b", b"c"]
        push(transaction, b"d")
        assert records(early) == [b"a"]
    assert records(early) == [b"b", b"c", b"d"]


def test_a_rewrite_does_not_bring_back_a_removed_pool(path, staging):
    with pool.open(path, create=True).rewrite() as transaction:
        push(transaction, b"a")
        path.unlink()
    assert os.listdir(path.parent) == []


def test_the_next_writer_removes_a_killed_one_s_staged_file(path):
    opened = pool.open(path, create=True)
    path.with_name("pool.new").write_bytes(b"half")
    add(opened, b"a")
    assert os.listdir(path.parent) == ["pool"]


def test_there_is_one_writer_at_a_time(path):
    opened = pool.open(path, create=True)
    with opened.transaction():
        for begin in (opened.transaction, opened.rewrite, pool.open(path).transaction):
            with pytest.raises(PoolBusy):
                begin()
    opened.transaction()  # dropped at once, which frees the lock
    add(opened, b"a")


def test_an_ended_transaction_and_a_closed_pool_are_refused(path):
    with pool.open(path, create=True) as opened, opened.transaction() as transaction:
        extent = transaction.append(b"a")
    for late in (lambda: transaction.append(b"b"), lambda: opened.read(extent), opened.transaction):
        with pytest.raises(PoolError, match=r"has ended|is closed"):
            late()


def test_nothing_is_left_open_or_mapped(path, medium):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    with pool.open(path, create=True, flush=medium) as opened:
        add(opened, b"a")
        compact(opened)
        add(opened, b"b")
    add(pool.open(path), b"c")
    assert len(os.listdir("/proc/self/fd")) == before
    assert str(path.parent) not in Path("/proc/self/maps").read_text()


def test_a_relative_path_survives_chdir(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    opened = pool.open(b"pool", create=True)
    monkeypatch.chdir("/")
    add(opened, b"a")
    assert records(pool.open(path)) == [b"a"]


def test_a_method_the_cpu_lacks_is_refused(path):
    with pytest.raises(PoolError, match="no flush method 'pcommit'"):
        pool.open(path, create=True, flush="pcommit")
    assert not path.exists()


def test_cache_lines_are_chosen_on_dax_alone(path):
    opened = pool.open(path, create=True)
    mount = subprocess.run(["stat", "-c%m", path], capture_output=True, text=True).stdout.strip()
    options = [
        line.split()[3] for line in Path("/proc/mounts").read_text().splitlines() if f" {mount} " in line
    ]
    dax = bool(options and re.search(r"\bdax(=always)?(,|$)", options[-1]))
    assert opened.flush_method == (_native.flush_methods()[0] if dax else "msync")


@pytest.mark.kernels
@pytest.mark.parametrize("method", _native.flush_methods())
def test_a_store_changes_just_its_bytes(path, method):
    path.write_bytes(bytes(1024))
    chance, wanted = random.Random(0), bytearray(1024)
    with path.open("r+b") as file:
        mapping, _ = _native.map_file(file.fileno(), 1024, True)
        read_only, _ = _native.map_file(file.fileno(), 1024, False)
    for _ in range(500):
        at, data = chance.randrange(600), chance.randbytes(chance.randrange(400))
        mapping.store(at, data, method)
        mapping.fence()
        wanted[at : at + len(data)] = data
        assert bytes(read_only) == wanted
    for target, at in ((mapping, -1), (mapping, 1023), (read_only, 0)):
        with pytest.raises(ValueError, match=r"outside|read-only"):
            target.store(at, b"ab", method)


def test_reading_imports_next_to_nothing(path):
    pool.open(path, create=True)
    code = "import errno, os, sys; old = {*sys.modules}; import dejafind.pool as p; p.open(sys.argv[1]);"
    code += "print(*sorted({*sys.modules} - old))"
    loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert loaded == [f"dejafind{name}" for name in ("", "._native", ".errors", ".pool", ".pool.reader")]


def test_pickles_of_the_first_release_still_load():
    extent = Extent(8192, 3, 7)
    assert pickle.loads(b"cdejafind.pool.reader\nExtent\n(I8192\nI3\nI7\ntR.") == extent
    for error in (PoolError, PoolBusy, pool.PoolDamaged, pool.PoolTooNew):
        assert pickle.loads(b"cdejafind.pool.reader\n%s\n." % error.__name__.encode()) is error


def test_an_extent_that_this_view_has_not_committed_is_no_damage(path):
    def assert_refused(view, extent, reason):
        with pytest.raises(PoolError, match=reason) as raised:
            view.read(Extent.from_bytes(bytes(extent)))
        assert type(raised.value) is PoolError

    with pool.open(path, create=True) as opened, pool.open(path) as earlier:
        with opened.transaction() as transaction:
            kept = transaction.append(b"kept")
            assert_refused(opened, kept, "not committed")
            assert_refused(transaction.base, kept, "not committed")
        assert_refused(earlier, kept, "open the pool again")
        for begin in (opened.transaction, opened.rewrite):
            with pytest.raises(KeyError), begin() as transaction:
                dropped = transaction.append(b"gone")
                assert_refused(opened, dropped, "not committed")
                raise KeyError
            assert_refused(opened, dropped, "not committed")
        assert opened.read(kept) == b"kept"
