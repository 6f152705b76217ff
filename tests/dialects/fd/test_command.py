import os
import pty
import signal
import subprocess
import threading
import time

import pytest
from programs import DEJA, deja, peer, run
from trees import make, settle

from dejafind.dialects.times import moment


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = make(
        tmp_path_factory.mktemp("tree"),
        {
            **dict.fromkeys(
                ["a/b/c.txt", "a/keep", "a.b", "a-b", "-dash", "new\nline", "bad\udcff", "bom"], ""
            ),
            ".git/": "",
            ".gitignore": "\ufeffbom\n/a/b\n",
            "links/up": "->..",
            "links/dangling": "->none",
            **{f"many/{number:04}{'x' * 100}": "" for number in range(1500)},
            "shell/$(touch owned); x": "",
        },
    )
    settle()
    return root


def find(tree, *arguments):
    """The same with the pool off, new and warm."""
    off, *pooled = (deja("find", *flags, *arguments, cwd=tree) for flags in (["--no-cache"], [], []))
    for result in pooled:
        assert (result.stdout, result.stderr, result.returncode) == (off.stdout, off.stderr, off.returncode)
    return off


def test_output_is_in_path_order(tree):
    assert find(tree, "-I", "^(a.*|b|c.*|keep)$").stdout == b"a/\na/b/\na/b/c.txt\na/keep\na-b\na.b\n"


def test_an_anchored_rule_of_the_root_holds_in_a_subdirectory(tree):
    assert find(tree / "a").stdout == find(tree, ".", "a").stdout.replace(b"a/", b"") == b"keep\n"


def test_a_byte_order_mark_does_not_spoil_the_first_rule(tree):
    assert find(tree, "bom").stdout == b""


def test_odd_names_are_printed_as_they_are(tree):
    assert find(tree, "-0", "dash|line|bad").stdout == b"./-dash\0./bad\xff\0./new\nline\0"


def test_dangling_links_are_listed_and_loops_end(tree):
    result = find(tree, "-L", "--show-errors", "-E", "many", "up|dangling")
    assert result.stdout == b"links/dangling\n"
    assert result.stderr == b"deja: File system loop found: ./links/up points to an ancestor ./\n"


def test_directories_nested_past_path_max_are_all_listed(tmp_path):
    descriptor = os.open(tmp_path, os.O_DIRECTORY)
    for _ in range(50):
        os.mkdir("d" * 200, dir_fd=descriptor)
        outer, descriptor = descriptor, os.open("d" * 200, os.O_DIRECTORY, dir_fd=descriptor)
        os.close(outer)
    os.close(descriptor)
    settle()
    assert len(find(tmp_path).stdout.splitlines()) == 50
    assert b"51 reused, 0 read" in deja("find", "--explain", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["("], 1, "regex"),
        (["-g", "{a"], 1, "unclosed"),
        (["-E", "[z-a]"], 1, "invalid range"),
        (["x", "missing"], 1, "'missing' does not exist"),
        (["x", "a.b"], 1, "'a.b' is not a directory"),
        (["a/b"], 1, "use -p"),
        ([r"^\.git"], 1, "add -H"),
        (["--changed-within", "soon"], 1, "'soon'"),
        (["-C", "missing"], 1, "'missing'"),
        (["--hiden"], 2, "did you mean --hidden?"),
        (["-d", "deep"], 2, "whole number"),
        (["-S", "5"], 2, "unit"),
        (["-t", "z"], 2, "expected one of"),
        (["-o", "no-such-user"], 2, "no user"),
        (["-g", "-F", "a"], 2, "cannot be used with"),
        (["-X", "echo", "{}", "{/}"], 2, "only one"),
    ],
)
def test_bad_input_gets_one_line_and_fds_status(tree, arguments, status, cause):
    result = deja("find", *arguments, cwd=tree)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (status, b"", 1)
    assert cause in result.stderr.decode()


def test_a_missing_path_among_others_is_told_and_passed_over(tree):
    result = find(tree, "keep", "a", "missing")
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (0, b"a/keep\n", 1)


def test_limits_and_quiet(tree):
    assert find(tree, "--max-results", "2", "^a").stdout == b"a/\na-b\n"
    assert find(tree, "-1", "^a").stdout == b"a/\n"
    assert [find(tree, "-q", pattern).returncode for pattern in ("keep", "nothing")] == [0, 1]


def test_a_closed_pipe_ends_the_search_silently(tree):
    with subprocess.Popen(
        [*DEJA, "find"], cwd=tree, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_gets_colour(tree):
    ours, theirs = pty.openpty()
    deja("find", "keep", cwd=tree, stdout=theirs)
    assert os.read(ours, 99) == b"\x1b[38;5;81ma/\x1b[0mkeep\r\n"


def test_explain_tells_what_was_reused_and_why_not(tree, tmp_path):
    first, second = (deja("find", "--explain", "keep", cwd=tree).stderr.decode() for _ in range(2))
    assert "0 reused, 5 read\n  5 not in the pool: './', 'a/'" in first
    assert "5 reused, 0 read" in second
    assert "2 by git's ignore rules: 'a/b', 'bom'" in second
    assert "1 changed too lately to remember" in deja("find", "--explain", cwd=tmp_path).stderr.decode()


@pytest.mark.parametrize(
    "arguments",
    [
        ["keep", "-x", "echo", "{/}", "{//}", "{.}", "{{}}"],
        ["-j1", "keep", "-x", "echo", "one", ";", "-x", "echo", "two"],
        ["-j2", "-0", "keep", "-x", "echo"],
        ["keep", "-x", "false"],
        ["-j2", "keep", "-x", "sh", "-c", "seq 30000 >&2; seq 30000; yes | head -1"],
        ["-C", "a", "keep", "-x", "sh", "-c", "pwd -P"],
        ["keep", "-x", "no-such-program"],
        ["keep", "-X", "echo", "before", "x{/}", "after"],
        ["nothing", "-X", "echo"],
        ["--batch-size", "400", "^[0-9]", "-X", "sh", "-c", "echo $#", "sh"],
        ["-l", "^a"],
        ["--strip-cwd-prefix", "--path-separator", "#", "keep", "-x", "echo"],
        ["-C", "a", "-a", "keep"],
        ["--search-path", "a", "keep"],
    ],
)
def test_commands_run_as_in_fd(tree, arguments):
    ours, theirs = deja("find", *arguments, cwd=tree), run([peer("fd"), *arguments], cwd=tree)
    assert (ours.stdout, ours.returncode) == (theirs.stdout, theirs.returncode)


def test_a_file_that_is_no_program_is_not_given_to_the_shell(tmp_path):
    (tmp_path / "notes").write_text("echo ran\n")
    (tmp_path / "notes").chmod(0o755)
    done = deja("find", "notes", "-x", "{}", cwd=tmp_path)
    assert (done.stdout, done.stderr, done.returncode) == (b"", b"deja: ./notes: Exec format error\n", 1)


def test_no_shell_sees_a_name(tree):
    assert find(tree, "owned", "-x", "echo").stdout == b"./shell/$(touch owned); x\n"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("1.5h", 5400),
        ("1h 30min", 5400),
        ("2 hours, 1 sec", 7201),
        ("PT2M", 120),
        ("1:00:05", 3605),
    ],
)
def test_spans(text, seconds):
    assert time.time() - moment(text, {}) / 1e9 == pytest.approx(seconds, abs=0.9)


def test_dates():
    assert moment("@1500000000", {}) == moment("2017-07-14T02:40:00Z", {}) == 1_500_000_000 * 10**9


def test_many_searches_at_once_on_a_changing_tree_some_killed(tmp_path):
    still = {f"d{d}/still{n}": "" for d in range(40) for n in range(20)}
    root = make(tmp_path / "tree", still)
    settle()
    done = threading.Event()

    def churn():
        for number in range(10**9):
            make(root, {f"d{number % 5}/churn": ""})
            os.unlink(root / f"d{number % 5}/churn")
            if done.wait(0.002):
                return

    (thread := threading.Thread(target=churn)).start()
    try:
        searches = []
        for number in range(48):
            make(root, {f"d{number % 5}/new{number}": ""})
            pattern = f"still|^new{number}$"
            searches.append(subprocess.Popen([*DEJA, "find", pattern], cwd=root, stdout=subprocess.PIPE))
        for number, search in enumerate(searches):
            if number % 3 == 2:  # its output has begun, so the commit is next
                search.stdout.read(1)
                time.sleep(number / 10_000)
                search.send_signal(signal.SIGKILL)
        for number, search in enumerate(searches):
            output = search.communicate(timeout=100)[0].decode()
            if number % 3 != 2:
                assert (set(output.split()), search.returncode) == ({*still, f"d{number % 5}/new{number}"}, 0)
    finally:
        done.set()
        thread.join()
    assert set(find(root, "still").stdout.decode().split()) == set(still)
