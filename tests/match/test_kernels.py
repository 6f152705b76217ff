"""The literal search and the DFA, compared with Python's re on texts long enough for their fast loops."""

import functools
import random
import re
import threading

import pytest
import random_patterns as generate
from programs import peer, run

from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels


@functools.cache  # each SIMD level asks for the same, and re compiles slowly
def reference_spans(words, text, caseless):
    """The span of each leftmost word in turn. On a tie, the earliest in the list wins."""
    wide = {b"k": "|\u212a".encode(), b"s": "|\u017f".encode()} if caseless else {}
    spelled = (
        b"".join(b"(?:%b%b)" % (re.escape(c), wide.get(c.lower(), b"")) for c in map(str.encode, word))
        for word in words
    )
    return [match.span() for match in re.finditer(b"|".join(spelled), text, re.I if caseless else 0)]


@pytest.mark.parametrize("count", [1, 2, 9, 64, 65, 120])
@pytest.mark.parametrize("caseless", [False, True])
def test_literals_match_as_pythons_re_does(simd, count, caseless):
    rng = random.Random(count)
    for size in [*range(0, 90, 3), 300, 3000]:
        shortest = rng.choice([1, 2, 3, 5, 9, 40]) + (count > 9)
        words = ["".join(rng.choices("abksK@`_0", k=shortest + rng.randrange(4))) for _ in range(count)]
        bits = [*"abksAS@`_0 \x7f\u212a\u017fŪŁ"]
        for word in words[:4]:
            bits += word, word.swapcase(), word[:-1], word.replace("s", "\u017f").replace("k", "\u212a")
        text = "".join(rng.choices(bits, k=size)).encode()[:size]
        matcher = compile_pattern(
            words, syntax="fixed", case="insensitive" if caseless else "sensitive"
        ).matcher
        assert matcher.spans(text) == reference_spans(tuple(words), text, caseless), words


@pytest.mark.parametrize("words", [["needle"], ["needle", "thread"]])
def test_a_literal_is_found_at_every_offset(simd, words):
    matcher = compile_pattern(words).matcher
    for before in range(140):
        for after in (0, 1, 31, 32, 70):
            assert matcher.spans(b"n" * before + b"needle" + b"e" * after) == [(before, before + 6)]


def test_a_wide_letter_is_found_across_the_chunks_of_a_search(simd):
    matcher = compile_pattern(["task"], case="insensitive").matcher
    for before in range(8180, 8200):
        text = b"." * before + "TA\u017f\u212a".encode() + b"." * 50 + b"task"
        assert matcher.spans(text) == [(before, before + 7), (before + 57, before + 61)]


def lines_matching(source, text):
    search, found, start = re.compile(source).search, [], 0
    for line in text.removesuffix("\n").split("\n"):
        end = start + len(line.encode())
        found += [(start, end)] if search(line) else []
        start = end + 1
    return found


@pytest.mark.parametrize(
    "source",
    [r"[a-m]{7}", r"^\w{4} \w{4}$", r"\b[n-z]{6}\b", r"[a-m]{5}.*[n-z]{5}", r"^[^a-m]{5}", r"\W\w{13}$"],
)
@pytest.mark.parametrize("line", [12, 90, 3000])
def test_lanes_miss_nothing(source, line):
    rng = random.Random(source)
    weights = [8, 8, 8, 8, 14, 46 / line, 0.004]
    for size in (500, 2500, 150_000):
        text = "".join(rng.choices("aknz \né", weights, k=size))
        assert compile_pattern([source]).matcher.records(text.encode()) == lines_matching(source, text)


@pytest.mark.parametrize(
    "source", [r"[a-m]{4}\s+[n-z]{4}", r"^[a-m]{5}[^k]*?\n[n-z]", r"[a-m]{9}[^#]*[n-z]{9}"]
)
def test_lanes_miss_nothing_across_lines(source):
    text = "".join(random.Random(source).choices("aknz \n", k=200_000))
    expected = [match.span() for match in re.finditer(source, text, re.M)]
    assert expected
    assert compile_pattern([source], multiline=True).matcher.spans(text.encode()) == expected


@pytest.mark.parametrize("letters", ["ab", "aп"])
def test_a_dfa_stays_right_when_its_cache_is_emptied(letters):
    rng = random.Random(0)
    text = "\n".join("".join(rng.choices(letters, k=60)) for _ in range(2500))
    source = "[ax].{19}$"
    assert compile_pattern([source]).matcher.records(text.encode()) == lines_matching(source, text)


@pytest.mark.parametrize("source", [r"\w{6}\s", r"\b[^а]{4}\b", "[^a]{5}$", "абв|гдеж|зи.к|лмно|п中"])
def test_characters_of_every_width_and_stray_bytes(source):
    rng = random.Random(source)
    bits = [*map(str.encode, [*"aa  \nÃабвгдежзиклмноп中文，😀", "абв", "п中"])] * 9
    bits += b"\xc3", b"\xd0", b"\xb0", b"\xc1\xa1", b"\xe0\x90\xb0", b"\xed\xa0\x80", b"\xe4\xb8"
    text = b"".join(rng.choices(bits, k=20_000))
    printed = run([peer("rg"), "--encoding=none", "--byte-offset", source], input=text).stdout.splitlines()
    starts = [start for start, _ in compile_pattern([source]).matcher.records(text)]
    assert starts == [int(line.partition(b":")[0]) for line in printed] != []


def test_threads_share_a_matcher():
    text = generate.text(random.Random(0), lines=20_000)
    for source in (r"\w{3}\s", r"(\w)\1"):
        matcher, answers = compile_pattern([source]).matcher, []
        threads = [
            threading.Thread(target=lambda m=matcher, a=answers: a.append(m.records(text))) for _ in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert answers == [matcher.records(text)] * 4


@pytest.mark.parametrize(
    "source",
    [
        r"(a.*z)|(a)",
        r"((?:aa)*z)|(п)",
        r"(\w{0,9})(k+?)\b",
        r"(a|ak)(k|kп)*",
        r"(?:(a)|(k)|п)+ ",
        r"(.*?)(\bk.{20})",
    ],
)
def test_spans_and_groups_on_a_long_line(source):
    rng, matcher = random.Random(source), compile_pattern([source]).matcher
    for weights in ([9, 3, 2, 0, 0.004], [9, 3, 2, 2, 0.01], [200, 1, 1, 1, 0.1]):
        text = "".join(rng.choices("ak пz", weights, k=3000))
        offsets = [len(text[:at].encode()) for at in range(len(text) + 1)] + [-1]
        for group in range(3):
            spans = [match.span(group) for match in re.finditer(source, text)]
            assert matcher.spans(text.encode(), group) == [(offsets[a], offsets[b]) for a, b in spans]


def test_a_branch_that_fails_far_ahead_is_not_followed_for_each_match():
    """Following it would take hours."""
    assert len(compile_pattern(["a.*z|a"]).matcher.spans(b"a" * 100_000 + b"-" * 20_000_000)) == 100_000
