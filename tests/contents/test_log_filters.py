"""The filters of a section, at their real size: they lose no line, and pass few pieces in vain."""

import random
import struct
import uuid

import pytest

from dejafind import _native
from dejafind.contents import log_building, log_filter

pytestmark = pytest.mark.kernels

VALUES = {
    "hash": lambda chance: chance.randbytes(16).hex(),
    "uuid": lambda chance: str(uuid.UUID(bytes=chance.randbytes(16))),
    "address": lambda chance: ".".join(map(str, chance.randbytes(4))),
    "order": lambda chance: str(chance.randrange(10**7, 10**8)),
}


def section_of(text, piece_bytes, share):
    data = _native.build_section(text, piece_bytes, int(len(text) * share), log_building._SHARES)
    return data, bytes(32) + struct.pack("8Q", len(text), 0, 0, len(data), 0, 0, 0, 0)


def passed(section, literal):
    """A 1 for each piece that passes, and where each starts."""
    pieces, is_damaged = _native.narrow_sections(*section, b"\xff" * 8, (literal,))
    edges, chosen = _native.pieces_of_sections(*section, pieces)
    assert not is_damaged
    return chosen, memoryview(edges).cast("Q")[::2].tolist()


@pytest.mark.parametrize("piece_bytes", [1, 300, 1021, 5000, 1 << 20])
def test_every_part_of_a_line_passes_its_piece(simd, piece_bytes):
    chance = random.Random(piece_bytes)
    alphabets = [
        b"0123456789",
        b"0189.-",
        b"01:",
        b"abcXYZ_\xc3\xa9",
        b"09af-",
        b"a1 :.=\n",
        bytes(range(256)),
    ]
    text = b"".join(
        bytes(chance.choices(chance.choice(alphabets), k=chance.randrange(12))) for _ in range(3000)
    )
    section = section_of(text, piece_bytes, 2)
    for _ in range(1500):
        start = chance.choice([0, len(text) - 9, *[chance.randrange(len(text))] * 20])
        literal = text[start : start + chance.choice([*range(1, 14), 200])].partition(b"\n")[0]
        chosen, starts = passed(section, literal.swapcase())
        assert chosen[sum(edge <= start for edge in starts) - 1], literal


def test_offsets_and_line_numbers_take_64_bits():
    data, row = section_of(b"\n" * (1 << 20), 1 << 20, 0.001)
    edges, chosen = _native.pieces_of_sections(data, row * 5000, bytes(8 * 4999) + b"\xff" * 8)
    edges = memoryview(edges).cast("Q")
    assert log_filter._ranges(chosen, edges[::2], edges[1::2], 1, 1) == [(4998 << 20, 5000 << 20, 4998 << 20)]


def test_ids_times_and_words_pass_few_pieces_in_vain():
    chance = random.Random(0)
    line = "2024-03-05T09:{:02}:{:02}.{:03}Z INFO request {} of {} for /orders/{} was served in {} ms\n"
    lines = [
        line.format(
            *divmod(number // 20, 60),
            chance.randrange(1000),
            VALUES[chance.choice(["hash", "uuid"])](chance),
            VALUES["address"](chance),
            VALUES["order"](chance),
            chance.randrange(500),
        )
        for number in range(17_000)
    ]
    section = section_of("".join(lines).encode(), log_building.PIECE_BYTES, log_building.FILTER_SHARE)
    sought = {name: [value(chance) for _ in range(200)] for name, value in VALUES.items()}
    sought["half a hash"] = [one[:16] for one in sought["hash"]]
    sought["time"] = [f"2024-03-05T11:{minute:02}:07" for minute in range(60)]
    sought["word"] = ["timeout", "refused", "overflow", "deadlock", "segfault", "unreachable"]
    for name, literals in sought.items():
        verdicts = b"".join([passed(section, literal.encode())[0] for literal in literals])
        assert verdicts.count(1) <= len(verdicts) * (0.001 if name in ("hash", "uuid") else 0.02), name
