"""Feeds each target of fuzz_parsers.py well-formed inputs, and the same with a few bytes changed.

Random bytes alone are nearly all refused at once, and so reach little of a parser.
"""

import os
import random

import pytest
import random_patterns
from fuzz_parsers import TARGETS

FRAGMENTS = [
    *(b"%c" % byte for byte in b"ab1 ./*?+|^$-,!#=\\()[]{}<>:&~\0\r\n\x80\xff"),
    *rb"** (? (?P< (?x) (?<= \p \p{ \x{ \b{ [[: :]] {1000} 4294967296 18446744073709551616".split(),
    "é".encode(),
]
GLOB_PARTS = [
    *("a", "b", ".c", "é", "/", "/", "*", "*", "**", "**/", "/**", "?", "\\*", "\\"),
    *("[a-c]", "[!a]", "[^/]", "[]a]", "[é-п]", "{a,b}", "{,*.c}", "{a,{b,c}}"),
]
VALUES = [
    *(
        "",
        "0",
        "1",
        "-1",
        "007",
        "4294967296",
        "1" * 30,
        "1.5",
        "10k",
        "+1Mi",
        "64M",
        "never",
        "auto",
        "path",
    ),
    *("2weeks", "1h30m", "2024-02-29", "2024-01-01 10:00:00", "@1700000000", "root:0", "f", "py", "utf-16"),
    *("{}", "{/.}", "{{", "match:fg:red", "x:*.x", "*.c", "--", "-", ";", "é", "\udcff"),
]


def pattern(chance):
    return chance.randbytes(1) + random_patterns.regex(chance, random_patterns.BYTES, depth=1).encode()


def glob(chance):
    return "".join(chance.choices(GLOB_PARTS, k=chance.randint(1, 8))).encode()


def ignore_file(chance):
    starts, ends = (
        [b"", b"", b"!", b"/", b"#", b"\\!", b"\xef\xbb\xbf"],
        [b"\n", b"/\n", b" \n", b"\\ \n", b"\r\n"],
    )
    return b"".join(
        chance.choice(starts) + glob(chance) + chance.choice(ends) for _ in range(chance.randint(1, 5))
    )


def flags(chance):
    def word():
        flag = bytes(
            [chance.randrange(128, 256), chance.randrange(1, 256)]
        )  # the target looks it up by number
        value = os.fsencode(chance.choice(VALUES))
        return chance.choice([flag, flag, value, flag + b"=" + value, flag + b"\0" + value])

    return chance.randbytes(1) + b"\0".join(word() for _ in range(chance.randint(1, 4)))


GENERATORS = {"pattern": pattern, "glob": glob, "ignore": ignore_file, "flags": flags}


def mutated(chance, data):
    """Insert a fragment, replace or delete a few bytes, or cut the input short."""
    start = chance.randint(0, len(data))
    end = start + chance.choice([0, 0, 1, 1, 3, len(data)])
    return data[:start] + chance.choice([b"", chance.choice(FRAGMENTS)]) + data[end:]


@pytest.mark.kernels
@pytest.mark.parametrize("name", TARGETS)
def test_no_input_gives_more_than_a_clean_refusal(name):
    chance = random.Random(name)
    for _ in range(500):
        data = GENERATORS[name](chance)
        for _ in range(4):
            try:
                TARGETS[name](data)
            except Exception as error:
                error.add_note(f"the input was {data!r}")
                raise
            data = mutated(chance, data)
