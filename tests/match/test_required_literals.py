"""A regex's prefilter and its requirement never lose a match, and they rule out much text."""

# ruff: noqa: SIM905
import random

import pytest
import random_patterns as generate

from dejafind.match import regex
from dejafind.match.pattern import compile_pattern


def meets(requirement, text):
    if requirement is None or isinstance(requirement, bytes):
        return (requirement or b"") in text.lower()
    operator, parts = requirement
    return {"and": all, "or": any}[operator](meets(part, text) for part in parts)


@pytest.mark.kernels
@pytest.mark.parametrize("syntax", ["regex", "pcre2"])
def test_no_match_is_lost(monkeypatch, syntax):
    rng = random.Random(syntax)
    atoms = [
        *r"(?=ab) (?!a) (?<=k) (?<!s) (?=.*x) (a|ks)\1 [ks]{2} (ab|k){2,} s?k?".split(),
        *generate.BYTES[3:8],
    ]
    ruled_out = 0
    for _ in range(500):
        sources = [generate.regex(rng, atoms, depth=1) for _ in range(rng.choice([1, 1, 2]))]
        options = {"syntax": syntax, "case": rng.choice(["sensitive", "insensitive"])}
        text = generate.text(rng, sources[0], lines=80)
        try:
            pattern = compile_pattern(sources, **options)
        except ValueError:
            continue
        with monkeypatch.context() as patch:
            patch.setattr(regex, "_remembered_plan", regex._plan)
            patch.setattr(regex, "choose_prefilter", lambda tree, in_record, frequencies: None)
            patch.setattr(regex, "plan_streams", lambda tree, terminator, multiline: None)
            if syntax == "pcre2":
                patch.setattr(regex, "build_program", lambda tree, reads: None)
            expected = compile_pattern(sources, **options).matcher.records(text)
        assert pattern.matcher.records(text) == expected, (sources, options)
        requirement = pattern.requirement()
        for start, end in expected:
            assert meets(requirement, text[start:end]), (sources, options, text[start:end])
        ruled_out += not meets(requirement, b"zzz")
    assert ruled_out > 80


def test_every_wide_spelling_meets_the_requirement():
    rng = random.Random(0)
    for _ in range(500):
        word = "".join(rng.choices("ksska_", k=rng.randint(1, 24)))
        requirement = compile_pattern([word], case="insensitive").requirement()
        for _ in range(8):
            spelling = "".join(rng.choice({"k": "kK\u212a", "s": "sS\u017f"}.get(c, c)) for c in word)
            assert meets(requirement, spelling.encode()), spelling


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("PM_RESUME", b"pm_resume"),
        (r"\bfoo\(", b"foo("),
        ("[A-Z]+_RESUME", b"_resume"),
        ("ERR|WARN", ("or", [b"err", b"warn"])),
        ("gr[ae]y", ("or", [b"gray", b"grey"])),
        ("colou?r", ("or", [b"color", b"colour"])),
        ("open.*close", ("and", [b"open", b"close"])),
        ("(ab){2,}c", ("and", [b"abab", b"ababc"])),
        ("^(?=.*one)(?=.*two)(?!.*three)", ("and", [b"one", b"two"])),
        ("(?i)ok", ("or", [b"ok", "o\u212a".encode()])),
        (r"\w{5}\s+\w{5}", None),
        ("foo|", None),
        ("(foo)*", None),
    ],
)
def test_requirements(source, expected):
    assert compile_pattern([source]).requirement() == expected


def test_cyrillic_gives_its_case_variants():
    requirement = compile_pattern(["пример"], case="insensitive").requirement()
    assert meets(requirement, "ПриМЕр".encode())
    assert not meets(requirement, "приз мера".encode())


def test_many_cyrillic_words_give_the_case_variants_of_their_starts():
    requirement = compile_pattern([f"вk{number}" for number in range(20)], case="insensitive").requirement()
    assert all(meets(requirement, spelling.encode()) for spelling in ("Вk1", "вK2", "ᲀ\u212a19"))
    assert not meets(requirement, "вx1".encode())


def test_look_around_promises_nothing_across_lines():
    assert compile_pattern([r"one\n(?=two)"], multiline=True).requirement() == b"one\n"
