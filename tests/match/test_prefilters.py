"""The prefilters lose and invent nothing, on texts that span several chunks, whichever of them is resting."""

# ruff: noqa: SIM905
import ctypes
import mmap
import os
import random
import re

import pytest
import random_patterns as generate
from programs import peer, run

from dejafind.match import regex
from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels

CASES = int(os.environ.get("MATCH_CASES", "40"))
SEED = os.environ.get("MATCH_SEED", "")
ATOMS = r"[ab]{3} \w{4,} [a-k]{2,5} [^a]{40} .{70,} \s+ a{0,3} (ab|k){2} (a\d)+ [ab]*k ^ $ \b \B".split()
MODES = {
    "lines": ({}, [], []),
    "bytes": ({}, generate.BYTES, generate.NOT_UTF8),
    "crlf": ({"crlf": True}, ["$", r"\z"], [b"\r\n", b"\r"]),
    "names": ({"terminator": b"\0", "names": True}, [r"\n", "(?m:^)", "(?m:$)"], [b"\n"]),
    "look-around": ({}, r"(?<=ab) (?<=ks)\w (?=.*xA) (?!a) (a|ks)\1".split(), []),
    "multiline": ({"multiline": True}, [r"\n", r"\n", r"\s*", r"[^a]*", r"\A", r"\z"], generate.NOT_UTF8),
}


def sparse_text(rng, source, extra, terminator, longest_line):
    """Bits of random text, far apart and often all ASCII, some across the end of the first chunk."""
    bits = generate.text(rng, source, lines=40, extra=extra, terminator=terminator).split(terminator)
    if rng.random() < 0.6:
        bits = [bit for bit in bits if bit.isascii()]
    filler = rng.choice([b"#", b"# ", b"a", b"z"]) * rng.choice([0, 3, 50, longest_line]) + terminator
    text = b""
    for size in (rng.randrange(200), 8192 - rng.randrange(24), rng.choice([9000, 16384, 20000])):
        text += (filler * (size // len(filler) + 1))[: max(0, size - len(text))]
        text += b"".join(bit + terminator * (rng.random() < 0.7) for bit in rng.choices(bits, k=20))
    return text[: rng.choice([8191, 8192, 8193, 8256, None, None, None, None])]


def plain_automaton(monkeypatch, source, options):
    with monkeypatch.context() as patch:
        patch.setattr(regex, "_remembered_plan", regex._plan)
        patch.setattr(regex, "choose_prefilter", lambda tree, in_record, frequencies: None)
        patch.setattr(regex, "plan_streams", lambda tree, terminator, multiline: None)
        return compile_pattern([source], **options).matcher


@pytest.mark.parametrize("mode", MODES)
def test_results_are_the_plain_automatons(monkeypatch, simd, mode):
    options, atoms, extra = MODES[mode]
    rng, matched = random.Random(mode + simd + SEED), 0
    for _ in range(CASES):
        source = generate.regex(rng, ATOMS + [*atoms] * 3, depth=1) + rng.choice([*ATOMS, *atoms])
        given = options | rng.choice([{}, {}, {"case": "insensitive"}, {"word": True}, {"unicode": False}])
        try:
            pattern = compile_pattern([source], **given)
        except ValueError:
            continue
        plain, terminator = plain_automaton(monkeypatch, source, given), given.get("terminator", b"\n")
        for _ in range(2):
            text = sparse_text(rng, source, extra, terminator, 9 if mode == "look-around" else 9000)
            expected = plain.records(text)
            assert pattern.matcher.records(text) == expected, (source, given)
            matched += bool(expected)
        subject = text if pattern.can_match_terminator else text[8000:9000].replace(terminator, b" ")
        assert pattern.matcher.spans(subject) == plain.spans(subject), (source, given)
    assert matched > CASES // 3


@pytest.mark.parametrize(
    "source",
    [
        *r"\w{3}\s+\w{3}\s+\w{3} (\d{1,3}\.){2}\d [A-Z]{4,} 0x[0-9a-f]{2} ^\s+$ ^.{90,}$".split(),
        *r"\b[a-z]+_[a-z]+\( (?i)\bks\b 0x.a.1 (a|0x|_\()[^a]{2,9}\.$ \Bé|\b1{2}".split(),
    ],
)
def test_records_are_ripgreps(simd, source):
    rng, text = random.Random(source), b""
    for wide in (0, 0.001, 3, 0):  # the streams rest in the third part, and come back
        bits = [*"aaks_(AZ019.  \n", "0x", "é", "٣", "\u212a"]
        text += "".join(rng.choices(bits, [1] * 16 + [wide] * 3, k=40_000)).encode()
        text += (b"#" * 60 + b"\n") * (9000 if wide > 1 else 0)
    printed = run([peer("rg"), "--byte-offset", source], input=text).stdout.splitlines()
    assert printed
    starts = [start for start, _ in compile_pattern([source]).matcher.records(text)]
    assert starts == [int(line.partition(b":")[0]) for line in printed]


@pytest.mark.parametrize("count", [1, 3, 20])
@pytest.mark.parametrize("options", [{}, {"word": True}, {"case": "insensitive"}])
def test_probes_that_change_lose_nothing(simd, count, options):
    rng = random.Random(count)
    for size in (2, 9, 300):
        words = [f"ip=k{rng.getrandbits(size):0{size}b}" for _ in range(count)]
        near = [
            word[:at] + "2" + word[at + 1 :] for word in words for at in rng.choices(range(len(word)), k=9)
        ]
        text = "".join(rng.choice(near + words) + rng.choice(" _a\né") for _ in range(1500))
        source = "|".join(words)
        source = rf"(?<!\w)(?:{source})(?!\w)" if "word" in options else source
        expected = [match.span() for match in re.finditer(source.encode(), text.replace("é", "ee").encode())]
        assert compile_pattern(words, **options).matcher.spans(text.encode()) == expected


@pytest.fixture(scope="module")
def fenced():
    """Puts a text against unreadable memory, on either side in turn."""
    page, room = mmap.PAGESIZE, 4 * mmap.PAGESIZE
    memory = mmap.mmap(-1, room + 2 * page)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for fence in (start, start + page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(page), 0) == 0

    def copies(text):
        for offset in (page, page + room - len(text)):
            memory[offset : offset + len(text)] = text
            yield (ctypes.c_char * len(text)).from_address(start + offset)

    return copies


@pytest.mark.parametrize(
    ("sources", "options"),
    [
        (["ks"], {"word": True}),
        (["ks", "sk_"], {"word": True, "case": "insensitive"}),
        ([r"\b(\w{2})\s+\w*$"], {}),
        ([r"(\w+)\s+k\b"], {"multiline": True}),
        ([f"я{number}" for number in range(99)], {"case": "insensitive"}),
    ],
)
def test_nothing_outside_the_text_is_read(simd, fenced, sources, options):
    rng, matcher = random.Random(0), compile_pattern(sources, **options).matcher
    bits = [b"ks", b"k", b"_", b" ", b"\n", "Я1".encode(), b"\xe2\x84"]
    for size in [9000, *range(200), *range(8190, 8195)]:
        text = b"".join(rng.choices(bits, [30, 9, 9, 9, 1, 0.2, 0.2], k=size))[:size]
        for copy in fenced(text):
            assert matcher.records(copy) == matcher.records(text)
            assert matcher.spans(copy, 1) == matcher.spans(text, 1)


@pytest.mark.parametrize("source", [r"[^a]*[st]", r"[b-dé ]*[st]\s", r"(?:b.)?\s*[st]\s"])
def test_a_match_across_lines_keeps_its_optional_start(source):
    text = "aa bé bc s\n" + "0" * 3000
    expected = [match.span() for match in re.finditer(source.encode(), text.encode())]
    assert compile_pattern([source], multiline=True).matcher.spans(text.encode()) == expected
