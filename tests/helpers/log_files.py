"""Generated logs, and what the index does for a search of them."""

import bz2
import gzip
import lzma
import random
import re

from commands import in_process

PACKERS = {
    "gz": lambda text: gzip.compress(text, 1),
    "bz2": lambda text: bz2.compress(text, 1),
    "xz": lambda text: lzma.compress(text, preset=0),
}


def log_text(seed, lines=3000):
    """About 110 bytes a line, each with an id of its own."""
    chance = random.Random(seed)
    return b"".join(
        b"2024-03-05T%02d:%02d:%02d INFO id=%032x ip=10.%d.%d.%d order=%d %s\n"
        % (
            *(line // 3600 % 24, line // 60 % 60, line % 60),
            chance.getrandbits(128),
            *chance.randbytes(3),
            chance.randrange(10**7, 10**8),
            chance.choice([b"ok", b"served from cache", b"retrying upstream"]),
        )
        for line in range(lines)
    )


def id_in(text, line):
    return re.search(rb"id=(\w+)", text.split(b"\n")[line])[1].decode()


def explained(*arguments, cwd):
    """What --explain says of a search, which is first held to the same search without a pool."""
    assert in_process("grep", *arguments, cwd=cwd) == in_process("grep", "--no-cache", *arguments, cwd=cwd)
    return in_process("grep", "--explain", *arguments, cwd=cwd)[2].decode()


def fates(*arguments, cwd):
    """How many logs a search rules out, reads in part and reads whole."""
    found = re.search(
        r"logs: (\d+) ruled out, (\d+) read in part, (\d+) read", explained(*arguments, cwd=cwd)
    )
    return found and tuple(map(int, found.groups()))
