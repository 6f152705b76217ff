"""A walk can leave access times as they were."""

import os
import sys

import pytest
from extras import lacking
from installed import program
from programs import run

WALK = """
import os, sys
from dejafind.context import process_context
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.query.specs import Selection
from dejafind.tree.sources import LiveWalk
from dejafind.tree.walk import WalkSpec
spec = WalkSpec(root=b"", real=os.getcwdb(), rules=FD_RULES, where=Selection(types=("e",)), keeps_atimes={})
batches = LiveWalk().files(spec, process_context().replace(on_error=sys.exit))
print(*[batch.paths.decode() for batch in batches], sep="", end="")
"""


@pytest.fixture
def read_paths(tmp_path):
    (tmp_path / "a/empty").mkdir(parents=True)
    (tmp_path / "a/ignored").touch()
    (tmp_path / "a/.ignore").write_text("ignored\n")
    paths = [tmp_path / name for name in ("", "a", "a/empty", "a/.ignore")]
    for path in paths:
        os.utime(path, (1, 2))
    return paths


def test_they_move_only_without_the_setting(tmp_path, read_paths):
    for keeps in (True, False):
        assert run([sys.executable, "-Pc", WALK.format(keeps)], cwd=tmp_path).stdout == b"a/empty\0"
        if not keeps and os.statvfs(tmp_path).f_flag & (os.ST_NOATIME | os.ST_NODIRATIME):
            lacking("a file system that keeps access times")
        assert [path.stat().st_atime == 1 for path in read_paths] == [keeps] * 4


def test_the_files_of_another_owner_are_still_read(tmp_path, read_paths):
    if os.geteuid():
        lacking("root")
    for path in read_paths:
        os.chown(path, 1234, 1234)
    without_fowner = [program("setpriv"), "--bounding-set=-fowner"]
    assert (
        run([*without_fowner, sys.executable, "-Pc", WALK.format(True)], cwd=tmp_path).stdout == b"a/empty\0"
    )
