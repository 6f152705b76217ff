"""Searches drawn from the words and names of a tree, so that any source tree gets ones of the same kinds.

A word is judged by the share of a sample of files that hold it, and never by how fast we find it.
"""

import os
import random
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from dejafind.bench.runner import Bench
from dejafind.errors import DejaError

PEER_OF_TOOL = {"grep": "rg", "find": "fd"}

_SAMPLE_FILES = 1500
_SAMPLE_BYTES = 256 << 10  # of each file
_RARE_SHARE = 0.002  # about 150 files of Linux, at most
_COMMON_SHARES = (0.04, 0.4)  # 3,000 to 30,000 files of Linux
_WITHOUT_A_LITERAL = (
    r"\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}",
    r"\b\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}\b",
    r"\b[0-9a-f]{32,40}\b",
    r"[ \t]+$",
    r"^.{150,}$",
    r"\b[A-Z][a-z]+[A-Z][a-z]+[A-Z][a-z]+[A-Z]\w+",
    r"\b\d{4}-\d\d-\d\d\b",
)


def peers_by_tool(bench: Bench) -> dict[str, str]:
    """The path of each tool's peer."""
    return {"grep": bench.required_peer("rg"), "find": bench.required_peer("fd", "fdfind")}


class Search(NamedTuple):
    """A command line for both deja and its peer."""

    tool: str  # "grep" or "find"
    arguments: tuple[str, ...]
    sought: str = ""  # a change before the search adds this text, so that a stale answer would differ

    def __str__(self) -> str:
        return shlex.join([self.tool, *self.arguments])


class Vocabulary:
    """Draws words, names and searches from one tree. No word is drawn twice while others are left."""

    def __init__(self, tree: Path, rg: str, environment: Mapping[str, str], seed: int) -> None:
        def lines(flag: str, end: str) -> list[str]:
            done = subprocess.run([rg, flag, "--null"], cwd=tree, env=environment, capture_output=True)
            return sorted(os.fsdecode(done.stdout).split(end)[:-1])

        self.chance = random.Random(seed)
        self.files = lines("--files", "\0")
        sample = self.chance.sample(self.files, min(len(self.files), _SAMPLE_FILES))
        texts = {name: text for name in sample if "\0" not in (text := _start_of(tree / name)) and text}
        suffixes = Counter(filter(None, (Path(name).suffix for name in texts)))
        if not suffixes:
            raise DejaError("the tree holds no source files")
        self.suffix = suffixes.most_common(1)[0][0]  # the tree's main language
        self.sources = [name for name in self.files if name.endswith(self.suffix)]
        self.type = _type_of(self.suffix, lines("--type-list", "\n"))
        self._texts = [text for name, text in texts.items() if name.endswith(self.suffix)]
        self._holders = Counter(word for text in texts.values() for word in set(_words(text)))
        self._sampled = len(texts)
        self._drawn: set[str] = set()

    def word(self, shape: str, least: float = 0, most: float = 1) -> str:
        """Text of this shape from a source file, whose rarest word is in such a share of the files.

        A file is drawn first, so that huge generated ones weigh no more than others. Where the tree has no
        such text, any word will do.
        """
        for text in self.chance.sample(self._texts, len(self._texts)):
            fitting = [
                found
                for found in sorted(set(re.findall(rf"\b{shape}\b", text, re.ASCII)) - self._drawn)
                if least * self._sampled
                <= min(self._holders[word] for word in _words(found))
                <= max(most * self._sampled, 2)
            ]
            if fitting:
                self._drawn.add(found := self.chance.choice(fitting))
                return str(found)
        return self.chance.choice(sorted(self._holders) or ["word"])

    def rare(self, shape: str = r"[A-Za-z]\w{5,23}") -> str:
        """A word that few files hold."""
        return self.word(shape, most=_RARE_SHARE)

    def common(self, shares: tuple[float, float] = _COMMON_SHARES) -> str:
        """A word that thousands of files hold, in a large tree."""
        return self.word(r"[A-Za-z]\w{3,23}", *shares)

    def name(self) -> str:
        """A part of a source file's name."""
        parts = re.findall("[A-Za-z0-9]{3,}", Path(self.chance.choice(self.sources)).stem)
        return str(self.chance.choice(parts or ["main"]))

    def directory(self, depth: int) -> str:
        """A directory, at most `depth` levels down. One with more source files is more likely."""
        return "./" + "/".join(Path(self.chance.choice(self.sources)).parts[:-1][:depth])

    def selective(self) -> list[Search]:
        """Nine searches that few files match."""
        return [
            _grep("-n {}", self.rare()),
            _grep("-n -i {}", self.rare().lower()),
            _grep("-n -w {}", self.rare(r"[A-Za-z]\w{3,4}")),
            _grep("-n -F {}", self.rare(r"\w{4,20}(?:\(|\.|->)\w{2,12}")),
            _grep("-n -C3 {}", self.rare()),
            _grep("-n {}", "|".join(self.rare() for _ in range(3))),
            _grep(f"-n {self.type} {{}}", self.rare(r"\w{3,12} \w{4,20}")),
            _grep("--json {}", self.rare()),
            _grep(r"-n -U {}'.*\n.*\w'", self.rare()),
        ]

    def broad(self) -> list[Search]:
        """Nine searches that many files match, or that give an index little to go by."""
        first, second = self.chance.sample(_WITHOUT_A_LITERAL, 2)
        return [
            _grep("-n {}", self.common()),
            _grep("-l {}", self.common()),
            _grep("-c {}", self.common((0.25, 1))),
            _grep(f"-n -i -g {shlex.quote('*' + self.suffix)} {{}}", self.common().lower()),
            _grep(r"-o '\w*'{}'\w*'", self.common()),
            _grep("-n -w {}", self.word("[A-Za-z]{2}", 0.01)),
            _grep("-n {}", self.word(r"(?:0x[0-9a-fA-F]{2,8}|\d{3,6})")),
            Search("grep", ("-n", first)),
            Search("grep", ("-l", second)),
        ]

    def others(self) -> list[Search]:
        """Eight searches for names, in subdirectories, and in one file."""
        return [
            Search("find", (self.name(),)),
            Search("find", ("-e", self.suffix[1:])),
            Search("find", ("-g", f"*{self.name()}*{self.suffix}")),
            Search("find", ("-t", "d", "-F", "--", Path(self.directory(3)).name)),
            Search("grep", ("--files",)),
            _grep("-n {}", self.common(), self.directory(1)),
            _grep("-n {}", self.word(r"[A-Za-z]\w{5,23}", most=0.04), self.directory(2)),
            _grep("-n {}", self.common(), "./" + self.chance.choice(self.sources)),
        ]


def _grep(template: str, sought: str, *paths: str) -> Search:
    arguments = shlex.split(template.replace("{}", shlex.quote(sought)))
    return Search("grep", (*arguments, *paths), sought)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text, re.ASCII)


def _start_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_SAMPLE_BYTES).decode(errors="replace")


def _type_of(suffix: str, type_list: list[str]) -> str:
    """The flag that chooses the files with this suffix: their type with the shortest name, or else a glob."""
    types = [
        name
        for name, _, globs in (line.partition(": ") for line in type_list)
        if any(fnmatchcase(f"name{suffix}", glob) for glob in globs.split(", "))
    ]
    return f"-t {min(types, key=len)}" if types else f"-g {shlex.quote('*' + suffix)}"
