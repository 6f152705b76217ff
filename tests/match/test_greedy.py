"""The greedy search finds what the automata do. A matcher takes it up only after some dozens of searches."""

import os
import random

import pytest
import random_patterns as generate

from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels

CASES = int(os.environ.get("MATCH_CASES", "40"))
SEED = os.environ.get("MATCH_SEED", "")
ATOMS = r"(\S+) (\w+) (.*) (.+?) (\d+)? [^a]* a+ (a|ab)* (?:a*)* ^ $ \b (abkssx_ab1) (é+)".split()  # noqa: SIM905
MODES = {
    "lines": ({}, [], []),
    "bytes": ({}, generate.BYTES, generate.NOT_UTF8),
    "crlf": ({"crlf": True}, ["$", r"\z"], [b"\r\n", b"\r"]),
    "names": ({"terminator": b"\0", "names": True}, [r"\n", "(?m:^)", "(?m:$)"], [b"\n"]),
    "multiline": ({"multiline": True}, [r"\n", r"\s*", r"\A", r"\z"], generate.NOT_UTF8),
}


def groups_of(pattern, text):
    return [pattern._span_matcher.spans(text, group) for group in range(min(pattern.group_count, 3) + 1)]


@pytest.mark.parametrize("mode", MODES)
def test_a_practised_matcher_gives_what_a_new_one_does(simd, mode):
    options, atoms, extra = MODES[mode]
    rng, terminator, matched = random.Random(mode + simd + SEED), options.get("terminator", b"\n"), 0
    for _ in range(CASES):
        source = rng.choice([*ATOMS, "", ""]) + generate.regex(rng, [*ATOMS, *atoms, *atoms], depth=1)
        given = options | rng.choice([{}, {}, {"case": "insensitive"}, {"word": True}, {"unicode": False}])
        try:
            practised = compile_pattern([source], **given)
        except ValueError:
            continue
        for _ in range(40):
            practised._span_matcher.spans(b"")
        bits = generate.text(rng, source, extra=extra, terminator=terminator).split(terminator)
        records = [b"".join(rng.choices(bits, k=rng.choice([1, 1, 4, 12]))) for _ in range(6)]
        if mode == "multiline":
            records.append(b"\n".join(records[:3]))
        expected, start, repeats = [], 0, 30
        for record in records:
            fresh = compile_pattern([source], **given)
            assert groups_of(practised, record) == groups_of(fresh, record), (source, given, record)
            selected = compile_pattern([source], **given).matcher.records(record + terminator)
            for _ in range(repeats):
                expected += [(start + low, start + high) for low, high in selected]
                start += len(record) + 1
        text = b"".join((record + terminator) * repeats for record in records)
        assert practised.matcher.records(text) == expected, (source, given, records)
        matched += bool(expected)
    assert matched > CASES / 4


@pytest.mark.parametrize("source", [r"(a*)*b|(c)", r"(?:a|aa)+b|(c)", r"(.*)(.*)(.*)(.*)b|c"])
def test_a_pattern_that_backtracks_without_end_is_left_to_the_automata(source):
    line, matcher = b"a" * 200 + b"c", compile_pattern([source]).matcher
    assert len(matcher.records((line + b"\n") * 200)) == 200
    assert {tuple(matcher.spans(line)) for _ in range(200)} == {((200, 201),)}
