"""A state machine that changes a tree at random, and checks each pooled find against a live one."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from searches import checked, store_of
from trees import make

from dejafind.contents.upkeep import compact
from dejafind.tree import freshness

names = st.sampled_from(["a", "b", "c.o", ".h", "né\udcff"])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
queries = st.fixed_dictionaries(
    {},
    optional={
        "patterns": st.sampled_from([["a"], ["^[bc]"], ["o$", "c"]]),
        "hidden": st.booleans(),
        "follow": st.booleans(),
        "require_git": st.booleans(),
        "types": st.sampled_from([["f"], ["d"], ["e"], ["l"]]),
        "max_depth": st.integers(1, 3),
    },
)


class ChangingTree(RuleBasedStateMachine):
    scratch: Path
    reused = 0
    checked = staticmethod(checked)

    def __init__(self):
        super().__init__()
        self.root = make(Path(tempfile.mkdtemp(dir=self.scratch)), {"a/b/c.o": "x", "b/a": "y"})
        self.time_passes()

    def attempt(self, change, *arguments):
        try:
            change(*arguments)
        except OSError:  # a name is taken or missing; the next step differs
            pass

    @rule(path=paths, content=st.sampled_from(["", "x", "->a", "->.", "->b/a"]), directory=st.booleans())
    def create(self, path, content, directory):
        if not os.path.realpath(self.root / path).startswith(f"{self.root}/"):
            return
        self.attempt(make, self.root, {path + "/": ""} if directory else {path: content})

    @rule(path=paths)
    def remove(self, path):
        if self.is_inside(path):
            is_tree = os.path.isdir(self.root / path) and not os.path.islink(self.root / path)
            self.attempt(shutil.rmtree if is_tree else os.unlink, self.root / path)

    @rule(old=paths, new=paths, keep_times=st.booleans())
    def rename(self, old, new, keep_times):
        if self.is_inside(old) and self.is_inside(new):
            before = os.stat(self.root)
            self.attempt(os.rename, self.root / old, self.root / new)
            if keep_times:
                os.utime(self.root, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(
        place=st.sampled_from([".ignore", ".gitignore", "a/.gitignore", ".git/info/exclude"]),
        rules=st.sampled_from(["", "a", "*.o", "/b/", "*\n!a\n!.h"]),
    )
    def write_ignore_file(self, place, rules):
        if self.is_inside(place):
            self.attempt(make, self.root, {place: rules})

    @rule()
    def time_passes(self):
        time.sleep(freshness.SETTLING_NANOSECONDS / 1e9 + 0.005)

    @rule()
    def compacted(self):
        assert compact(store_of(self.root))

    @rule(query=queries, below=st.sampled_from(["", "a", "a/../b/"]))
    def search(self, query, below):
        if os.path.realpath(self.root / below).startswith(str(self.root)):
            self.checked(self.root / below, **query)

    @invariant()
    def everything_is_listed(self):
        found = checked(self.root, hidden=True, ignore_names=(), config_ignore_file=b"", git_ignore=False)
        type(self).reused += found.reused
        walked = [
            Path(top, name) for top, *groups in os.walk(self.root) for group in groups for name in group
        ]
        assert sorted(found.paths) == sorted(str(path.relative_to(self.root)) for path in walked)

    def is_inside(self, path):
        return os.path.realpath((self.root / path).parent).startswith(str(self.root))
