"""Random trees and command lines for `deja grep`, run in this process and by the real rg.

For a longer run than the tests make: `python tests/helpers/grep_cases.py FIRST_SEED COUNT`.
"""

import itertools
import os
import random
import re
import sys
import tempfile
from pathlib import Path

from commands import captured_context
from grep_excuses import Case, excuses_for
from programs import peer, run

from dejafind.cli import main

WORDS = [*'foo Foo bar baz a ab x1 é Пример e\u0301 - " \\'.split(), " ", " ", "  ", "\t"]  # noqa: SIM905
PATTERNS = [
    "foo", "foo", "ba[rz]", "a", r"\w+", "^", "$", "^$", "", "a*", r"(\w)(?P<rest>\w+)", "^foo", "bar$",
    "foo|x1", "пример", "é", r"\bab?\b", r"\s+", "(a)|(b)", "o.*a", "nothing", r"\d",
]  # fmt: skip
SPANNING = [
    r"foo\n",
    r"\w\n\w",
    r"a\s+b",
    r"(?s)foo.*?bar",
    r"\n\n",
    r"(\w+)\n(?P<rest>.)",
    r"[^a]+",
    r"z\s*",
]
FLAGS = [
    "-n", "-n", "-N", "-H", "-I", "--column", "--heading", "-b", "-i", "-S", "-w", "-x", "-v", "-v", "-F",
    "-o", "-0", "-A1", "-A2", "-B1", "-B3", "-C1", "-C2", "--passthru", "-m1", "-m2", "--trim", "--vimgrep",
    "--color=always", "--color=always", "-p", "-M8", "-M12 --max-columns-preview", "-r X",
    "-r <$0|$1|${rest}$$>", "--replace=", "-c", "-l", "--count-matches", "--files-without-match",
    "--include-zero", "-q", "--json", "--json", "--stats", "--crlf", "--null-data", "-a", "--binary",
    "--no-mmap", "--stop-on-nonmatch", "--context-separator=\\t=", "--no-context-separator",
    "--field-match-separator=::", "--field-context-separator=", "--path-separator=|",
    "--colors=highlight:bg:blue -p", "--colors=match:none -p",
    "--colors=column:fg:0x30 --colors=path:none -p", "--hyperlink-format=vscode -p",
    "--hyperlink-format=default --color=always", "-E none", "-E latin1", "--sortr=path", "-g *1",
    "--no-unicode", "-P",
]  # fmt: skip


def random_text(chance):
    end = chance.choice(["\n", "\n", "\n", "\r\n"])
    lines = ["".join(chance.choices(WORDS, k=chance.randrange(7))) for _ in range(chance.randrange(12))]
    text = end.join(lines) + chance.choice([end, end, ""])
    kind = chance.randrange(14)
    if kind < 2:
        return ("\ufeff" + text.lstrip("\n")).encode(chance.choice(["utf-8", "utf-16-le", "utf-16-be"]))
    raw = text.encode()
    if kind < 5:
        at = chance.randrange(len(raw) + 1)
        raw = raw[:at] + chance.choice([b"\0", b"\0", b"\xff", b"\x01"]) + raw[at:]
        # rg searches a line that ends in the first three bytes before it looks for a NUL.
        return b"ab " + raw if b"\0" in raw else raw
    return raw


def random_case(seed, root):
    """Write a tree under `root`, and return the arguments and standard input for a search of it."""
    chance = random.Random(seed)
    (root / "d").mkdir(exist_ok=True)
    names = ["d/f1", "d/f2", "é 1"]
    for name in names:
        (root / name).write_bytes(random_text(chance))
    flags = [word for flag in chance.choices(FLAGS, k=chance.randrange(5)) for word in flag.split()]
    if chance.random() < 0.15:
        flags += ["-U", "-e", chance.choice(SPANNING)]
    else:
        flags += ["-e", chance.choice(PATTERNS)]
    paths = chance.choice([["."], ["."], ["d", names[2]], names[:1], names, ["-"], ["d", "missing"]])
    return [*flags, *paths], (root / names[0])


def without_times(output):
    output = re.sub(rb'"elapsed(_total)?":\{[^}]*\}', b"", output)
    return re.sub(rb"[\d.]+ seconds", b"", output)


def by_ripgrep(arguments, root, stdin):
    with open(stdin, "rb") as file:
        result = run([peer("rg"), "--sort=path", *arguments], cwd=root, stdin=file)
    return result.returncode, without_times(result.stdout)


def by_deja(arguments, root, stdin=os.devnull, complaints=None):
    """The status and output, from this process: a new one would take most of the time."""
    ctx = captured_context(root)
    with open(stdin, "rb") as file:
        status = main.run(["grep", *arguments], ctx.replace(stdin=file.fileno()))
    if complaints is not None:
        complaints += ctx.err.written
    return status, without_times(bytes(ctx.out.written))


def results(arguments, root, stdin):
    """Our status and output, and those of rg."""
    return by_deja(["--no-cache", *arguments], root, stdin), by_ripgrep(arguments, root, stdin)


def difference(seed, root, excused=None):
    """None, or what the two printed. The Counter `excused` counts the excuses that were needed."""
    arguments, stdin = random_case(seed, root)
    case = Case(arguments, root, lambda arguments: results(arguments, root, stdin))
    printed = case.ours, case.theirs
    needed = excuses_for(case)
    if needed is None:
        return arguments, *printed
    if excused is not None:
        excused.update(needed)
    return None


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(first, first + count):
            if found := difference(seed, Path(directory)):
                arguments, *printed = found
                pairs = zip(*(output for _, output in printed), strict=False)
                at = max(sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)) - 50, 0)
                print(
                    seed, arguments, *(f"\n  {status} {output[at : at + 130]}" for status, output in printed)
                )
