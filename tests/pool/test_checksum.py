import random

import pytest

from dejafind._native import checksum

pytestmark = pytest.mark.kernels

KEY, SEED, MASK = 0x9E3779B97F4A7C15, 0xB7E151628AED2A6B, 2**64 - 1


def reference_checksum(data):
    def word(at):
        return int.from_bytes(data[at : at + 8], "little")

    def mix(state, first, second):
        high, low = divmod((first ^ KEY) * (second ^ state), 2**64)
        return state + (high ^ low) & MASK

    state, stripes = SEED, len(data) // 64 if len(data) >= 256 else 0
    for lane in range(8 if stripes else 0):
        words = [word(64 * stripe + 8 * lane) for stripe in range(stripes)]
        keyed = [value ^ (SEED * (lane + 1) + stripe * KEY & MASK) for stripe, value in enumerate(words)]
        state = mix(state, sum((value >> 32) * (value % 2**32) for value in keyed) & MASK, sum(words) & MASK)
    for at in range(64 * stripes, len(data), 16):
        at = max(0, min(at, len(data) - 16))
        state = mix(state, word(at), word(at + 8))
    return mix(state, len(data), SEED) or 1


def test_every_variant_agrees_with_the_definition(simd):
    data = memoryview(random.Random(0).randbytes(41_000))
    for length in [*range(400), 4095, 4096, 40_000]:
        piece = data[length % 7 :][:length]
        assert checksum(piece) == checksum(bytes(piece)) == reference_checksum(piece), length


def test_runs_of_zeros_differ_from_each_other_and_from_zero():
    values = {checksum(bytes(length)) for length in range(3000)}
    assert len(values) == 3000
    assert 0 not in values


@pytest.mark.parametrize("length", [1, 15, 100, 256, 1000])
@pytest.mark.parametrize("fill", [0, 0xFF])
def test_each_flipped_bit_gives_a_value_of_its_own(length, fill):
    data = bytearray([fill]) * length
    values = {checksum(data)}
    for bit in range(8 * length):
        data[bit // 8] ^= 1 << bit % 8
        values.add(checksum(data))
        data[bit // 8] ^= 1 << bit % 8
    assert len(values) == 8 * length + 1


@pytest.mark.parametrize("size", [8, 64, 512])
def test_the_place_of_a_block_counts(size):
    block = random.Random(0).randbytes(size)
    places = range(0, 16384, size)
    assert len({checksum((bytes(at) + block).ljust(16384, b"\0")) for at in places}) == len(places)
