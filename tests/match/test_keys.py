"""Pools remember "no match" under a pattern's key, which must change only when its results may."""

import pytest

from dejafind import _native
from dejafind.match.pattern import compile_pattern

DEFAULTS = {
    "syntax": "regex",
    "case": "sensitive",
    "word": False,
    "whole": False,
    "terminator": b"\n",
    "multiline": False,
    "dotall": False,
    "crlf": False,
    "unicode": True,
    "names": False,
    "refuse_nul": False,
}


def released_key(source, options):
    """The key that release 0.1.0 stored."""
    uses_pcre2 = options.get("syntax") == "pcre2" or "(?=" in source or r"\p" in source
    version = _native.pcre2_version()[0] if uses_pcre2 else ""
    return (version + repr((*(DEFAULTS | options).values(), source))).encode()


def test_keys_tell_patterns_apart():
    options = [
        {},
        {"word": True},
        {"whole": True},
        {"case": "insensitive"},
        {"syntax": "fixed"},
        {"crlf": True},
    ]
    lists = [["a.b"], ["a", ".b"], ["a', '.b"], ["\udcff"], []]
    keys = [compile_pattern(patterns, **some).key for patterns in lists for some in options]
    assert len(set(keys)) == len(keys)
    assert compile_pattern(["a.b"]).key == keys[0]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("", {"crlf": True, "word": True}),
        (r"\B", {"crlf": True}),
        (r"\B(?=)", {"crlf": True}),
        (r"(?-u:\B)|é", {"crlf": True}),
        ("(?R)^", {}),
        (r"(\n){0}a", {}),
        (r"(\n){0}a", {"multiline": True}),
        (r"(^){0}\B", {"multiline": True}),
        (r"(\x00){0}a", {"refuse_nul": True}),
    ],
)
def test_a_corrected_pattern_has_a_new_key(source, options):
    assert compile_pattern([source], **options).key != released_key(source, options)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("needle", {}),
        ("needle", {"crlf": True, "word": True}),
        ("", {"word": True}),
        ("", {"crlf": True}),
        (r"^\w+$", {"crlf": True}),
        (r"\bé+", {"case": "smart", "refuse_nul": True}),
        (r"\B", {"crlf": True, "multiline": True}),
        (r"\B", {"crlf": True, "unicode": False}),
        (r"\B", {"crlf": True, "syntax": "pcre2"}),
        ("(?R)a.", {}),
        ("(b){0}a", {}),
        (r"a\nb", {"multiline": True}),
        ("a(?=b)", {}),
        (r"\pL", {}),
    ],
)
def test_any_other_pattern_keeps_its_key(source, options):
    assert compile_pattern([source], **options).key == released_key(source, options)
