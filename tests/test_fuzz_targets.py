import random

import pytest
from fuzz_parsers import TARGETS

PARTS = [
    *(b"%c" % byte for byte in b"ab1 ./*?+|^$-,!#=\\()[]{}\0\n\x80\xff"),
    b"**",
    b"(?",
    b"\\p",
    "é".encode(),
]


@pytest.mark.kernels
@pytest.mark.parametrize("name", TARGETS)
def test_no_input_gives_more_than_a_clean_refusal(name):
    chance = random.Random(name)
    for _ in range(1500):
        TARGETS[name](chance.randbytes(1) + b"".join(chance.choices(PARTS, k=chance.randint(0, 9))))
