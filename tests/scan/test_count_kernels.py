import functools
import itertools
import struct
from locale import LC_CTYPE, setlocale

import pytest
from wc_twin import FRAGMENTS, counts_of, generated_text

from dejafind import _native
from dejafind.scan.wc import (
    COUNT_CHARS,
    COUNT_POSIX,
    COUNT_UTF8,
    COUNT_WIDTH,
    COUNT_WORDS,
    NOTHING,
    CountedPiece,
    add_rows,
    pack,
)

pytestmark = pytest.mark.kernels

EVERYTHING = COUNT_WORDS | COUNT_CHARS | COUNT_WIDTH
locales = pytest.mark.parametrize("locale", [0, COUNT_POSIX, COUNT_UTF8, COUNT_UTF8 | COUNT_POSIX])
text_of = functools.cache(generated_text)


@functools.cache
def expected(text, locale):
    return counts_of(text, bool(locale & COUNT_UTF8), bool(locale & COUNT_POSIX))


@locales
def test_generated_texts_under_each_choice_of_counts(simd, locale):
    for seed in range(60):
        text = text_of(seed, seed * 12)
        lines, words, chars, size, width = expected(text, locale)
        for wanted in range(EVERYTHING + 1):
            assert _native.count_text(NOTHING, text, locale | wanted)[:5] == (
                lines,
                words if wanted & COUNT_WORDS else 0,
                chars if wanted & COUNT_CHARS else 0,
                size,
                width if wanted & COUNT_WIDTH else 0,
            ), (seed, wanted)


@locales
def test_each_fragment_at_each_place_in_the_vectors(simd, locale):
    rules = locale | EVERYTHING
    for fragment in FRAGMENTS:
        _, words, chars, _, _ = expected(b"a" + fragment + b"b", locale)
        for before in range(180, 530):
            text = b"a" * before + fragment + b"b" * (800 - before)
            assert _native.count_text(NOTHING, text, rules)[1:3] == (words, chars + 798), (fragment, before)


def test_every_character_and_every_start_of_one(simd):
    every = "a".join(map(chr, range(0x11000))).encode(errors="surrogatepass")
    starts = b"".join(
        b"%c%c\x80\x80 " % pair for pair in itertools.product(range(0x80, 0x100), range(0x70, 0xD0))
    )
    for text in (every, starts):
        assert _native.count_text(NOTHING, text, COUNT_UTF8 | EVERYTHING)[:5] == expected(text, COUNT_UTF8)


def test_lanes_do_not_overflow(simd):
    assert _native.count_text(NOTHING, b"a\n" * 50_000, COUNT_UTF8 | EVERYTHING)[:3] == (
        50_000,
        50_000,
        100_000,
    )


@pytest.mark.parametrize(
    "rules", [EVERYTHING, COUNT_UTF8 | EVERYTHING, COUNT_UTF8 | COUNT_WORDS | COUNT_CHARS]
)
def test_pieces_of_any_size_add_up_to_the_whole(simd, rules):
    for seed in range(12):
        text = memoryview(text_of(seed, 150))
        whole = _native.count_text(NOTHING, text, rules)
        for size in [*range(1, 20), 63, 257]:
            in_turn = apart = NOTHING
            for start in range(0, len(text), size):
                in_turn = _native.count_text(in_turn, text[start : start + size], rules)
                apart = CountedPiece(text[start : start + size], rules).added_to(apart, rules)
            assert in_turn == apart == whole, (seed, size)


@pytest.mark.parametrize(("start", "length"), [(-1, 1), (0, -1), (2, 2), (1 << 62, 1 << 62)])
def test_a_part_outside_its_block_is_refused(start, length):
    with pytest.raises(ValueError, match="outside"):
        _native.count_parts(b"abc", struct.pack("4q", start, length, 0, 0), 0)


def test_rows_are_padded_and_never_cut():
    rows = pack([0, 1, 2, 2**64 - 1, 4]) + pack([10, 11, 12, 13, 14]) * 2
    assert _native.format_counts(rows, b"a b\0\0", 0b01001, 3).split(b"\n") == [
        b"  0 18446744073709551615 a b",
        b" 10  13",
        b" 10  13",
        b"",
    ]


def test_totals_do_not_overflow_and_keep_the_widest_line():
    totals = [1, 0, 0, 0, 5]
    for rows in (b"", pack([1, 2, 3, 2**63, 9]) * 3 + pack([0, 0, 0, 1, 7])):
        add_rows(totals, rows)
    assert totals == [4, 6, 9, 3 * 2**63 + 1, 9]


def test_widths_ignore_the_locale_of_the_process():
    before = setlocale(LC_CTYPE)
    setlocale(LC_CTYPE, "C")
    try:
        assert _native.count_text(NOTHING, "日本é".encode(), COUNT_UTF8 | COUNT_WIDTH).width == 5
    finally:
        setlocale(LC_CTYPE, before)
