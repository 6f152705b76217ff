"""The cells of `deja bench flags`: which flags and patterns meet which generated inputs."""

import itertools
import os
import random
import shlex
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from dejafind.bench.corpus import synthetic_texts

FULL_SIZE = 400_000_000  # of the largest input, unless the user asks for another
_DISTINCT_BYTES = 2 << 20  # a longer text repeats
_RARE = "PM_RESUME"  # every kind of text holds it now and then


class Cell(NamedTuple):
    """One command line on one kind of input."""

    tool: str  # "grep" or "find"
    arguments: str  # as typed in a shell; the path of the input takes the place of {}, or else follows
    input: str  # a key of INPUTS
    size: int = 0  # in the input's unit, at FULL_SIZE; 0 means as much as takes the peer long enough
    may_refuse: bool = False

    def __str__(self) -> str:
        return f"{self.input}: {self.tool} {self.arguments}"


class Input(NamedTuple):
    """A kind of input."""

    write: Callable[[Path, int], None]  # makes it at a path, in a size
    unit: str = "bytes"


def _source(chance: random.Random) -> Iterator[str]:
    for number, text in enumerate(synthetic_texts()):
        yield text.decode() + f"\tcase {_RARE}:\n" * (number % 50 == 0)


def _logs(chance: random.Random) -> Iterator[str]:
    for second in itertools.count():
        level, path = (
            chance.choice(["INFO"] * 8 + ["WARN", "ERROR"]),
            chance.choice(["users", "items", "login"]),
        )
        yield (
            f"2025-03-01T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}Z {level} "
            f"ip=10.{'.'.join(map(str, chance.randbytes(3)))} GET /api/{path}/{chance.getrandbits(16)} "
            f"status={chance.choice([200, 200, 304, 500])} id={chance.randbytes(8).hex()}"
            f"{f' {_RARE}' * (second % 9000 == 0)}\n"
        )


def _minified(chance: random.Random, tokens_in_line: int = 16_000) -> Iterator[str]:
    shapes = ["var a=b;", "function a(b){", "return a.b}", "a=b(e,t),", "if(!a)b;", "a.length&&", '"a b c",']
    for number in itertools.count():
        first, second = chance.choices("etnrioaus", k=2)
        yield chance.choice(shapes).replace("a=", f"{first}=").replace("b", second)
        if tokens_in_line and number % tokens_in_line == tokens_in_line - 1:
            yield f"{_RARE}\n" if number // tokens_in_line % 8 == 0 else "\n"


def _cjk(chance: random.Random) -> Iterator[str]:
    letters = [chr(0x4E00 + 7 * number) for number in range(2000)]
    words = ["".join(chance.choices(letters, k=chance.randint(1, 3))) for _ in range(3000)]
    words += ["の", "は", "を", "、", "。", " "] * 200 + ["検索"] * 30 + ["Linux", "2025"] * 10
    for number in itertools.count():
        yield (
            "".join(chance.choices(words, k=chance.randint(5, 40)))
            + f" {_RARE}" * (number % 9000 == 0)
            + "\n"
        )


def _binary(chance: random.Random) -> Iterator[str]:
    for number in itertools.count():
        symbol = _RARE if number % 9000 == 0 else chance.choice(["_init", "malloc", ".text", "GLIBC_2.34"])
        yield os.fsdecode(chance.randbytes(chance.randint(8, 200))) + "\0" * chance.randint(1, 40) + symbol


def _counter(chance: random.Random) -> Iterator[str]:
    return (f"status={number}{f' {_RARE}' * (number % 90_000 == 0)}\n" for number in itertools.count(1))


def _a_and_b(chance: random.Random) -> Iterator[str]:
    return itertools.repeat("a\nb\n" * 1024)


@cache
def _distinct_text(pieces: Callable[[random.Random], Iterator[str]]) -> bytes:
    text, source = bytearray(), pieces(random.Random(0))
    while len(text) < _DISTINCT_BYTES:
        text += next(source).encode(errors="surrogateescape")
    return bytes(text[: text.rfind(b"\n") + 1] or text)


def _write_text(pieces: Callable[[random.Random], Iterator[str]], path: Path, size: int) -> None:
    text = _distinct_text(pieces)
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(text[: size - file.tell()])
        file.flush()
        os.fsync(file.fileno())  # or it would be written back while we time


def _write_sparse(path: Path, size: int) -> None:
    _write_text(_source, path, min(size, 200_000))
    os.truncate(path, size)


def _write_tree(path: Path, files: int, *, has_text: bool) -> None:
    """A repository with 15 files to a directory, as in Linux, and some that are hidden or ignored."""
    chance, texts = random.Random(0), synthetic_texts()
    (path / ".git").mkdir(parents=True)
    (path / ".gitignore").write_text("*.o\n*.tmp\n/part1/unit3/\n")
    for number in range(files):
        directory = path / f"part{number // 3000}" / f"unit{number // 150 % 20}" / f"dir{number // 15 % 10}"
        if number % 15 == 0:
            directory.mkdir(parents=True)
        stem = chance.choice(["main", "util", "Core", "test_io", "résumé", ".old", "net", "vfs"])
        suffix = chance.choice(["c", "c", "c", "h", "h", "py", "md", "o"])
        (directory / f"{stem}{number}.{suffix}").write_bytes(next(texts) if has_text else b"")
    os.sync()


def _write_list(line: Callable[[random.Random], str], path: Path, count: int) -> None:
    chance = random.Random(0)
    path.write_text("".join(f"{line(chance)}\n" for _ in range(count)), "utf-8")
    path.with_name("text").write_text("Пример текста, and some more of it.\n" * 1000, "utf-8")


def _cyrillic_word(chance: random.Random) -> str:
    return "".join(chr(chance.randrange(0x430, 0x450)) for _ in range(8))


def _regex(chance: random.Random) -> str:
    return rf"{chance.randbytes(3).hex()}\w+{chance.getrandbits(12)}[a-z]*"


INPUTS = {
    "source": Input(partial(_write_text, _source)),
    "logs": Input(partial(_write_text, _logs)),
    "minified": Input(partial(_write_text, _minified)),
    "CJK": Input(partial(_write_text, _cjk)),
    "binary": Input(partial(_write_text, _binary)),
    "short lines": Input(partial(_write_text, _counter)),
    "one line": Input(partial(_write_text, partial(_minified, tokens_in_line=0))),
    "a and b lines": Input(partial(_write_text, _a_and_b)),
    "sparse": Input(_write_sparse),
    "source tree": Input(partial(_write_tree, has_text=True), "files"),
    "names": Input(partial(_write_tree, has_text=False), "files"),
    "Cyrillic words": Input(partial(_write_list, _cyrillic_word), "patterns"),
    "regexes": Input(partial(_write_list, _regex), "patterns"),
}

# A common word of each kind of text that is crossed with the flags and patterns below.
_COMMON_WORD = {
    "source": "return",
    "logs": "ERROR",
    "minified": "length",
    "CJK": "検索",
    "binary": "malloc",
    "short lines": "status",
}
_PATTERNS = (
    "no_such_text",
    _RARE,
    "COMMON",
    "COMMON|timeout|denied|refused|panic",
    r"[A-Z]+_RESUME",
    r"COMMON.*\d",
    r"^\s*\w+.{9}$",
    r"\w{5}\s+\w{5}\s+\w{5}",
    r"\b\d{1,3}\.\d{1,3}\b",
    r"\p{Lu}\p{Ll}+|\p{Han}{9}",
    r"(\w+)\W(\w+)",
    r"\d*",
)
_GREP_FLAGS = (
    *("-n", "-c", "--count-matches", "-l", "-o", "-ob", "--column", "--vimgrep", "--json", "-p"),
    *("-i", "-w", "-x", "-v", "-vc", "-F", "-iwn", "-m 50000", "-U", "-U --multiline-dotall -c"),
    *("-A3", "-n -B3", "-n -C20", "--passthru", "--trim", "-M80", "-M80 --max-columns-preview"),
    *("-r '<$0>'", "-o -r '$1'", "--color=always -o", "--crlf", "--null-data -c", "--no-unicode"),
    *("-E latin1", "-E shift_jis -c", "--json -C2"),
)
_ON_A_TREE = (
    *(f"-n {_RARE}", "--trim -n return", "-l return", "-c return", "--files-without-match return"),
    *("-p -C2 copy_from_user", "--json return", "--vimgrep return", f"-uuu -i {_RARE}", "-w -t c return"),
    *(f"--sort=path {_RARE}", "-l --sortr=modified return", r"-U 'return.*\n\}'", "-o -r X 'struct \\w+'"),
)
_ON_NAMES = (
    *("no_such_name", "''", "-e c ''", "-g '*_io*.[ch]'", "-i RÉSUMÉ", r"'^[a-z]+\d{3}\.(c|h)$'", "-HI ''"),
    *("-t d ''", "-t e -t f ''", "-p 'unit1.*/net'", "-S -1k ''", "--changed-within 1d ''", "-a -0 ''"),
    *("-E '*.h' -E 'dir[1-3]' ''", "--format '{//} {/.}' ''", "-c always ''", "-L --and 7 main"),
    *("--hyperlink=always ''", "--path-separator :: ''", "--max-results 1000000000 ''"),
    *("-e md '' {} -X true", "'' {} -X true '{/.}'", "'^main.*77' {} -x true"),
)
# Cases that a simple design makes quadratic, or makes hold all of their output.
_HARD = (
    Cell("grep", "--vimgrep e", "one line", 87_000),
    Cell("grep", "--vimgrep -M150 e", "one line", 87_000),
    Cell("grep", "-o -M150 e", "one line", 870_000),
    Cell("grep", "-r let var", "one line", 20_000_000),
    Cell("grep", "--count-matches a", "one line", 300_000_000),
    Cell("grep", r"-o -r '$1' 'status=(\d+)'", "short lines", 7_000_000),
    Cell("grep", "-c ip=10.12.13.", "logs"),
    Cell("grep", r"-U 'a\nb'", "a and b lines", 8_000_000),
    Cell("grep", "-B 100000000 no_such_text", "a and b lines", 40_000_000),
    Cell("grep", "return", "sparse", 500_000_000),
    Cell("grep", f"--files -g '{'{a,b}' * 13}{'?' * 300}'", "names", 300),
    Cell("grep", "-Fi -f {} text", "Cyrillic words", 10_000),
    Cell("grep", "-f {} text", "regexes", 100_000, may_refuse=True),
)


def cells(seed: int) -> list[Cell]:
    """Every kind of pattern on every kind of text, each with the next of the flags, and the fixed cells.

    The full product would take hours. Another seed deals the flags differently.
    """
    pairs = list(itertools.product(_COMMON_WORD, _PATTERNS))
    random.Random(seed).shuffle(pairs)
    crossed = []
    for (text, pattern), flags in zip(pairs, itertools.cycle(_GREP_FLAGS)):
        as_text = "-a " * (text == "binary")  # or the search would end at the first match
        quoted = shlex.quote(pattern.replace("COMMON", _COMMON_WORD[text]))
        crossed.append(Cell("grep", f"{as_text}{flags} {quoted}", text))
    trees = [Cell("grep", arguments, "source tree", 12_000) for arguments in _ON_A_TREE]
    names = [Cell("find", arguments, "names", 120_000) for arguments in _ON_NAMES]
    names += [Cell("grep", arguments, "names", 120_000) for arguments in ("--files", "--files -g '*.{c,h}'")]
    return sorted([*crossed, *trees, *names, *_HARD], key=lambda cell: list(INPUTS).index(cell.input))
