import os
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dejafind import _native

pytestmark = pytest.mark.kernels

paths = st.lists(st.text("ab/", max_size=4).map(str.encode), unique=True)


def packed(names):
    return b"".join(name + b"\0" for name in names)


@given(paths, paths)
def test_paths_are_numbered_and_picked_as_in_a_list(held, wanted):
    table = _native.Paths(packed(held) + b"unended")
    numbers = table.number(packed(wanted) + b"a")
    assert list(array("I", numbers)) == [held.index(one) if one in held else len(held) for one in wanted]
    assert table.pick(numbers) == packed(one for one in wanted if one in held)


@given(st.lists(st.sampled_from([0] * 9 + [1, 255]), max_size=70))
def test_positions(mask):
    assert list(array("I", _native.positions(bytes(mask)))) == [at for at, byte in enumerate(mask) if byte]


def test_stamps_do_not_follow_links(tmp_path):
    (tmp_path / "link").symlink_to("missing")
    told = os.lstat(tmp_path / "link")
    expected = [told.st_dev, told.st_ino, told.st_size, told.st_mtime_ns, told.st_ctime_ns, *[0] * 5]
    stamps = _native.stamp_each(-1, packed([bytes(tmp_path / "link"), bytes(tmp_path / "missing")]))
    assert list(array("Q", stamps)) == expected
