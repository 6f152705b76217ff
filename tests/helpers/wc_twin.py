"""wc's rules in plain Python, and texts that try them."""

import ctypes
import random
import re

SPACES = " \t\n\v\f\r"
WIDE_SPACES = "".join(
    map(chr, [0x1680, *range(0x2000, 0x2007), 0x2008, 0x2009, 0x200A, 0x2028, 0x2029, 0x205F, 0x3000])
)
NO_BREAK_SPACES = "\xa0\u2007\u202f\u2060"

_NEAR_MISSES = (
    "\x00\x08\x0e\x1f!\x7f\x80\x85\xa1\xe0\u0800\u1681\u180e\u200b\u2027\u202a\u205e\u2061\u3001\ud7ff\ue000"
)
_WIDTHS = "é\u0301例😀\U00010000\U0010ffff"
_INVALID = "80 a0 bf c0 c1a0 c2 e2 e280 e380 e09f80 eda080 f08f8080 f09f98 f4908080 f5808080 f888808080 ff"
FRAGMENTS = [
    *(letter.encode() for letter in SPACES + WIDE_SPACES + NO_BREAK_SPACES + _NEAR_MISSES + _WIDTHS),
    *map(bytes.fromhex, _INVALID.split()),
]

_libc = ctypes.CDLL(None)
_libc.newlocale.restype = _libc.uselocale.restype = ctypes.c_void_p
_UTF8_LOCALE = _libc.newlocale(1, b"C.UTF-8", None)


def generated_text(seed, fragments):
    """From nearly all ASCII, so that rare bytes meet the edges of vectors, to nothing but oddities."""
    chance = random.Random(seed)
    odd_share = chance.choice([0.003, 0.05, 0.5, 1])
    plain = [b"a", b"word", b" ", b"\t", b"\n", b"longer than eight"]
    return b"".join(
        chance.choice(FRAGMENTS if chance.random() < odd_share else plain) for _ in range(fragments)
    )


def counts_of(data, utf8=True, posix=False):
    """(lines, words, characters, bytes, width)"""
    text = data.decode("utf-8", "surrogateescape") if utf8 else data.decode("latin-1")
    spaces = SPACES + WIDE_SPACES + ("" if posix else NO_BREAK_SPACES)
    chars = sum(not "\udc80" <= letter <= "\udcff" for letter in text)
    return data.count(b"\n"), len(re.findall(f"[^{spaces}]+", text)), chars, len(data), _width(text, utf8)


def _width(text, utf8):
    before = _libc.uselocale(ctypes.c_void_p(_UTF8_LOCALE))
    widest = column = 0
    for letter in text:
        if letter in "\n\r\f":
            column = 0
        elif letter == "\t":
            column += 8 - column % 8
        elif utf8 or letter.isascii():
            column += max(_libc.wcwidth(ord(letter)), 0)
        widest = max(widest, column)
    _libc.uselocale(ctypes.c_void_p(before))
    return widest
