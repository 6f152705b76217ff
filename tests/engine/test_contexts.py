"""A search takes all that belongs to its caller from its context, and nothing from the process."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import CapturingWriter, captured_context
from content_searches import FILLER
from trees import make

from dejafind.cli import main
from dejafind.context import new_context
from dejafind.dialects import rg
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.engine.find import FindSearch
from dejafind.engine.resources import Resources
from dejafind.engine.wc import WcSearch
from dejafind.errors import Cancelled
from dejafind.query.inputs import Descriptor
from dejafind.query.specs import FindQuery
from dejafind.query.wc import WcQuery
from dejafind.scan.wc import LINES
from dejafind.system.directory import Directory

NEW_YEAR = 1767225600  # 2026-01-01 00:00 UTC


class MeetingWriter(CapturingWriter):
    """Holds a command at its first write until the other one is there too, so that they surely overlap."""

    def __init__(self, meeting):
        super().__init__(1)
        self._meeting = meeting

    def write(self, data):
        if data and not self.written:
            self._meeting.wait(30)
        super().write(data)


def lay_out(root, text, ignored, config, **variables):
    """The same names for each caller, with other contents and another home. Gives a tree and variables."""
    files = {"a.txt": text, "b.txt": text, "sub/c.log": "needle\n", "patterns": text.split()[-1], ".git/": ""}
    make(root / "tree", FILLER | files)
    make(root / "home", {".config/git/ignore": ignored, "rg.conf": config})
    os.utime(root / "tree/sub/c.log", (NEW_YEAR, NEW_YEAR))
    variables |= {"HOME": root / "home", "RIPGREP_CONFIG_PATH": "../home/rg.conf", "PATH": os.environ["PATH"]}
    return root / "tree", {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}


@pytest.fixture
def callers(tmp_path, monkeypatch, quick_settling):
    east = lay_out(tmp_path / "east", "é needle\n", "a.txt", "--line-number", LC_ALL="C.UTF-8", TZ="EAST-10")
    west = lay_out(tmp_path / "west", "needle é west\n", "b.txt", "--count", LC_ALL="C", TZ="WEST+10")
    monkeypatch.chdir(make(tmp_path / "elsewhere", {"a.txt": "the process's own needle\n"}))
    time.sleep(0.03)
    return east, west


def run_as(caller, arguments, out):
    tree, env = caller
    ctx = captured_context(tree).replace(env=env, out=out)
    assert (main.run(arguments, ctx), bytes(ctx.err.written)) == (0, b"")
    return out.written.decode()


@pytest.mark.parametrize(
    ("line", "east", "west"),
    [
        ("find -e txt", "b.txt\n", "a.txt\n"),
        (
            "find -C sub -j2 -x realpath --relative-to=../../.. ;",
            "east/tree/sub/c.log\n",
            "west/tree/sub/c.log\n",
        ),
        ("find ^c|^pat --changed-within 2026-01-01", "patterns\nsub/c.log\n", "patterns\n"),
        ("grep needle -g *.log", "sub/c.log:1:needle\n", "sub/c.log:1\n"),
        ("grep é", "b.txt:1:é needle\n", "a.txt:1\n"),
        ("grep -f patterns a.txt", "1:é needle\n", "1\n"),
        ("grep --pre cat --io direct west|needle b.txt", "1:é needle\n", "1\n"),
        ("wc -m a.txt", "9 a.txt\n", "15 a.txt\n"),
        ("wc -c a.txt", "10 a.txt\n", "15 a.txt\n"),
        ("wc -rw -e txt", "2 b.txt\n", "3 a.txt\n"),
    ],
)
def test_two_callers_search_at_once_on_two_threads(callers, line, east, west):
    before = os.getcwd(), dict(os.environ), time.tzname
    for pool in ("new", "with listings", "indexed"):
        meeting = threading.Barrier(2)
        with ThreadPoolExecutor(2) as threads:
            running = [
                threads.submit(run_as, caller, line.split(), MeetingWriter(meeting)) for caller in callers
            ]
            assert [search.result() for search in running] == [east, west]
        for caller in callers if pool == "with listings" else ():
            run_as(caller, ["index"], CapturingWriter(1))
    assert (os.getcwd(), dict(os.environ), time.tzname) == before
    assert all(list((tree.parent / "home/.cache/dejafind").glob("*.pool")) for tree, _ in callers)


def test_a_cancelled_walk_raises_and_does_not_end_short(tmp_path):
    roots = make(tmp_path, {"one/a": "", "two/b": ""})
    ctx = captured_context(roots)
    with FindSearch(FindQuery(operands=(b"one", b"two"), rules=FD_RULES), ctx, Resources()) as search:
        batches = iter(search)
        assert next(batches).split() == [b"one/a"]
        ctx.cancellation.set()
        with pytest.raises(Cancelled):
            next(batches)


def test_cancelling_ends_a_search_that_waits_for_input():
    reading, writing = os.pipe()
    ctx = captured_context()
    query = WcQuery(operands=(Descriptor(b"-", reading),), columns=(LINES,))
    os.write(writing, b"a line\n")
    threading.Timer(0.05, ctx.cancellation.set).start()
    with pytest.raises(Cancelled), WcSearch(query, ctx, Resources()) as search:
        list(search)
    os.close(reading)
    os.close(writing)


def test_a_context_that_is_used_again_looks_at_its_operands_again(tmp_path):
    (tmp_path / "name").write_text("text\n")
    with open(tmp_path / "output", "wb") as output:
        ctx = new_context(Directory().enter(bytes(tmp_path)), {}, -1, output.fileno(), output.fileno())
        rg.run(rg.parse(["--no-cache", "text", "name"], ctx), ctx, Resources())
        (tmp_path / "name").unlink()
        make(tmp_path, {"name/inner": "text\n"})
        rg.run(rg.parse(["--no-cache", "text", "name"], ctx), ctx, Resources())
    assert (tmp_path / "output").read_text() == "text\nname/inner:text\n"
