"""`deja wc` beside the real one: the same output, messages and status."""

import os
import random
import re
import shlex
import signal
import subprocess

import pytest
from programs import DEJA, deja, peer, run
from wc_twin import counts_of, generated_text


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POSIXLY_CORRECT", raising=False)
    (tmp_path / "a").write_text("one two\n\tthree\xa0fóur 例\n")
    (tmp_path / "b").write_text("word " * 3000)
    (tmp_path / "pages").write_bytes(b"1234567\n" * (1 << 17))
    (tmp_path / "empty").touch()
    (tmp_path / "dir").mkdir()
    (tmp_path / "list").write_bytes(b"a\0\0-\0missing\0b")


def outcome(script, command):
    """What a shell script does with WC standing for `command`, less the program's name in messages."""
    result = run(["sh", "-c", script.replace("WC", shlex.join(command))])
    return result.stdout, re.sub(rb"(?m)^(\S*wc|deja):", b"wc:", result.stderr), result.returncode


def both(script):
    return outcome(script, [*DEJA, "wc"]), outcome(script, [peer("wc")])


@pytest.mark.parametrize(
    "script",
    [
        "WC a; WC -l b; WC -Lc a b; WC b -m empty -w",
        "WC --b --ma --c --l --w --t al --f=list <a",
        "WC --total=only a b; WC --total=never a b; WC --total always -l a",
        "WC a dir missing '' b",
        "WC -c a dir missing empty pages /dev/null",
        "WC missing missing 2>&1 | sed 's/^[^ ]*: m/m/'",
        "WC <a; cat a | WC; cat pages | WC -c; cat a | WC -l - b",
        "WC - a - <b; WC -c - - <pages",
        "(head -c 5 >/dev/null; WC; cat) <b",
        "(head -c 5 >/dev/null; WC -c; cat) <b",
        "(head -c 5 >/dev/null; WC -l; cat) <pages",
        "(dd bs=1 skip=99 count=0 2>/dev/null; WC -c) <a",
        "WC /proc/version /sys/devices/system/cpu/possible",
        "WC -c /proc/version /sys/devices/system/cpu/possible",
        "WC -c </proc/version; WC -c </sys/devices/system/cpu/possible",
        "WC /proc/self/mem a; WC -c /proc/self/mem",
        "truncate -s 1T huge; truncate -s 1000000000001 odd; WC -c huge odd; WC -c <huge; LC_ALL=C WC -m odd",
        "chmod 0 a; WC a b; WC -c a b",
        "mkfifo fifo; cat b >fifo & WC -c a fifo; wait; rm fifo",
        "cat list | WC --files0-from=-; WC --files0-from=- <list",
        "WC --files0-from=empty; WC --files0-from=/dev/null --total=always",
        "WC --files0-from=missing",
        "WC --files0-from=dir",
        "WC a >/dev/full",
        "WC a >&-",
        "POSIXLY_CORRECT= WC --total never -w a -l",
        "WC -- -l a",
        "LANG= WC -m a; LANG=C WC -m a; LANG=C LC_CTYPE=C.UTF-8 WC -m a; LC_CTYPE=POSIX WC -m a",
        "LANG=xx_XX.UTF-8 WC -m a; LC_TIME=xx_XX WC -m a; LANG=C LC_ALL=C.UTF-8 WC -m a",
    ],
)
def test_same_outcome(script):
    ours, theirs = both(script)
    assert ours == theirs


@pytest.mark.parametrize(
    "flags", ["-x", "--lines=3", "--total", "--total=a", "--total=", "--files0-from=list a"]
)
def test_bad_usage_is_one_line_and_the_same_status(flags):
    (output, message, status), theirs = both(f"WC {flags}")
    assert (output, message.count(b"\n"), status) == (theirs[0], 1, theirs[2])


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("posix", ["", "POSIXLY_CORRECT=1"])
def test_generated_texts_and_flags(tmp_path, locale, posix):
    chance = random.Random(locale + posix)
    for seed in range(200):
        (tmp_path / f"text{seed}").write_bytes(generated_text(seed, chance.randrange(300)))
    for flags in ["lwmcL", *("".join(chance.sample("lwmcL", 2)) for _ in range(2))]:
        ours, theirs = both(f"LC_ALL={locale} {posix} WC -{flags} text*")
        assert ours == theirs


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_names_are_quoted_in_rows_and_messages(tmp_path, locale):
    chance = random.Random(0)
    letters = [bytes([byte]) for byte in range(1, 128) if byte not in b"/." and not chr(byte).isalnum()]
    letters += [b"a", b"\n", b"'"] * 12 + [b"\xff", b"\xe2\x80", *map(str.encode, "é\x85\xa0\u2028\u200b")]
    names = {b"".join(chance.choices(letters, k=chance.randint(1, 4))) for _ in range(1500)} - {b"-", b"a"}
    for name in sorted(names)[::2]:
        (tmp_path / os.fsdecode(name)).touch()
    (tmp_path / "list").write_bytes(b"\0".join(sorted(names)))
    ours, theirs = both(f"LC_ALL={locale} WC --files0-from=list")
    assert (ours[0] + ours[1]).split(b"\n") == (theirs[0] + theirs[1]).split(b"\n")


def test_a_wide_space_is_one_space_wherever_it_falls(tmp_path):
    """GNU wc finds an extra word when one straddles the edge of its 256 KiB buffer."""
    text = b"a" * (256 * 1024 - 1) + "\u2003 b".encode()
    (tmp_path / "edge").write_bytes(text)
    assert (
        deja("wc", "-w", "--block-size=256K", "edge").stdout
        == b"%d edge\n" % counts_of(text)[1]
        == b"2 edge\n"
    )


def test_bytes_from_an_offset_in_a_file_of_whole_pages():
    with open("pages", "rb", buffering=0) as file:
        file.seek(10_000)
        assert deja("wc", "-c", stdin=file).stdout == b"%d\n" % ((1 << 20) - 10_000)


def test_closed_input_is_an_error():
    result = outcome("WC -l a - <&-", [*DEJA, "wc"])
    assert result == (b" 2 a\n 0 -\n 2 total\n", b"wc: -: Bad file descriptor\n", 1)


def test_a_closed_pipe_ends_it_silently_by_the_signal():
    reader, writer = os.pipe()
    os.close(reader)
    result = deja("wc", "a", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_listed_names_are_counted_as_they_come():
    command = [*DEJA, "wc", "-l", "--files0-from=-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"a\0")
        assert process.stdout.readline() == b"2 a\n"


def test_a_list_without_nuls_is_refused():
    result = deja("wc", "--files0-from=-", input=b"name\n" * 300_000)
    assert (result.returncode, result.stderr) == (
        1,
        b"deja: -: a name is over 1 MiB; each must end with NUL\n",
    )
