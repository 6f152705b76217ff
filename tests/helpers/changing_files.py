"""A state machine that changes files at random, and checks each pooled grep against a live one."""

import os
import tempfile
from pathlib import Path

from content_searches import FILLER, grep_checked
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from searches import store_of
from trees import make

import dejafind
from dejafind.contents.upkeep import compact

WORDS = ["alpha", "ALPHA", "beta_gamma", "delta", "пример", "\u212aey", "x1", " ", " ", "\n", "\n", "\r\n"]
names = st.sampled_from(["a/one", "a/two", "b/one", "three"])
texts = st.builds(
    lambda words, encoding, tail: "".join(words).encode(encoding) + tail,
    st.lists(st.sampled_from(WORDS), max_size=30),
    st.sampled_from(["utf-8"] * 5 + ["utf-8-sig", "utf-16"]),
    st.sampled_from([b""] * 5 + [b"\0", b"\xff"]),
)
ATOMS = ["alpha", "ta_gam", "delta", "ПРИМЕР", "key", r"\w\d", "[ad]el?", ".*", " ", "(pha|lta)", "^", "$"]
atoms = st.sampled_from([*ATOMS, "x1", r"\b", r"\s+"])
patterns = st.lists(st.lists(atoms, min_size=1, max_size=3).map("".join), min_size=1, max_size=2)
FLAGS = [
    "-i",
    "-w",
    "-x",
    "-v",
    "-c",
    "-l",
    "-a",
    "-n",
    "-o",
    "-C1",
    "-b",
    "-m1",
    "-U",
    "--crlf",
    "--binary",
    "--stats",
]
FLAGS += ["--files-without-match", "--include-zero", "--and=delta", "--not=x1", "--per-file", "--null-data"]


class ChangingFiles(RuleBasedStateMachine):
    scratch: Path
    ruled_out = 0

    def __init__(self):
        super().__init__()
        entries = FILLER | dict.fromkeys(["a/one", "a/two", "b/one", "three"], "alpha delta\nx1\n")
        self.root = make(Path(tempfile.mkdtemp(dir=self.scratch)), entries)
        self.asked = []
        self.indexed()

    @rule(name=names, text=texts, mode=st.sampled_from(["wb", "ab"]))
    def write(self, name, text, mode):
        with open(self.root / name, mode) as file:
            file.write(text)

    @rule(name=names, word=st.sampled_from(WORDS))
    def overwrite_keeping_size_and_mtime(self, name, word):
        with open(self.root / name, "ab+") as file:
            before = os.fstat(file.fileno())
        with open(self.root / name, "r+b") as file:
            file.write(word.encode()[: before.st_size])
        os.utime(self.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(old=names, new=names, link=st.booleans())
    def move(self, old, new, link):
        if old != new and (self.root / old).exists():
            (self.root / new).unlink(missing_ok=True)
            (os.link if link else os.rename)(self.root / old, self.root / new)

    @rule()
    def swap_directories(self):
        for old, new in ("ac", "ba", "cb"):
            os.rename(self.root / old, self.root / new)

    @rule()
    def indexed(self):
        dejafind.index(self.root)

    @rule()
    def compacted(self):
        assert compact(store_of(self.root))

    @rule(pattern=patterns, flags=st.lists(st.sampled_from(FLAGS), max_size=3))
    def ask(self, pattern, flags):
        self.asked = [*self.asked[-1:], (pattern, *flags)]

    @invariant()
    def answers_are_live(self):
        for question in [(r"\w\d\b", "-l"), ("alpha", "-i"), *self.asked]:
            type(self).ruled_out += grep_checked(self.root, *question).ruled_out
