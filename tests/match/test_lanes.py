"""The lanes of the DFA, which guess their states and may run on a copy, find what Python's re finds."""

import os
import random
import re

import pytest

from dejafind.match import regex
from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels

TEXTS = int(os.environ.get("MATCH_CASES", "40")) // 10
SEED = os.environ.get("MATCH_SEED", "")
# Python and Unicode 17 agree on these letters. The last few are bytes that start no character.
LETTERS = [*"ab Q.éЖж語検😀𝒜", *(os.fsdecode(bytes([byte])) for byte in b"\x80\xbf\xc3\xe8\xed\xf0\xff")]
CHARACTER = r"[^\n\udc80-\udcff]"


def long_lines(rng):
    """Few kinds of letter in each stretch, so that lanes run far, and now and then what the patterns need."""
    parts = []
    for _ in range(12):
        letters = rng.sample(LETTERS, rng.choice([1, 2, 5, len(LETTERS)]))
        parts += rng.choices(letters, k=rng.choice([5, 400, 3000, 9000]))
        parts += rng.choices(["x", "7", "\n", "x語", "ж7", "😀7", "x😀é7"], k=rng.randrange(3))
    return os.fsencode("".join(parts))


@pytest.mark.parametrize(
    "source",
    [
        r"x.*7",
        r"x[^Q]*7",
        r"\w7",
        r"x.{2}\d",
        r"[😀ж]\d|x[語é]",
        r"^(?:..)*x",
        r"x\W*\w*7$",
        r"(?-u:\b)x(?s:.)*?7",
    ],
)
def test_long_lines_of_any_characters(monkeypatch, simd, source):
    monkeypatch.setattr(regex, "_remembered_plan", regex._plan)
    monkeypatch.setattr(regex, "choose_prefilter", lambda tree, in_record, frequencies: None)
    monkeypatch.setattr(regex, "plan_streams", lambda tree, terminator, multiline: None)
    matcher, rng = compile_pattern([source]).matcher, random.Random(source + simd + SEED)
    theirs = source.replace(".", CHARACTER).replace("[^Q]", r"[^Q\udc80-\udcff]").replace("(?-u:", "(?a:")
    reference = re.compile(theirs.replace(r"\W", r"[^\w\udc80-\udcff]"))
    for _ in range(TEXTS):
        text, expected, start = long_lines(rng), [], 0
        for line in text.split(b"\n"):
            decoded = os.fsdecode(line)
            found = [match.span() for match in reference.finditer(decoded)]
            spans = [tuple(len(os.fsencode(decoded[:at])) for at in span) for span in found]
            assert matcher.spans(line) == spans
            expected += [(start, start + len(line))] * bool(found)
            start += len(line) + 1
        assert matcher.records(text) == expected
