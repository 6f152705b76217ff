import os
import random
import struct
import subprocess
import sys

import pytest
from extras import lacking
from pool_records import add, records
from trees import drop_root_powers, in_child

from dejafind import _native, pool
from dejafind.pool import Extent, PoolDamaged, PoolError, PoolTooNew

PAYLOADS = [b"one" * 50, b"two" * 200, b"three"]


@pytest.fixture
def image(path):
    for payload in PAYLOADS:
        add(pool.open(path, create=True), payload)
    return bytearray(path.read_bytes())


@pytest.fixture
def image_with_window(path):
    opened = pool.open(path, create=True)
    for payload in PAYLOADS * 2:
        add(opened, payload)
    return bytearray(path.read_bytes())


def replace(path, content):
    path.unlink()
    path.write_bytes(content)


def test_the_format_is_as_documented(image):
    for slot, generation in ((0, 2), (4096, 3)):
        magic, version, checksum, *fields = struct.unpack_from("<8s7Q", image, slot)
        offset, length, data_checksum = struct.unpack_from("<3Q", image, slot + 64)
        assert (magic, version, fields) == (
            b"DEJAPOOL",
            1,
            [generation, offset + length, offset + length, 24, 0],
        )
        assert checksum == _native.checksum(image[slot + 24 : slot + 64 + 24])
        assert data_checksum == _native.checksum(image[offset : offset + length])
        assert image[offset + 24 : offset + length] == PAYLOADS[generation - 1]


def test_small_commits_are_as_documented(image_with_window):
    image = image_with_window
    generation, end, window_end = struct.unpack_from("<3Q", image, 24)
    assert (generation, window_end) == (2, end + 32768)
    for wanted in range(3, 7):
        head = end + -end % 64
        checksum, generation, end, root_length = struct.unpack_from("<4Q", image, head)
        assert (checksum, generation, root_length) == (_native.checksum(image[head + 8 : end]), wanted, 24)
        assert Extent.from_bytes(image, end - root_length).offset == head + 64
    assert not any(image[end:])


def test_a_window_cut_short_is_refused_on_opening(path, image_with_window):
    replace(path, image_with_window[:-32000])
    with pytest.raises(PoolDamaged, match="cut short"):
        pool.open(path)


@pytest.mark.kernels
def test_a_fuzzed_window_gives_an_earlier_commit(path, image_with_window):
    chance, counts = random.Random(0), set()
    (start,) = struct.unpack_from("<Q", image_with_window, 32)
    for _ in range(1000):
        mutant = bytearray(image_with_window)
        at = start + chance.randrange(0, 1800, 8)
        mutant[at : at + 8] = chance.choice([0, 3, 4033, start, 2**64 - 1]).to_bytes(8, "little")
        replace(path, mutant)
        found = records(pool.open(path))
        assert found == (PAYLOADS * 2)[: len(found)]
        counts.add(len(found))
    assert counts == {2, 3, 4, 5, 6}


def test_a_file_cut_short_is_refused_on_opening(path, image):
    for size in (0, 7, 100, 4096, 8191, 8192, len(image) - 1):
        replace(path, image[:size])
        with pytest.raises(PoolDamaged, match=r"cut short|not a pool"):
            pool.open(path, create=True)


def test_a_newer_format_is_left_alone(path, image):
    early = pool.open(path)
    image[8] = image[4096 + 8] = 2
    replace(path, image)
    for attempt in (lambda: pool.open(path, create=True), early.transaction, early.rewrite):
        with pytest.raises(PoolTooNew, match="format 2"):
            attempt()
    assert path.read_bytes() == image


@pytest.mark.parametrize("field", [0, 8, 16, 24, 32, 40, 48, 56, 64])
def test_a_damaged_slot_falls_back_to_the_other(path, image, field):
    image[4096 + field] ^= 2
    replace(path, image)
    add(pool.open(path), b"mended")
    assert records(pool.open(path)) == [*PAYLOADS[:2], b"mended"]


def test_two_damaged_slots_are_refused(path, image):
    image[64] ^= 1
    image[4096 + 64] ^= 1
    replace(path, image)
    with pytest.raises(PoolDamaged, match="no whole root"):
        pool.open(path)


def test_damaged_data_is_refused_when_read(path, image):
    replace(path, image.replace(b"two", b"twO", 1))
    with pytest.raises(PoolDamaged, match="checksum"):
        records(pool.open(path))


def test_an_extent_must_lie_in_the_data(path, image):
    for offset, length in ((0, 0), (0, 8), (8192, -1), (8192, len(image)), (2**64 - 1, 2)):
        with pytest.raises(PoolDamaged, match="outside"):
            pool.open(path).read(Extent(offset, length, _native.checksum(image[offset : offset + length])))


@pytest.mark.kernels
def test_fuzzed_files_give_an_earlier_commit_or_an_error(path, image):
    chance, outcomes = random.Random(0), set()
    for _ in range(1500):
        mutant = bytearray(image)
        for _ in range(chance.choice([1, 1, 2, 8])):
            at = chance.choice([0, 4096, chance.randrange(8192, len(image))]) + chance.randrange(96)
            size = chance.choice([1, 1, 8, 512])
            mutant[at : at + size] = chance.choice([bytes(size), b"\xff" * size, chance.randbytes(size), b""])
        replace(path, mutant)
        try:
            found = records(pool.open(path))
        except PoolError as error:
            outcomes.add(type(error))
        else:
            assert found in (PAYLOADS, PAYLOADS[:2])
            outcomes.add(len(found))
    assert outcomes >= {PoolDamaged, 2, 3}


@pytest.mark.kernels
def test_extreme_fields_under_a_right_checksum_stay_in_bounds(path, image):
    chance, opened = random.Random(0), 0
    extreme = [0, 1, 4032, 4033, 8191, 8192, len(image), len(image) + 1, 2**31, 2**63 - 1, 2**63, 2**64 - 1]
    for _ in range(500):
        mutant = bytearray(image)
        for slot in (0, 4096):
            struct.pack_into("<Q", mutant, slot + chance.randrange(24, 88, 8), chance.choice(extreme))
            (root_length,) = struct.unpack_from("<Q", mutant, slot + 48)
            covered = mutant[slot + 24 : slot + 64 + root_length]
            struct.pack_into("<Q", mutant, slot + 16, _native.checksum(covered))
        replace(path, mutant)
        try:
            view = pool.open(path)
            opened += 1
            assert mutant.startswith(view.data)
            assert set(records(view)) <= set(PAYLOADS)
        except PoolDamaged:
            pass
    assert opened > 100


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to("elsewhere"), "symbolic link"),
        (lambda path: path.write_text("some text\n" * 2000), "not a pool"),
    ],
)
def test_other_things_at_the_path_are_refused(path, make, cause):
    make(path)
    with pytest.raises(PoolError, match=cause):
        pool.open(path, create=True)
    assert os.listdir(path.parent) == ["pool"]


def test_another_user_s_pool_is_refused(path, image, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    with pytest.raises(PoolError, match="another user"):
        pool.open(path)


def test_a_read_only_file_can_be_read(path, image):
    def as_an_ordinary_user():
        drop_root_powers()
        opened = pool.open(path, create=True)
        assert records(opened) == PAYLOADS
        with pytest.raises(PermissionError):
            opened.transaction()

    path.chmod(0o400)
    in_child(as_an_ordinary_user)


ON_A_SMALL_DISK = """
import errno, os, subprocess, sys
from pool_records import add, compact, records
from dejafind import pool

def refused(number, action):
    try:
        action()
    except OSError as error:
        assert error.errno == number, error
    else:
        raise AssertionError("it went through")

opened = pool.open("pool", create=True, flush=sys.argv[1])
wanted = [b"a" * 600_000]
add(opened, wanted[0])
"""


def on_a_small_disk(directory, method, code):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    mount = 'mount -t tmpfs -o size=1m tmpfs "$0" && cd "$0" && exec "$@"'
    inside = [*unshare, "sh", "-c", mount, directory]
    if subprocess.run([*inside, "true"], capture_output=True).returncode:
        lacking("the right to make a mount namespace")
    code = f"import sys; sys.path[:] = {sys.path!r}\n{ON_A_SMALL_DISK}{code}"
    subprocess.run([*inside, sys.executable, "-c", code, method], check=True)


def test_a_full_disk_is_an_error_and_loses_nothing(tmp_path, medium):
    code = """
refused(errno.ENOSPC, lambda: add(opened, bytes(600_000)))
refused(errno.ENOSPC, lambda: compact(opened))
def fill():
    while True:
        add(opened, b"b" * 3000)
        wanted.append(b"b" * 3000)
refused(errno.ENOSPC, fill)
refused(errno.ENOSPC, lambda: pool.open("other", create=True, flush=sys.argv[1]))
assert len(wanted) > 130
assert records(opened) == records(pool.open("pool")) == wanted
assert os.listdir() == ["pool"]
"""
    on_a_small_disk(tmp_path, medium, code)


def test_a_hole_on_a_full_disk_is_an_error_too(tmp_path, medium):
    code = """
os.truncate("pool", 5_000_000)
refused(errno.ENOSPC, lambda: add(opened, bytes(600_000)))
assert records(pool.open("pool")) == wanted
"""
    on_a_small_disk(tmp_path, medium, code)


def test_a_read_only_file_system_can_be_read(tmp_path):
    code = """
opened.close()
subprocess.run(["mount", "-o", "remount,bind,ro", os.getcwd()], check=True)
opened = pool.open("pool", create=True)
assert records(opened) == wanted
refused(errno.EROFS, opened.transaction)
"""
    on_a_small_disk(tmp_path, "msync", code)
