import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
from extras import need
from programs import deja
from watching import until

from dejafind.bench.contenders import Call, Program
from dejafind.bench.corpus import joined_file, source_tree
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError
from dejafind.output.amounts import amount


@pytest.fixture
def bench(tmp_path):
    with Bench("trial", quick=True, scratch_parent=tmp_path) as bench:
        yield bench


def with_benchmark(body, *arguments):
    """A command line that runs `deja bench wc` with `body` as the benchmark."""
    script = (
        "import sys, types\n"
        "from dejafind.bench.contenders import Call, Program\n"
        "from dejafind.cli.main import main\n"
        f"def run(bench): {body}\n"
        "sys.modules['dejafind.bench.wc'] = types.SimpleNamespace(run=run)\n"
        "main()"
    )
    return [sys.executable, "-c", script, "bench", "wc", *arguments]


def test_contenders_run_in_turn_after_their_preparation(bench):
    log = []
    first = Call("a", lambda: log.append("a"), prepare=lambda: log.append("prepare"))
    figures = bench.compare("case", first, Call("b", lambda: log.append("b")), target=2, size=1000)
    assert log == ["prepare", "a", "b"] * 6
    assert [len(figure.values) for figure in figures.values()] == [5, 5]
    assert figures["b"].ratio == figures["b"].median / figures["a"].median
    assert (figures["b"].target, figures["b"].rate) == (2, 1000 / figures["b"].median)


def test_results_must_agree_but_for_their_order(bench):
    ours = Program("ours", ["printf", r"1\n2\n"])
    assert len(bench.compare("same", ours, Program("peer", ["printf", r"2\n1\n"]))) == 2
    with pytest.raises(DejaError, match="ours and peer gave different results"):
        bench.compare("other", ours, Program("peer", ["printf", r"1\n"]))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "echo broken >&2; exit 2"], "status 2: broken"),
        ([sys.executable, "-c", "1/0"], "status 1: ZeroDivisionError"),
        (["/no/such/program"], "status 127: No such file"),
    ],
)
def test_a_failing_program_is_not_timed(bench, command, message):
    with pytest.raises(DejaError, match=message):
        bench.compare("case", Program("ours", command))


def test_each_run_can_have_its_own_command(bench, tmp_path):
    bench.compare("case", Program("touch", lambda number: ["touch", f"run{number}"], cwd=tmp_path))
    assert sorted(path.name for path in tmp_path.glob("run*")) == [f"run{number}" for number in range(6)]


def test_peak_memory_is_the_programs_own(bench):
    ballast = b"x" * (100 << 20)
    _, small = Program("small", ["true"]).observe(bench.environment)
    _, large = Program("large", [sys.executable, "-c", "b'x' * (60 << 20)"]).observe(bench.environment)
    assert small < 60 << 20 < large < len(ballast)


def test_a_missing_peer_is_said_and_takes_the_target_with_it(bench):
    peer = bench.peer("no-such-peer")
    figures = bench.compare("case", Call("a", int), peer and Program("b", [peer]), Call("c", int), target=2)
    assert [(label, figure.target) for label, figure in figures.items()] == [("a", None), ("c", None)]
    assert bench.results.notes == ["no-such-peer is not on PATH, so nothing was compared with it."]


def test_only_matches_cases_and_tables(tmp_path):
    with Bench("trial", only=["COLD", "4 KiB"], scratch_parent=tmp_path) as bench:
        for title in ("cold", "warm"):
            bench.sweep(title, "block size", "bytes")
            for size in (4096, 8192):
                bench.compare(size, Call("a", int))
    cases = [[figure.case for figure in table.figures] for table in bench.results.filled_tables()]
    assert cases == [["4 KiB", "8 KiB"], ["4 KiB"]]


def test_no_room_is_refused_before_writing(bench):
    with pytest.raises(DejaError, match="no room"):
        joined_file(bench, 1 << 60)
    assert not list(bench.scratch.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_program_and_removes_the_scratch(tmp_path, number):
    command = ["sh", "-c", "echo $$ > p; mv p pid; exec sleep 60"]
    body = f"bench.compare('x', Program('x', {command}, cwd=bench.scratch))"
    process = subprocess.Popen(
        with_benchmark(body, "--scratch", tmp_path), preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    while not (found := list(tmp_path.glob("*/pid"))):
        assert process.poll() is None
        time.sleep(0.01)
    sleeper = Path("/proc", found[0].read_text().strip(), "cmdline")
    process.send_signal(number)
    assert process.wait(30) == -number
    assert not list(tmp_path.iterdir())
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        until(lambda: not sleeper.read_bytes(), 30)


def test_an_interrupted_benchmark_shows_what_it_had():
    body = "bench.record('done', 'a', [7], 'ns'); raise KeyboardInterrupt"
    result = subprocess.run(with_benchmark(body), capture_output=True)
    assert result.returncode == -signal.SIGINT
    assert re.search(rb"(?s)done +a +7 ns.*ended early", result.stdout)


def test_users_text_stays_text_in_table_json_and_page(tmp_path):
    need("matplotlib", "bench")
    text = "<script>[bold]$\\x$\udcff"
    body = (
        f"t = {text!r}; bench.table(t); bench.record(t, t, [1, 2, 9], 's', remark=t); bench.note(t); "
        "bench.sweep(t, 'size', 'bytes', log_y=True); bench.record(4096, t, [5, 6], 'ns')"
    )
    table = subprocess.check_output(with_benchmark(body, "--report", tmp_path / "page.html"))
    assert table.count(os.fsencode(text)) == 7
    assert re.search(rb"2 s +1-9", table)

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes).get("src", "")[:5]))
    parser.feed((tmp_path / "page.html").read_text())
    assert [tag for tag in tags if tag[0] in ("img", "script")] == [("img", "data:")] * 2

    figure = json.loads(subprocess.check_output(with_benchmark(body, "--json")))["tables"][0]["figures"][0]
    assert (figure["case"], figure["values"], figure["median"]) == (text, [1, 2, 9], 2)


def test_tree_has_the_shape_asked_for_and_the_same_names_each_time(tmp_path):
    listings = []
    for root in (tmp_path / "one", tmp_path / "new" / "two"):
        assert deja("bench", "tree", root, "3", "5").stdout.endswith(b": 13 directories, 65 files\n")
        listings.append(sorted((path.relative_to(root), path.is_dir()) for path in root.rglob("*")))
    assert listings[0] == listings[1]
    assert (len(listings[0]), sum(is_directory for _, is_directory in listings[0])) == (77, 12)
    assert all(re.fullmatch("[a-z]{32}", path.name) for path, _ in listings[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "expected a benchmark"),
        ("grap", "did you mean grep"),
        ("wc missing", "missing: No such file"),
        ("wc --report missing/page.html", "cannot write the report"),
        ("day --plot missing/day.svg", "cannot write the plot"),
        ("day --plot day.txt", "must end in .svg or .png"),
        ("wc --plot day.svg", "only for bench day"),
        ("wc --runs 2", "at least 5"),
        ("wc --seed 2", "only for bench day"),
        ("tree . 1 1", "not empty"),
        ("tree new 0 1", "DEPTH must be"),
        ("tree new 2 many", "whole number"),
        ("tree new 20 1000000000", "no room"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, message):
    (tmp_path / "precious").touch()
    result = deja("bench", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert message.encode() in result.stderr
    assert os.listdir(tmp_path) == ["precious"]


def test_joined_file_repeats_the_text_files_of_a_tree(bench, tmp_path):
    (tmp_path / "a").write_bytes(b"one\n")
    (tmp_path / "b").write_bytes(b"bin\0ary")
    (tmp_path / "c").write_bytes(b"three\n")
    assert joined_file(bench, 95, tmp_path).read_bytes() == (b"one\nthree\n" * 10)[:95]


def test_synthetic_tree_is_utf8_of_about_the_size_asked_for(bench):
    texts = [path.read_text("utf-8") for path in source_tree(bench, 1 << 20).rglob("*.[ch]")]
    assert len(texts) > 20
    assert 1e6 < sum(map(len, texts)) < 2e6


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        (0.01234, "s", "12.3 ms"),
        (1.5e9, "bytes", "1.5 GB"),
        (0, "bytes", "0 B"),
        (12345, "requests", "12,345 requests"),
    ],
)
def test_amounts(value, unit, words):
    assert amount(value, unit) == words
