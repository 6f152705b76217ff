"""Inputs that search tools have got wrong, and what goes wrong while reading."""

import os
import select
import signal
import subprocess
import threading

import pytest
from grep_cases import by_deja
from programs import DEJA, deja


def test_a_rule_anchored_above_the_start_applies(tree, like_rg):
    root = tree({".ignore": "/a/b\n", "a/b": "x\n", "a/c": "x\n"})
    assert like_rg("x", cwd=root / "a") == (0, b"c:x\n")


def test_an_ignore_file_may_start_with_a_mark(tree, like_rg):
    tree({".git/HEAD": "", ".gitignore": "\ufeffa\n", ".rgignore": "b\n", "a": "x\n", "b": "x\n", "c": "x\n"})
    assert like_rg("-l", "x") == (0, b"c\n")


def test_odd_names_are_printed_as_they_are(tree, like_rg):
    tree({"-dash": "x\n", "new\nline": "x\n", "\udcff": "x\n"})
    assert like_rg("x") == (0, b"-dash:x\nnew\nline:x\n\xff:x\n")
    like_rg("--json", "x")


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_decoded_before_the_binary_test(tree, like_rg, codec):
    tree({"f": "\ufefftest\n".encode(codec)})
    assert like_rg("^test") == (0, b"f:test\n")


@pytest.mark.parametrize(
    ("text", "arguments", "status"),
    [
        ("one\r\n", ["-x", "one"], 1),
        ("one\r\n", ["-x", "--crlf", "one"], 0),
        ("e-x\n", ["(?i:e.x|ex)"], 0),
        ("Пример\n", ["-i", "пример"], 0),
        ("\u212a\n", ["-i", "k"], 0),
        (b"caf\xe9 match\n", ["match"], 0),
        ("a" * 50_000 + "b\n", ["(a+)+$"], 1),
        ("", ["^"], 1),
    ],
    ids=range(8),
)
def test_what_matches(tree, like_rg, text, arguments, status):
    tree({"f": text})
    assert like_rg(*arguments)[0] == status


def test_a_line_of_100_mb(tree):
    root = tree({"f": b"a\n" + b"x" * 100_000_000 + b"needle\nneedle\n"})
    assert by_deja(["--no-cache", "-nob", "needle"], root) == (
        0,
        b"f:2:100000002:needle\nf:3:100000009:needle\n",
    )
    (root / "f").unlink()


def test_a_pattern_that_cannot_be_matched_is_an_error_of_that_file(tree):
    root = tree({"a": "bb\n", "hard": "a" * 5000 + "!b\n", "z": "bb\n"})
    for size in ("1M", "100"):
        said = bytearray()
        result = by_deja(["--no-cache", "--block-size", size, r"^(?:(a+)+\1|b)b"], root, complaints=said)
        assert result == (2, b"a:bb\nz:bb\n")
        assert said.startswith(b"deja: hard: ") and said.count(b"\n") == 1


def test_files_that_shrink_and_vanish_do_no_harm(tree):
    root = tree({"keep": "foo\n"})
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            for name in "abc":
                (root / name).write_bytes(b"bar\n" * 20_000)
                os.truncate(root / name, 1001)
            (root / "b").unlink()

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(10):
            assert by_deja(["--no-cache", "--block-size=8K", "foo"], root)[1] == b"keep:foo\n"
    finally:
        stop.set()
        thread.join()


def test_proc_and_sys_are_read_to_the_end(like_rg):
    assert (
        like_rg("", "/proc/filesystems", "/proc/version", "/sys/devices/system/cpu/online")[1].count(b"\n")
        > 3
    )


def test_links_with_follow(tree, like_rg):
    root = tree({"d/f": "x\n"})
    (root / "dangling").symlink_to("nowhere")
    (root / "d/loop").symlink_to("..")
    assert like_rg("-L", "x") == (2, b"d/f:x\n")
    assert like_rg("x") == (0, b"d/f:x\n")


def test_directories_past_path_max_are_searched_or_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(25):
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
    with open("f", "w") as file:
        file.write("x\n")
    os.chdir(tmp_path)
    said = bytearray()
    status, output = by_deja(["x"], tmp_path, complaints=said)
    assert (status, output[-4:]) == (0, b"f:x\n") or (status == 2 and b"too long" in said)


def test_a_match_and_a_missing_path(tree, like_rg):
    root = tree({"f": "x\n"})
    assert like_rg("x", "missing", "f") == (2, b"f:x\n")
    assert like_rg("-q", "x", "missing", "f") == (0, b"")
    message = b"deja: missing: No such file or directory (os error 2)\n"
    assert deja("grep", "x", "f", "missing", "f", cwd=root, stderr=subprocess.STDOUT).stdout == (
        b"f:x\n" + message + b"f:x\n"
    )
    assert deja("grep", "--no-messages", "x", "missing", cwd=root).stderr == b""


def test_output_into_the_tree_is_not_searched(tree):
    root = tree({"a": "x\n", "out": "x\n"})
    with open(root / "out", "ab") as out:
        assert deja("grep", "x", cwd=root, stdout=out).returncode == 0
    assert (root / "out").read_bytes() == b"x\na:x\n"


def test_a_named_fifo_is_read_and_a_walked_one_is_not(tree, like_rg):
    root = tree({"f": "x\n"})
    os.mkfifo(root / "fifo")
    assert like_rg("x") == (0, b"f:x\n")
    writer = threading.Thread(target=(root / "fifo").write_bytes, args=[b"x y\n"])
    writer.start()
    assert by_deja(["x", "fifo"], root) == (0, b"x y\n")
    writer.join()


def test_an_endless_device_ends_at_the_first_match(tmp_path):
    assert by_deja(["-q", "^", "/dev/zero"], tmp_path) == (0, b"")
    assert by_deja(["-al", "x", "/dev/urandom"], tmp_path) == (0, b"/dev/urandom\n")


def started(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*DEJA, "grep", *arguments], bufsize=0, **pipes)


def test_each_line_of_a_pipe_is_answered_and_ctrl_c_ends_it():
    with started("-n", "foo") as process:
        for number in range(1, 12, 2):
            process.stdin.write(b"foo\nbar\n")
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.read(100) == b"%d:foo\n" % number
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (-signal.SIGINT, b"")


def test_a_limit_ends_the_search_of_a_pipe_that_stays_open():
    with started("-m1", "foo") as process:
        process.stdin.write(b"foo\n")
        assert (process.wait(30), process.stdout.read()) == (0, b"foo\n")


def test_a_closed_pipe_ends_the_search_silently():
    with started("-a", "", "/dev/urandom") as process:
        assert process.stdout.read(1)
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("arguments", [["foo", "-"], ["-f", "-"]])
def test_a_closed_standard_input_is_empty(tmp_path, arguments):
    result = deja("grep", *arguments, cwd=tmp_path, preexec_fn=lambda: os.close(0))
    assert (result.returncode, result.stdout, result.stderr) == (1, b"", b"")


@pytest.mark.parametrize("flags", [["--io=direct"], ["--pre=cat"], ["-z"]])
def test_no_text_source_reads_the_output(tree, flags):
    root = tree({"a": "x\n", "out.gz": "x was here before\n"})
    with open(root / "out.gz", "ab") as output:
        result = subprocess.run([*DEJA, "grep", *flags, "x", "."], cwd=root, stdout=output, check=False)
    assert (result.returncode, (root / "out.gz").read_bytes()) == (0, b"x was here before\n./a:x\n")


def test_direct_io_treats_a_late_nul_in_a_named_file_as_other_reads_do(tree, like_rg):
    tree({"f": "hay\n" * 50_000 + "\0\nneedle\n"})
    assert like_rg("needle", "f", ours=["--io=direct"]) == (0, b"needle\n")
