"""Generated trees and logs beside GNU grep, with the pool off, new and warm."""

import os

import pytest
from commands import in_process
from gnu_grep_cases import LOCALES, assert_same, chances, some, text_of
from log_files import log_text
from trees import make, settle

NAMES = ["a.c", "b.c", "a.h", ".hidden", "é.c", "[x]", "a b", "-", ".gitignore", "a*"]
FOLDERS = ["", "", "src/", "src/deep/", ".git/", "lib.c/", "src/lib.c/"]
WILDCARDS = [
    "*.c",
    "a*",
    "?.h",
    "[ab].*",
    "[!a]*",
    ".*",
    "a.c",
    "src",
    "lib.c",
    "de*/",
    "src/*",
    "*",
    r"a\*",
    "[x]",
]
WILDCARDS += ["[[:alpha:]].c", "[é]*", "./src", "deep/a.c", r"\[x\]", "[a"]


@pytest.mark.parametrize("memory", ["off", "new", "warm"])
def test_trees(tmp_path, quick_settling, memory):
    for number, chance in enumerate(chances("trees" + memory, 2)):
        root = tmp_path / str(number)
        odd = [[], [], [], [b"\0"], [b"\xff"]]
        files = {
            chance.choice(FOLDERS) + chance.choice(NAMES): text_of(chance, 6, chance.choice(odd))
            for _ in range(30)
        }
        marked = {"marked": b"\xef\xbb\xbfab\n", "wide": "ab\n".encode("utf-16"), "src/deep/a.c": b"abc\n"}
        make(root, files | marked | {".gitignore": b"*\n"})
        for name, target in (
            ("link.c", "src/deep/a.c"),
            ("way", "src"),
            ("src/up", ".."),
            ("dangling.h", "none"),
        ):
            os.symlink(target, root / name)
        if memory == "warm":
            settle()
            assert in_process("index", "--hidden", "--no-ignore", root)[0] == 0
        for case in range(25):
            flags = [chance.choice(["-r", "-r", "-R", "-drecurse", "-dskip"])]
            flags += some(
                chance, ["-c", "-l", "-L", "-I", "-a", "-v", "-i", "-w", "-n", "-h", "-o", "-m1", "-s"], 0.12
            )
            for _ in range(chance.choice([0, 0, 1, 2, 3])):
                flags.append(
                    f"--{chance.choice(['include', 'exclude', 'exclude-dir'])}={chance.choice(WILDCARDS)}"
                )
            paths = chance.sample(
                [".", "src", "src/", "./src//", "src/deep/a.c", "way", "link.c"], chance.randint(0, 2)
            )
            pattern = chance.choice(["abc", "^ab", "aab*", "é", "zzz", r"\(a\)\1", "ab\\|1_"])
            own = {
                "off": ["--no-cache"],
                "new": [f"--cache-dir={tmp_path}/pools{number}-{case}"],
                "warm": [],
            }[memory]
            assert_same(
                [*flags, pattern, *paths], root, chance.choice(LOCALES), own_flags=own, in_any_order=True
            )


def test_large_files_that_are_mapped_or_indexed_as_logs(tmp_path, monkeypatch, quick_settling):
    monkeypatch.setattr("dejafind.blocks.defaults.block_size", lambda: 20_000)
    monkeypatch.setattr("dejafind.engine.grep._WORTH_A_POOL", 100_000)
    monkeypatch.setattr("dejafind.contents.log_building.PIECE_BYTES", 1 << 10)
    text = log_text(0)
    middle = text.index(b"\n", 200_000) + 1
    odd = {"plain": b"needle\n", "late": b"needle\n\0\n", "latin": b"needle \xe9\nneedle\n"}
    make(tmp_path, {name: b"a needle\n" + text[:middle] + line + text[middle:] for name, line in odd.items()})
    settle()
    assert in_process("index", tmp_path)[0] == 0
    assert b"1 read in part" in in_process("gnu-grep", "--explain", "needle", "plain", cwd=tmp_path)[2]
    for chance in chances("logs", 40):
        flags = some(chance, ["-n", "-b", "-T", "-c", "-L", "-I", "-a", "-m2", "-z", "-o"], 0.2)
        paths = chance.choice([["-r"], [*odd], ["-C1", "plain", "late"]])
        pattern = chance.choice(["needle", "needle", "absent", "1[0-2]"])
        assert_same([*flags, pattern, *paths], tmp_path, chance.choice(LOCALES), in_any_order="-r" in paths)
