"""A Match is still the first release's named tuple, and has groups as in `re`."""

import copy
import json
import pickle
import random
import re
import typing

import numpy
import pytest

import dejafind
from dejafind import Match
from dejafind.api import match as match_module

pytestmark = pytest.mark.kernels

PATTERN = r"(?P<key>\w+)=(?:(?P<number>\d+)|(x))"


@pytest.fixture
def found(tree):
    (match,) = dejafind.grep(PATTERN, tree({"f": "no\né: clé=12 b=x\r\n"}) / "f")
    return match


def test_the_methods_are_those_of_re(found):
    expected = re.search(PATTERN, found.line)
    for method, arguments in [
        *[(method, [group]) for method in ("group", "span", "start", "end") for group in (0, 1, 3, "number")],
        *[(method, []) for method in ("group", "groups", "groupdict", "span", "start", "end")],
        ("group", ["key", 3, 0]),
        ("group", [numpy.int64(2)]),
        ("groups", [""]),
        ("groupdict", [""]),
        ("__getitem__", ["key"]),
    ]:
        assert getattr(found, method)(*arguments) == getattr(expected, method)(*arguments), method
    for missing in (4, -1, "other"):
        with pytest.raises(IndexError, match="no such group"):
            found.group(missing)


def test_it_is_a_named_tuple(found):
    fields = (found.path, 2, "é: clé=12 b=x", ((3, 9), (10, 13)), 3, (), ())
    made = Match(*fields[:3], spans=fields[3], byte_offset=3)
    assert type(found) is Match and isinstance(found, tuple)
    assert found == made == fields and hash(found) == hash(made) == hash(fields)
    assert (found[1], found[-1], found[1:3], len(found)) == (2, (), fields[1:3], 7)
    assert repr(found) == repr(made) and repr(found).startswith("Match(path='")
    assert json.dumps(found) == json.dumps(fields)
    assert list(found._asdict()) == list(Match._fields) == list(Match.__annotations__)
    assert typing.get_type_hints(Match).keys() == set(Match._fields)
    assert made.group() == "clé=12" and made.groups() == ()
    for name in ("line", "other"):
        with pytest.raises(AttributeError):
            setattr(found, name, "")


class Tagged(Match):
    pass


def test_a_subclass_may_have_attributes_of_its_own(found):
    tagged = Tagged(*found)
    tagged.tag = "first"
    tagged._replace(path="other").tag = "second"
    assert tagged.tag == pickle.loads(pickle.dumps(tagged)).tag == copy.copy(tagged).tag == "first"


def test_copies_keep_the_groups(found):
    pickles = [pickle.loads(pickle.dumps(found, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for other in [*pickles, copy.copy(found), copy.deepcopy(found), found._replace(path=found.path)]:
        assert (type(other), other, other.groupdict()) == (Match, found, {"key": "clé", "number": "12"})
    assert found._replace(line="other").groups() == ()


def test_groups_are_sought_only_when_asked_for_and_once_for_a_line(tree, monkeypatch):
    calls, real = [], match_module.first_groups
    monkeypatch.setattr(match_module, "first_groups", lambda *given: calls.append(1) or real(*given))
    matches = list(dejafind.grep(PATTERN, tree({"f": "a=1\nb=2\n"})))
    assert ([match.group() for match in matches], calls) == (["a=1", "b=2"], [])
    assert (matches[1].group("key", "number"), calls) == (("b", "2"), [1])


@pytest.mark.parametrize(
    ("pattern", "keywords", "text", "expected"),
    [
        (r"=(.*)", {}, b"a=1\r\nb=2\nc=3", [("1",), ("2",), ("3",)]),
        (r"(\d)$|(\d\r)", {}, b"1\r\n2\n", [(None, "1"), ("2", None)]),
        (r"(\d)$", {"crlf": True}, b"1\r\n2\n", [("1",), ("2",)]),
        (r"(?-u)=(.*)", {}, b"\xc3\xa9=\xff\xc3\xa9\n", [("\udcffé",)]),
        (r"(\w)\n(\w)", {"multiline": True}, "é a\nb\n\nc\nd\n".encode(), [("a", "b"), ("c", "d")]),
        (r"(?<=x\n)(a)|(a)\n", {"multiline": True}, b"x\na\n", [("a", None)]),
        (r"(?<k>a)\k<k>", {"syntax": "pcre2"}, b"baa\n", [("a",)]),
        (r"(a)", {"invert": True}, b"a\nb\n", [()]),
        (r"(a)(b)", {"before": 1, "after": 1}, b"x\nab\ny\n", [("a", "b")]),
        (r"^(é)", {}, "éa\n".encode("utf-16"), [("é",)]),
        (r"^(é)", {}, "éa\n".encode("utf-8-sig"), [("é",)]),
    ],
)
def test_groups_are_those_of_the_search(tree, pattern, keywords, text, expected):
    assert [match.groups() for match in dejafind.grep(pattern, tree({"f": text}), **keywords)] == expected


def test_lines_spans_and_groups_are_those_of_re_on_any_bytes(tree):
    rng = random.Random(0)
    bits = [b"a", b"b", b"=", b" ", "é".encode(), "中".encode(), "😀".encode(), b"\xff", b"\xe4\xb8", b"\x80"]
    lines = [b"a" + b"".join(rng.choices(bits, k=rng.randrange(30))) for _ in range(2000)]
    pattern, expected = re.compile("([aé]+)(=)?(中|b)"), []
    for number, line in enumerate((raw.decode(errors="surrogateescape") for raw in lines), 1):
        if matches := list(pattern.finditer(line)):
            expected.append((number, line, tuple(match.span() for match in matches), matches[0].groups()))
    found = dejafind.grep(pattern.pattern, tree({"f": b"\n".join(lines)}))
    assert [(match.line_number, match.line, match.spans, match.groups()) for match in found] == expected
