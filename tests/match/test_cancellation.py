"""A match that would take minutes on one line ends when its thread's flag is set."""

import random
import threading

import pytest

from dejafind import _native
from dejafind.match.pattern import compile_pattern

pytestmark = pytest.mark.kernels

LINE = random.Random(0).randbytes(4_000_000).translate(b"ab" * 128)


@pytest.fixture
def flag():
    flag = bytearray(1)
    _native.cancel_on(flag)
    yield flag
    _native.cancel_on(None)


@pytest.mark.parametrize(
    ("source", "start", "options"),
    [
        ("a[ab]{9000}[^ab]", b"", {}),
        (r"\b[ab]*a[ab]{9000}[^ab]", b"\xff", {}),
        (r"(?>)[ab]{0,900}[ab]{0,9}[^ab]", b"", {"syntax": "pcre2"}),
    ],
    ids=["dfa", "nfa", "pcre2"],
)
@pytest.mark.parametrize("method", ["records", "spans"])
def test_a_slow_line_is_given_up(flag, source, start, options, method):
    matcher = compile_pattern([source], **options).matcher
    threading.Timer(0.02, flag.__setitem__, (0, 1)).start()
    with pytest.raises(ValueError, match="cancelled"):
        getattr(matcher, method)(start + LINE + b"b" * 9001 + b"!")


def test_a_flag_belongs_to_one_thread(flag):
    flag[0] = 1
    matcher, answers = compile_pattern([r"\w\d"]).matcher, []
    thread = threading.Thread(target=lambda: answers.append(matcher.spans(b"a1")))
    thread.start()
    thread.join()
    _native.cancel_on(None)
    assert answers == [matcher.spans(b"a1")] == [[(0, 2)]]
