"""The flags that generated cases leave out, and what real callers send."""

import bz2
import gzip
import lzma
import os
import pty
import random
import re
import shlex
import subprocess

import pytest
from grep_cases import by_deja, by_ripgrep, without_times
from programs import DEJA, deja, peer, run

from dejafind.dialects.rg import COMMAND

PROJECT = {
    ".git/info/exclude": "excluded\n",
    ".gitignore": "*.log\n",
    ".ignore": "dotted\n*.txt\n",
    ".hidden": "foo\n",
    "rules": "*.PY\nsrc/b.rs\n",
    "patterns": "bar\r\nFoo\n",
    "excluded": "foo\n",
    "dotted": "foo\n",
    "x.log": "foo\n",
    "blob": "foo \0\n",
    "src/a.py": "Foo\nfoo bar\r\n" + "foo " * 400 + "\n",
    "src/b.rs": "bar foo\n",
    "src/deep/C.TXT": "é foo\n",
}


@pytest.mark.parametrize(
    "line",
    [
        "--vimgrep -uu foo",
        "--color=never --no-heading --with-filename --line-number --column --smart-case -- foo",
        "--column --line-number --no-heading --color=always --smart-case -- ''",
        "--null --line-buffered --color=never --max-columns=1000 --path-separator / --smart-case "
        "--no-heading --with-filename --line-number --search-zip -P -e foo",
        "--null -nH --no-heading --no-messages -g '!*/' -e foo src src/a.py x.log missing",
        "--hidden --no-require-git --ignore-case --crlf --engine auto --regexp bar$ --no-config --json -- .",
        *(
            f"{flags} foo"
            for flags in ["-u", "-uuu", "-.", "-d1 -u", "-d0", "--max-filesize=1K", "--max-filesize 8"]
        ),
        *(f"--no-ignore-{kind} foo" for kind in ["dot", "vcs", "exclude", "global", "parent"]),
        "--no-ignore --ignore-vcs foo",
        "--ignore-file rules foo",
        "--ignore-file-case-insensitive foo",
        "--no-ignore-files --ignore-file rules foo",
        "-g '*.py' -g '*.log' foo",
        "--iglob '!*.txt' -g '*.TXT' -g '*.rs' foo",
        "--glob-case-insensitive -g '*.txt' foo",
        "-g nothing foo",
        "-tpy -trust foo",
        "-tall -Tpy foo",
        "--type-add 'mine:include:py,rust' --type-add 'mine:*.TXT' -tmine foo",
        "--type-list",
        "--type-clear c --type-add c:x --type-add new:y --type-list",
        "-f patterns -e é",
        "-f /dev/null",
        "-vf /dev/null src/b.rs",
        "-m0 foo",
        "-liF FOO",
        "-A2 -C1 Foo",
        "--engine auto '\\Qfoo\\E '",
        "--files",
        "--files -0 -p src rules missing",
        "--files --sortr path --path-separator : . src",
        "--files -q",
        "--files -g nothing",
        "--json --no-json --dfa-size-limit 1G --regex-size-limit=10M --block-buffered --mmap foo",
        "-U -m2 'o\\s?'",
        "-U --multiline-dotall 'Foo.foo'",
    ],
)
def test_like_ripgrep(tree, like_rg, line):
    tree(PROJECT)
    like_rg(*shlex.split(line))


def test_thousands_of_named_files(tree, like_rg):
    names = [f"f{number}" for number in range(2500, 0, -1)]
    tree({name: name + "\n" for name in names})
    assert like_rg("--null", "-nH", "-e", "7$", *names)[1].count(b"\n") == 250


def test_every_flag_of_ripgrep_is_known():
    told = run([peer("rg"), "--help"]).stdout.decode()
    theirs = set(re.findall(r"^    (?:(-.)(?: \S+)?, )?(--[\w-]+)", told, re.M))
    names = {name for pair in theirs for name in pair if name}
    names |= set(re.findall(r"disabled\s+with\s+(--[\w-]+)\.", told))
    ours = {name for flag in COMMAND.flags() for name in flag.names}
    assert len(names) > 150
    assert names - ours == {"-h", "--help", "-V", "--version"}


@pytest.mark.parametrize("key", ["modified", "accessed", "created"])
@pytest.mark.parametrize("flag", ["--sort", "--sortr"])
def test_sorting_by_time(tree, key, flag):
    names = ["d/b", "c", "d/a", "e"]
    root = tree(dict.fromkeys(names, "x\n"))
    arguments = ["-l", f"{flag}={key}", "x", "c", "d", "e"]
    if key == "created":
        stamps = run(["stat", "-c", "%.9W", *names], cwd=root).stdout.split()
        times = {name.encode(): float(stamp) for name, stamp in zip(names, stamps, strict=True)}
        found = [times[name] for name in by_deja(arguments, root)[1].split()]
        assert found == sorted(times.values(), reverse=flag == "--sortr")
        return
    for pool in ("--no-cache", "--cache", "--cache"):
        for age, name in enumerate(names):
            os.utime(root / name, (100 + age, 100 + age))
        expected = names[::-1] if flag == "--sortr" else names
        assert by_deja([pool, *arguments], root)[1].decode().split() == expected


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("latin1", "cp1252", "€ é"),
        ("shift_jis", "cp932", "日本語①"),
        ("euc-kr", "cp949", "한국어"),
        ("GBK", "gbk", "中文"),
        ("koi8-r", "koi8-r", "Пример"),
        ("utf-16", "utf-16-le", "😀 é"),
        ("utf-16be", "utf-16-be", "\u0a0a é"),
        ("iso88595", "iso8859-5", "Пример"),
        ("utf8", "utf-8", "é"),
    ],
)
def test_encodings(tree, like_rg, label, codec, text):
    tree({"f": f"a\n{text}\n".encode(codec) + b"\x81\n"})
    assert like_rg("-nb", "-E", label, text, ours=["--block-size=3"])[0] == 0
    like_rg("-E", label, "")


def test_compressed_files(tree, like_rg):
    text = b"a\nfoo\n" * 3
    packed = {
        "a.gz": gzip.compress(text) * 2,
        "b.bz2": bz2.compress(text),
        "c": text,
        "d.xz": lzma.compress(text),
    }
    root = tree(
        packed | {"e.lzma": lzma.compress(text, lzma.FORMAT_ALONE), "f.tgz": gzip.compress(b"foo \0")}
    )
    expected = b"a.gz:6\nb.bz2:3\nc:3\nd.xz:3\ne.lzma:3\n"
    assert by_deja(["-zc", "foo"], root) == by_deja(["-zc", "--block-size=2", "foo"], root) == (0, expected)
    assert like_rg("-zn", "foo", "a.gz", "f.tgz")[1].endswith(b"offset 4)\n")


def test_a_damaged_archive_is_searched_as_far_as_it_goes(tree):
    root = tree({"cut.gz": gzip.compress(b"foo\n")[:-4], "not.xz": "foo\n"})
    said = bytearray()
    assert by_deja(["-z", "foo"], root, complaints=said) == (2, b"cut.gz:foo\n")
    assert [line.split(b": ")[1:3] for line in said.splitlines()] == [
        [b"cut.gz", b"cannot decompress"],
        [b"not.xz", b"cannot decompress"],
    ]


def test_a_preprocessor_gets_the_name_as_an_argument(tree, like_rg, tmp_path_factory):
    program = tmp_path_factory.mktemp("bin") / "shout"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$1"; exec tr a-z A-Z\n')
    program.chmod(0o755)
    root = tree({"$(touch made); a.pdf": "foo\n", "b.txt": "foo\n", "d/c.pdf": "foo\n"})
    assert like_rg("--pre", str(program), "FOO|pdf")[1].count(b"\n") == 5
    for globs in (["*.pdf"], ["!*.pdf"], ["d/*"], ["*.pdf", "!c.*"]):
        like_rg("--pre", str(program), *(f"--pre-glob={glob}" for glob in globs), "-i", "foo", ".")
    assert not (root / "made").exists()
    for failing in ("false", "no-such-program"):
        assert like_rg("--pre", failing, "foo") == (2, b"")


def test_the_config_file_comes_first(tree, like_rg, monkeypatch):
    root = tree({".rc": "# a comment\n\n  --smart-case\r\n--glob\n!b\n-n\n", "a": "Foo\n", "b": "foo\n"})
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(root / ".rc"))
    assert like_rg("-N", "foo") == (0, b"a:Foo\n")
    assert like_rg("--no-config", "foo") == (0, b"b:foo\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(root / "missing"))
    assert like_rg("foo") == (0, b"b:foo\n")


@pytest.mark.parametrize("size", ["1M", "1"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a --and b", "1:a b|2:a b c|"),
        ("a --and b --not c", "1:a b|"),
        ("a --not b -c", "3:1|4:1|"),
        ("-v a --not c -I", "b|a b c|x|b|c|"),
        ("a --and b -o -I", "a|b|a|b|"),
        ("a --and c --per-file", "2:a b c|4:a|4:c|"),
        ("a --and b --not c --per-file -m1", "1:a b|3:a|"),
        ("a --not b --per-file -l", "4|"),
        ("a --not c --per-file --files-without-match", "2|4|"),
        ("-U 'a\\nx' --and 'x\\nb' --per-file -l", "3|"),
        ("-U 'a\\s.' --not b", "3:a|3:x|4:a|4:c|"),
    ],
)
def test_and_and_not(tree, line, expected, size):
    root = tree({"1": "a b\nb\n", "2": "a b c\n", "3": "a\nx\nb\n", "4": "a\nc\n"})
    for pool in ("--no-cache", "--cache", "--cache"):
        _, output = by_deja([pool, "--block-size", size, *shlex.split(line)], root)
        assert output.decode().replace("\n", "|") == expected


def test_a_binary_file_is_still_reported_with_context_before(tree):
    root = tree({"f": "one \0\ntwo\n"})
    assert by_ripgrep(["-B1", "two", "f"], root, os.devnull) == (1, b"")
    assert by_deja(["-B1", "two", "f"], root) == (
        0,
        b'binary file matches (found "\\0" byte around offset 4)\n',
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "pattern"),
        ("(", "regex"),
        ("-tnone x", "file type: none"),
        ("--type-add oops x", "'oops'"),
        ("-E zlib x", "unknown encoding"),
        ("-g '[z-a]' x", "glob"),
        ("--colors match:fg:pink x", "colours"),
        ("--colors word:none x", "path, line"),
        ("--hyperlink-format 'x:{path.__class__}' x", "variables"),
        ("--hyperlink-format 'x:{path' x", "--hyperlink-format"),
        ("--hyperlink-format '{path}' x", "scheme"),
        ("--path-separator ab x", "one byte"),
        ("--max-filesize 1T x", "K, M or G"),
        ("--block-size 0 x", "from 1"),
        ("-uuuu x", "three times"),
        ("-f missing", "missing: No such file"),
        ("-f latin", "latin:2: "),
        ("-f - -", "only once"),
        ("-X x", "unrecognized flag -X"),
    ],
)
def test_bad_input_gets_one_line(tree, line, cause):
    said = bytearray()
    assert by_deja(shlex.split(line), tree({"latin": b"a\n\xe9\n"}), complaints=said) == (2, b"")
    assert cause in said.decode() and said.count(b"\n") == 1


def test_patterns_from_standard_input_leave_the_directory_to_search(tree):
    assert deja("grep", "-f", "-", input=b"foo\n", cwd=tree({"f": "foo\n"})).stdout == b"f:foo\n"


def on_a_terminal(command, cwd, **options):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as file:
        run(command, cwd=cwd, stdout=terminal, stderr=terminal, **options)
        os.write(terminal, b"$")
        os.close(terminal)
        shown = b""
        while not shown.endswith(b"$"):
            shown += file.read(1 << 16)
    return without_times(shown[:-1])


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("foo", {}),
        ("foo a", {}),
        ("--vimgrep foo", {}),
        ("-c foo", {}),
        ("foo -", {}),
        ("foo", {"NO_COLOR": "1"}),
    ],
)
def test_defaults_on_a_terminal(tree, line, env):
    root = tree({"a": "foo\n", "b": "x foo\n"})
    options = {"env": {"TERM": "xterm", **env}, **({"input": b"foo\n"} if line.endswith("-") else {})}
    expected = on_a_terminal([peer("rg"), "--sort=path", *line.split()], root, **options)
    assert on_a_terminal([*DEJA, "grep", *line.split()], root, **options) == expected


def test_only_a_terminal_is_told_what_was_skipped(tree):
    root = tree({".ignore": "b\n", "a": "x\n", "b": "foo\n"})
    assert b"skipped 2 files and directories" in on_a_terminal([*DEJA, "grep", "foo"], root)
    assert deja("grep", "foo", cwd=root, stderr=subprocess.STDOUT).stdout == b""


def test_a_preview_counts_a_crlf_as_one_character(tmp_path):
    (tmp_path / "record").write_bytes(b"a\r\nb\r\nc and more")
    result = deja("grep", "--null-data", "-M5", "--max-columns-preview", "c", tmp_path / "record")
    assert result.stdout == b"a\r\nb\r\nc [... omitted end of long line]\0"


def test_a_preview_counts_graphemes_as_ripgrep_does(tree, like_rg):
    marks = "\u0301\u200c\u200d\ufe0f\U0001f3fb\u094d\u093f\u0600\u0e33\u00ad"
    letters = "a\t©😀👩🇩🇪\u1100\u1161\u11a8가각कष\udcff"
    chance = random.Random(0)
    lines = ["x" + "".join(chance.choices(marks + letters, k=12)) + "yyyyy\n" for _ in range(2000)]
    tree({"f": "".join(lines).encode(errors="surrogateescape")})
    assert like_rg("-M5", "--max-columns-preview", "x", "f")[1].count(b" [... ") == len(lines)


def test_a_count_with_a_limit_takes_in_matches_in_the_context():
    assert deja("grep", "-c", "-m1", "-A3", "a", input=b"a\na\nb\na\nb\na\n").stdout == b"3\n"
