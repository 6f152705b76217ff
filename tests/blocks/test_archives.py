"""Restart points: the text from each is the rest of the archive's text."""

import bz2
import gzip
import lzma
import os
import random
import subprocess
import zlib

import pytest

from dejafind.blocks import archives
from dejafind.blocks.archives import BadRestartPoint, DamagedArchive, RestartPoint

RANDOM = random.Random(0)
TEXT = b"".join(b"%d GET /orders/%x ok\n" % (line, RANDOM.getrandbits(40)) for line in range(12_000))
NOISE = RANDOM.randbytes(70_000)


def packed_by(*command, text=TEXT):
    return subprocess.run([*command, "-c"], input=text, capture_output=True, check=True).stdout


def small_blocks(text):
    """A gzip member with blocks of every type, which start at every bit of a byte."""
    packer = zlib.compressobj(6, wbits=31, memLevel=3)
    flushes = [zlib.Z_BLOCK, zlib.Z_BLOCK, zlib.Z_PARTIAL_FLUSH, zlib.Z_SYNC_FLUSH]
    parts = [text[at : at + 9001] for at in range(0, len(text), 9001)]
    packed = [packer.compress(part) + packer.flush(flushes[at % 4]) for at, part in enumerate(parts)]
    return b"".join(packed) + packer.flush()


def with_false_marker():
    """Text whose table of used bytes, in the header of each bzip2 block, spells the marker of a block."""
    used = [byte for byte in range(48) if 0x314159265359 >> 47 - byte & 1]
    text = bytearray()
    for _ in range(13_000):  # no byte comes twice in a row, as the length of a run would be a used byte
        text += bytes(RANDOM.sample(used[1:], len(used) - 1) + used[:1])
    return bytes(text)


def cases():
    """Each case's format, archive, text and least number of points."""
    mixed, tricky = TEXT[:100_000] + NOISE + TEXT[:50_000], with_false_marker()
    empty, xz = lzma.compress(b""), packed_by("xz", "-0", "--block-size=50000")
    return {
        "gzip": ("gzip", packed_by("gzip"), TEXT, 3),
        "gzip, small blocks": ("gzip", small_blocks(mixed), mixed, 50),
        "gzip, members": ("gzip", (gzip.compress(TEXT) + gzip.compress(b"")) * 2 + bytes(9), TEXT * 2, 6),
        "gzip, no text": ("gzip", gzip.compress(b""), b"", 1),
        "gzip, one byte repeated": ("gzip", gzip.compress(bytes(3 << 20)), bytes(3 << 20), 1),
        "zstd, frames": ("zstd", packed_by("zstd") * 2 + b"\x50\x2a\x4d\x18\1\0\0\0x", TEXT * 2, 2),
        "xz, blocks and streams": ("xz", xz + bytes(8) + empty + xz + bytes(5000), TEXT * 2, 14),
        "lzma": ("lzma", lzma.compress(TEXT, lzma.FORMAT_ALONE, preset=0), TEXT, 1),
        "bzip2": ("bzip2", (bz2.compress(TEXT, 1) + bz2.compress(b"")) * 2 + b"junk", TEXT * 2, 8),
        "bzip2, false markers": ("bzip2", bz2.compress(tricky, 1), tricky, 3),
    }


CASES = cases()


@pytest.fixture
def opened(tmp_path):
    files = []

    def open_with(data):
        (tmp_path / str(len(files))).write_bytes(data)
        files.append(os.open(tmp_path / str(len(files)), os.O_RDONLY))
        return files[-1]

    yield open_with
    for file in files:
        os.close(file)


def scanned(file, format, spacing):
    text, points = bytearray(), []
    for item in archives.read_with_points(file, format, spacing):
        if isinstance(item, RestartPoint):
            assert item.offset == len(text)
            points.append(item)
        else:
            assert 0 < len(item) <= archives.CHUNK_SIZE
            text += item
    return text, points


@pytest.mark.parametrize("case", CASES)
def test_the_text_from_each_point_is_the_rest(opened, case):
    format, packed, text, least = CASES[case]
    file = opened(packed)
    found, points = scanned(file, format, 1)
    assert found == text and len(points) >= least
    for point in points:
        assert b"".join(archives.read_from(file, format, point.data)) == text[point.offset :]
    if case == "gzip, small blocks":
        assert {point.data[1] % 8 for point in points[1:]} == set(range(8))


def test_points_keep_their_distance(opened):
    offsets = [point.offset for point in scanned(opened(small_blocks(TEXT)), "gzip", 50_000)[1]]
    assert len(offsets) > 5
    assert all(50_000 <= offsets[at] - offsets[at - 1] < 60_000 for at in range(1, len(offsets)))


@pytest.mark.parametrize("case", ["gzip", "zstd, frames", "xz, blocks and streams", "lzma", "bzip2"])
def test_any_damage_is_raised(opened, case):
    format, packed, _, _ = CASES[case]
    middle = len(packed) // 3
    for damaged in (b"", TEXT, packed[:middle], packed[:middle] + b"damage" + packed[middle + 6 :]):
        with pytest.raises(DamagedArchive):
            scanned(opened(damaged), format, 1)


@pytest.mark.parametrize("case", ["gzip", "zstd, frames", "xz, blocks and streams", "bzip2"])
def test_a_point_that_does_not_fit_is_refused(opened, case):
    format, packed, _, _ = CASES[case]
    file = opened(packed)
    data = scanned(file, format, 1)[1][1].data
    flipped = [data[:at] + bytes([data[at] ^ 128]) + data[at + 1 :] for at in (0, 1, 8, 9, len(data) - 1)]
    for other_file, bad in [(opened(b"x" + packed), data), *((file, bad) for bad in [data[:5], *flipped])]:
        with pytest.raises(BadRestartPoint):
            next(archives.read_from(other_file, format, bad))


def test_the_bytes_of_a_point_are_as_documented(opened):
    packed = CASES["gzip"][1]
    point = scanned(opened(packed), "gzip", 100_000)[1][1]
    position = int.from_bytes(point.data[1:9], "little") // 8
    assert point.data[0] == 2
    assert zlib.decompress(point.data[9:-4]) == TEXT[point.offset - 32768 : point.offset]
    assert point.data[-4:] == zlib.crc32(point.data[:-4] + packed[position:][:32]).to_bytes(4, "little")
