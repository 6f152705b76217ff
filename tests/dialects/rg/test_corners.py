"""Corners of matching and decoding: each is as in ripgrep, or differs just as the docs say."""

import os

import pytest
from grep_cases import by_deja, by_ripgrep

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(
    ("text", "arguments", "output"),
    [
        (b"a\r\n", ["--count-matches", "(?R)^"], b"2\n"),
        (b"a\r\nb\n", ["-ob", "(?R)$"], b"1:\n2:\n4:\n"),
        (b"a\r\n", ["-r<$1>", "(?R)(a)|^"], b"<a>\r<>\n"),
        (b"a\r\n", ["(?R)^$"], b""),
        (b"\xe9\r", ["--crlf", "-cw", ""], b"1\r\n"),
        ("é\r\n".encode(), ["--crlf", "-c", r"\B"], b"1\r\n"),
        (b"a\n", [r"(\n){0}a"], b"a\n"),
        (b"a\n", ["-r$1|$2", r"(\x00){0}(a)"], b"|a\n"),
        (b"a\r\n", ["--crlf", r"(?:\r\n){0,0}a"], b"a\r\n"),
        (b"a a\n", ["-Uc", r"\n{0}a"], b"1\n"),
    ],
)
def test_as_in_ripgrep(tree, like_rg, text, arguments, output):
    tree({"f": text})
    assert like_rg(*arguments, "f")[1] == output


LATE_NUL = b"foo\n" + b"x\n" * 50_000 + b"\0\nfoo\n"


@pytest.mark.parametrize(
    ("text", "arguments", "theirs", "ours"),
    [
        (b"\n_\n", ["-n", "-m1", "--crlf", "-A1", r"\B", "f"], b"1:\n2:_\n", b"1:\n2-_\n"),
        (b"a\n\nb\n", ["-P", "--column", "^$", "f"], b"2:\n", b"2:1:\n"),
        (b"a\r", ["--crlf", "-c", "^$", "f"], b"1\r\n", b""),
        (b"a\r\r\n", ["--crlf", "--count-matches", "^", "f"], b"2\r\n", b"1\r\n"),
        (LATE_NUL, ["--mmap", "-c", "foo", "."], b"./f:2\n", b""),
    ],
    ids=range(5),
)
def test_a_listed_difference(tree, text, arguments, theirs, ours):
    root = tree({"f": text})
    assert by_ripgrep(arguments, root, os.devnull)[1] == theirs
    assert by_deja(arguments, root)[1] == ours


def pairs(leads, trails):
    return [bytes([lead, trail]) for lead in leads for trail in trails]


BYTES = [bytes([byte]) for byte in range(0x20, 0x100)]
DOUBLE = BYTES + pairs(range(0x81, 0xFF), range(0x40, 0xFF))
EUC = pairs(range(0xA1, 0xFF), range(0xA1, 0xFF))
JIS = [b"\x1b$B%s\x1b(B" % pair for pair in pairs(range(0x21, 0x7F), range(0x21, 0x7F))]
KATAKANA = [b"\x1b(I%c\x1b(B" % byte for byte in range(0x21, 0x60)]
SINGLE_BYTE = [
    *("ibm866", "koi8-r", "macintosh", "x-mac-cyrillic", "windows-874"),
    *(f"iso-8859-{number}" for number in range(1, 17) if number != 12),
    *(f"windows-125{number}" for number in range(9) if number != 5),
]


@pytest.mark.parametrize(
    ("label", "characters", "most"),
    [
        ("euc-jp", BYTES + EUC + [b"\x8f" + pair for pair in EUC], 391),
        ("iso-2022-jp", JIS + KATAKANA, 463),
        ("shift_jis", DOUBLE, 0),
        ("euc-kr", DOUBLE, 0),
        ("gbk", DOUBLE, 21),
        ("big5", DOUBLE, 203),
        ("koi8-u", BYTES, 2),
        ("windows-1255", BYTES, 1),
        *((label, BYTES, 0) for label in SINGLE_BYTE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_more_characters_decode_otherwise_than_the_docs_say(tree, label, characters, most):
    root = tree({"f": b"".join(b"x%s  \n" % character for character in characters)})
    arguments = ["-aE", label, "", "f"]
    theirs, ours = by_ripgrep(arguments, root, os.devnull)[1], by_deja(arguments, root)[1]
    lines = zip(theirs.split(b"\n"), ours.split(b"\n"), strict=True)
    assert sum(their != our for their, our in lines if "\ufffd".encode() not in their) <= most


@pytest.mark.parametrize("label", ["euc-jp", "x-euc-jp"])
def test_euc_jp_has_the_units_and_circled_numbers(tree, like_rg, label):
    tree({"f": b"58\xad\xd1\xad\xa1\n"})
    assert like_rg("-E", label, "㎝", "f") == (0, "58㎝①\n".encode())
