"""Generated patterns and texts: the records, spans and groups are those of the real ripgrep."""

# ruff: noqa: SIM905
import json
import os
import random

import pytest
import random_patterns as generate
from programs import peer, run

from dejafind.errors import PatternError
from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels

CASES = int(os.environ.get("MATCH_CASES", "70"))
SEED = os.environ.get("MATCH_SEED", "")
FLAGS = {
    "-i": {"case": "insensitive"},
    "-S": {"case": "smart"},
    "-w": {"word": True},
    "-x": {"whole": True},
    "-F": {"syntax": "fixed"},
    "-P": {"syntax": "pcre2"},
    "-U": {"multiline": True},
    "--multiline-dotall": {"dotall": True},
    "--crlf": {"crlf": True},
    "--no-unicode": {"unicode": False},
    "--null-data": {"terminator": b"\0"},
    "--engine=auto": {},
}


def ripgrep(patterns, flags, text):
    command = [peer("rg"), "--text", "--encoding=none", *flags, *(f"--regexp={one}" for one in patterns)]
    return run(command, input=text)


def compile_like_ripgrep(patterns, flags):
    return compile_pattern(patterns, **{k: v for flag in flags for k, v in FLAGS[flag].items()})


def compare(patterns, flags, text, spans=True):
    """Asserts that we match as ripgrep does, and returns whether anything matched."""
    theirs = ripgrep(patterns, ["--json", *flags], text)
    if theirs.returncode == 2:
        with pytest.raises(PatternError):
            compile_like_ripgrep(patterns, flags)
        return False
    messages = [json.loads(line) for line in theirs.stdout.split(b"\n") if line]
    expected = {
        data["absolute_offset"]: [(match["start"], match["end"]) for match in data["submatches"]]
        for data in (message["data"] for message in messages if message["type"] == "match")
    }
    pattern = compile_like_ripgrep(patterns, flags)
    context = patterns, flags
    if pattern.can_match_terminator:
        found = [span for span in pattern.matcher.spans(text) if span[0] < span[1]]
        wanted = [(at + start, at + end) for at in expected for start, end in expected[at] if start < end]
        assert found == wanted, context
        return bool(found)
    records = dict(pattern.matcher.records(text))
    differing = [text[start:].split(b"\n")[0] for start in records.keys() ^ expected.keys()]
    assert not differing, context
    for start, end in records.items() if spans else ():
        if end < len(text):  # on a last line without a terminator, ripgrep drops an empty match at the end
            record = text[start:end].removesuffix(b"\r" if "--crlf" in flags else b"")
            assert pattern.matcher.spans(record) == expected[start], (context, record)
    return bool(records)


def some_flags(rng):
    return rng.choice([[], [], ["-i"], ["-S"]]) + rng.choice([[], [], [], [], ["-w"], ["-x"]])


@pytest.mark.parametrize(
    ("flags", "atoms", "bits"),
    [
        ([], [], []),
        ([], generate.BYTES, generate.NOT_UTF8),
        ([], [r"\A", r"\z", r"\n", "(?x: a b )", "(?R:$)"], generate.NOT_UTF8),
        (["--no-unicode"], [r"(?u:\w)", r"\xE9"], generate.NOT_UTF8),
        (["--crlf"], ["$", "^"], [b"\r\n", b"\r\n", b"\ra"]),
        (["--null-data"], ["$", "^", r"\n"], [b"\n", b"\0", b"\0", b"\0"]),
        (["-U"], [r"\n", r"\s+", r"\A", r"\z"], generate.NOT_UTF8),
        (["-U", "--multiline-dotall", "--crlf"], [r"\n", r"\r", "$"], [b"\r\n"]),
    ],
    ids=["plain", "bytes", "anchors", "no-unicode", "crlf", "null-data", "multiline", "dotall"],
)
def test_regexes(request, flags, atoms, bits):
    rng = random.Random(request.node.name + SEED)
    matched = 0
    for _ in range(CASES):
        patterns = [generate.regex(rng, atoms) for _ in range(rng.choice([1, 1, 1, 2]))]
        text = generate.text(rng, patterns[0], extra=bits)
        # ripgrep's printer forgets that \A, and ^ under --null-data, match where each record starts.
        spans = "--null-data" not in flags and r"\A" not in "".join(patterns)
        matched += compare(patterns, flags + some_flags(rng), text, spans)
    assert matched > CASES // 4


def test_plain_text():
    rng = random.Random(SEED)
    for _ in range(CASES):
        letters = rng.choice([generate.LETTERS, "abksAK -"])
        words = ["".join(rng.choices(letters, k=rng.randint(1, 4))) for _ in range(rng.choice([1, 1, 3, 70]))]
        flags = some_flags(rng) + rng.choice([["-F"], ["-F"], [], ["--no-unicode"]])
        if "-F" not in flags and rng.random() < 0.5:
            words = [
                rng.choice(["", "^"])
                + words[0].replace("-", r"\-").replace(".", r"\.")
                + rng.choice(["", "$"])
            ]
        compare(words, flags, generate.text(rng, "".join(words[:3])))


def test_many_strings_in_any_case(simd):
    rng = random.Random(SEED)
    letters = [*generate.LETTERS, *"вВᲀßẞıİǅ𐐀𐐨"]
    for _ in range(CASES // 3):
        words = ["".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(rng.choice([9, 70]))]
        bits = [bit.encode() for word in words[:9] for bit in (word.upper(), word.lower(), word[1:] * 30)]
        text = generate.text(rng, extra=bits + generate.NOT_UTF8)
        assert compare(words, ["-F", "-i", *rng.choice([[], [], ["-w"], ["--crlf"]])], text)


def test_pcre2_syntax():
    rng = random.Random(SEED)
    atoms = r"(?=a) (?!\w) (?<=b) (?<![ak]) (?>a+) \h (.)\1 (?=.*ab) a\Kb \Qa.\E []-a] \v".split()
    for _ in range(CASES * 2):
        pattern = generate.regex(rng, atoms, depth=1)
        if not any(newer in pattern for newer in ("&&", "--", "~~", r"\p", "[:")):  # changed since 10.42
            compare([pattern], ["-P", *some_flags(rng)], generate.text(rng, pattern, extra=[]), spans=False)


def test_groups():
    rng = random.Random(SEED)
    for _ in range(CASES):
        source = (
            f"({generate.regex(rng, depth=1)}){rng.choice(generate.REPEATS)}({generate.regex(rng, depth=1)})"
        )
        text = generate.text(rng, source).rstrip(b"\n") + b"\n"
        matcher = compile_pattern([source]).matcher
        expected = b""
        for line in (text[start:end] for start, end in matcher.records(text)):
            for spans in zip(*(matcher.spans(line, group) for group in (1, 2, 3)), strict=True):
                expected += b"<%b,%b,%b>\n" % tuple(line[start:end] for start, end in spans)
        assert ripgrep([source], ["--only-matching", "--replace=<$1,$2,$3>"], text).stdout == expected, source


def test_the_same_syntax_is_refused():
    rng = random.Random(SEED)
    pieces = [
        *"()[]{}^$|*+?\\-&~,:#1ab ",
        *r"(?x) (?i (?P<n> (?-u) \b{ start} \x \u{ [:alpha:] \d {1 é".split(),
    ]
    text = generate.text(rng, "".join(pieces), extra=[])
    for _ in range(CASES * 3):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        # ripgrep puts brackets round the pattern before it parses, which balances ")(" and breaks a comment.
        balanced = pattern.find(")") < pattern.rfind("(") and ")" in pattern
        if not balanced and "\\1" not in pattern and not ("#" in pattern and "(?x" in pattern):
            compare([pattern], [], text)


@pytest.mark.parametrize(
    "source",
    [
        *(r"(\w+)\W(\w+)\d", r"[\w&&[^a-z]]{4}", r"key.*\d", r"検索.*\d\s", r"\b\d\.\d?\b", r"\b\w{4}\b"),
        *(r"\b(?-u:\xFF)+", r"^\s*\w+.{3}$", r"key[^x]{5}y"),
    ],
)
def test_random_bytes_and_wide_characters(simd, source):
    rng = random.Random(source + SEED)
    words = [*"key 検索 1.2 ٣. é 。 \U0001d7d8 \ud7ff y".split(), " ", *map(chr, range(0x4DB0, 0x4E10, 9))]
    lines = []
    for noise in [0] * 400 + [3] * 400 + [60] * 400:
        parts = [word.encode() + rng.randbytes(rng.randint(0, noise)) for word in rng.choices(words, k=12)]
        lines.append(b"".join(parts[: rng.randint(1, 12)]) + b"\n")
    assert compare([source], [], b"".join(lines))


@pytest.mark.parametrize("words", [["kiss"], ["task", "as"], ["a" * 70 + "sk"]])
def test_wide_letters_far_apart(simd, words):
    rng = random.Random(SEED)
    spellings = {"k": "kK\u212a", "s": "sS\u017f"}
    parts = [
        "".join(rng.choice(spellings.get(one, one)) for one in word) for word in rng.choices(words, k=300)
    ]
    text = "".join(rng.choice(["", "\u017f", "\u212a\n", "-" * rng.randrange(3000)]) + part for part in parts)
    assert compare(words, ["-i"], text.encode() + b"\n")
