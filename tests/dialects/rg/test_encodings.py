"""Large files in other encodings are decoded and searched on the threads, with ripgrep's results."""

import random

import pytest

from dejafind.scan import grep_decoding, pair_tables
from dejafind.scan.grep_file import FileScan

# The last four hold the byte of a newline or a NUL in UTF-16.
LETTERS = [
    "a",
    "b",
    "plain text of some length ",
    "\n",
    "\n",
    "\n",
    "表",
    "本",
    "ソ",
    "上",
    "一",
    "\u0a0a",
    "😀",
]
FLAGS = ["-n", "-c", "-nb", "-C1", "-nv -m150", "--passthru", "-U"]


def text_of(seed, letters=LETTERS, count=4000):
    return "".join(random.Random(seed).choices(letters, k=count))


@pytest.fixture(autouse=True)
def tables_at_once(monkeypatch):
    monkeypatch.setattr(pair_tables, "_WORTH_A_TABLE", 0)


@pytest.mark.parametrize(
    ("codec", "mark", "label"),
    [
        ("utf-16-le", "\ufeff", "auto"),
        ("utf-16-be", "\ufeff", "latin1"),
        ("utf-16-be", "", "utf-16be"),
        ("cp932", "", "shift_jis"),
        ("gb18030", "", "gbk"),
        ("utf-8", "", "utf-8"),
        ("utf-8", "", "latin1"),
    ],
)
def test_any_pieces_give_what_ripgrep_gives(tree, like_rg, codec, mark, label):
    text = mark + text_of(codec) + ("\ud800a\n\udc00\n" * 20 if "16" in codec else "") + "a"
    tree({"f": text.encode(codec, "surrogatepass" if "16" in codec else "ignore")})
    for number, flags in enumerate(FLAGS):
        like_rg(*flags.split(), "-E", label, "a", "f", ours=[f"--block-size={(301, 2000)[number % 2]}"])


@pytest.mark.parametrize(("codec", "label"), [("utf-16", "auto"), ("cp932", "shift_jis")])
def test_the_merge_decodes_little(tree, like_rg, monkeypatch, codec, label):
    data = text_of(0, LETTERS[:9], 100_000).encode(codec)
    tree({"f": data})
    taken, decoded = [], FileScan._decoded

    def spy(scan, piece, last):
        parts = decoded(scan, piece, last)
        if piece.decoded and piece.decoded.lines in parts:
            taken.append(piece.decoded.end - piece.decoded.start)
        return parts

    monkeypatch.setattr(FileScan, "_decoded", spy)
    like_rg("-n", "-E", label, "a", "f", ours=["--block-size=16K"])
    assert sum(taken) > len(data) / 2


@pytest.mark.parametrize("codec", pair_tables.PAIR_TABLES)
def test_a_pair_table_decodes_any_bytes_as_its_codec_does(codec, monkeypatch):
    monkeypatch.setattr(pair_tables, "_LONG_RUN", 0)
    monkeypatch.setattr(pair_tables, "_LEAST_STEP", 1)
    chance = random.Random(codec)
    data = chance.randbytes(100_000) + b"\n" * 4
    decoder, parts, at = grep_decoding.Decoder(codec, b"\n"), [], 0
    while at < len(data):
        size = chance.randrange(300)
        parts.append(decoder.whole_lines(data[at : at + size], at + size >= len(data)))
        at += size
    assert b"".join(parts) == data.decode(codec, "replace").encode()
