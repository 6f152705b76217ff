"""A file that is mapped, and reported in pieces by many threads, gives ripgrep's answer."""

import os
import random

import pytest
from grep_cases import by_deja, by_ripgrep

from dejafind.blocks.defaults import BLOCKS_PER_MAPPING
from dejafind.scan.grep_piece import GrepPiece

pytestmark = pytest.mark.kernels

ROUNDS = int(os.environ.get("LARGE_FILE_ROUNDS", "1"))
FLAGS = [
    *("", "-v", "-va", "-v --crlf", "-v --heading -H", "-vn", "-v -m700", "-v --trim", "-v --null-data"),
    *("-c", "-vc", "-vc --null-data", "-vc --crlf", "-c --stats", "--count-matches", "-l", "-vl"),
    *("--passthru", "--passthru -nb", "--passthru -m40", "--passthru -v", "--heading -Hn", "--json", "-ob"),
    *("-A2", "-nB2", "-nb -C60", "-v -B400", "-v -A1", "-m30"),
]


def stretches(chance, count, size, nul):
    """Runs of lines of which none, few or all match, after 64 KiB without a NUL."""
    text = chance.choice([b"hay\n", b"needle\n"]) * 17_000
    for _ in range(count):
        weights = chance.choice([(0, 1, 1, 0), (1, 300, 20, 1), (1, 99, 9, 0), (1, 0, 0, 0), (9, 1, 1, 1)])
        kinds = [
            b"a needle\n",
            b" some hay\r\n",
            b"\n",
            b"x" * 900 + b" needle" * chance.randrange(2) + b"\n",
        ]
        text += b"".join(chance.choices(kinds, weights, k=chance.randrange(size)))
        text += chance.choice([b"hay\0\n", b"needle\0\n"]) * (chance.random() < nul)
    return text + chance.choice([b"", b"hay", b"needle"])


@pytest.mark.parametrize("flags", FLAGS)
def test_small_pieces(tree, flags):
    chance = random.Random(flags)
    has_context = any(
        letter in flags for letter in "ABC"
    )  # ripgrep's context beside a NUL is excused elsewhere
    for nul in [0, 0 if has_context else 0.2] * ROUNDS:
        root, arguments = tree({"f": stretches(chance, 14, 900, nul)}), [*flags.split(), "ne+dle", "f"]
        expected = by_ripgrep(arguments, root, os.devnull)
        for reading in ("--io=mmap", "-j1"), ("--io=mmap", "-j3"), ("--io=read", "-j2"):
            size = f"--block-size={chance.choice([700, 2000, 9000])}"
            assert by_deja(["--no-cache", *reading, size, *arguments], root) == expected, (reading, size)


@pytest.mark.parametrize("flags", ["-nb", "-c", "-n -C2", "-a -A1", "-m50 -A3", "--json -B1", "-ob --stats"])
@pytest.mark.parametrize("odd_line", [b"hay\n", b"needle\0\n"])
def test_scattered_lines(tree, flags, odd_line):
    chance = random.Random(flags)
    runs = [b"hay\n" * chance.choice([0, 1, 3, 40, 900]) + b"a needle\n" for _ in range(900)]
    root = tree({"f": b"".join([*runs[:400], odd_line, *runs[400:]])})
    arguments = *flags.split(), "ne+dle", "f"
    assert by_deja(["--no-cache", "--block-size=16K", *arguments], root) == by_ripgrep(
        arguments, root, os.devnull
    )


def test_a_truncation_under_the_first_piece_of_a_span_spoils_no_line(tree, monkeypatch):
    text = b"".join(b"%9d\n" % number for number in range(10_000))
    root, report_ahead = tree({"f": text}), GrepPiece.report_ahead
    span = BLOCKS_PER_MAPPING * 4096

    def truncating(piece, plan, block, *more):
        if block.offset >= span:
            os.truncate(root / "f", span + 502)
        report_ahead(piece, plan, block, *more)

    monkeypatch.setattr(GrepPiece, "report_ahead", truncating)
    arguments = "--no-cache -a -v -j1 --io=mmap --block-size=4K needle f"
    assert by_deja(arguments.split(), root) == (0, text[: span + 502])


@pytest.mark.parametrize("flags", ["-v", "-nb --heading -H", "-C1", "--passthru", "-v --json"])
def test_pieces_with_much_output(tree, flags):
    lines = (b"%d %b\n" % (at, (b"needle" if at % 3 else b"hay") * 90) for at in range(20_000))
    root, arguments = tree({"f": b"".join(lines)}), [*flags.split(), "needle", "f"]
    assert by_deja(["--no-cache", "--block-size=1M", *arguments], root) == by_ripgrep(
        arguments, root, os.devnull
    )
