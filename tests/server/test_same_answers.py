"""The generated cases and the state machine of the other suites, through the watcher."""

import mmap
import os
import random
import shlex

import pytest
from changing_files import ChangingFiles, names
from find_cases import fd_arguments, make_world, outcome, rg_files_arguments, surroundings
from grep_cases import by_deja, random_case, without_times
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule, run_state_machine_as_test
from programs import peer, run
from watching import NOT_SERVED, stressed

import dejafind

SCALE = stressed(1, 30)


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_walks_as_fd_and_ripgrep_do(idle_watcher, tmp_path, seed, quick_settling):
    directories, chance, served = make_world(tmp_path, seed), random.Random(seed), 0
    dejafind.index(tmp_path)
    idle_watcher.watch(tmp_path)
    setting = surroundings(tmp_path, "find")
    setting["env"]["DEJA_CACHE_DIR"] = os.path.expanduser("~/.cache/dejafind")
    for _ in range(12):
        finding, listing = (
            make(chance, tmp_path, directories) for make in (fd_arguments, rg_files_arguments)
        )
        searching = ["-l", "-e", "xyzzy|^\\*\\.c", *(word for word in listing if word != "--files")]
        for ours, theirs, words in [
            ("find", "fd", finding),
            ("grep", "rg", listing),
            *[("grep", "rg", searching)] * 2,
        ]:
            if (result := idle_watcher.attempt(ours, *words, **setting)).returncode != NOT_SERVED:
                expected = run([peer(theirs), *words], **setting)
                assert outcome(words, result) == outcome(words, expected), shlex.join(words)
                served += 1
    assert served > 10


def test_greps_as_without_a_watcher(idle_watcher, tmp_path, quick_settling):
    idle_watcher.watch(tmp_path)
    served = 0
    for seed in range(40 * SCALE):
        arguments, stdin = random_case(seed, tmp_path)
        if seed % 2:
            dejafind.index(tmp_path)
        with open(stdin, "rb") as file:
            result = idle_watcher.attempt("grep", *arguments, cwd=tmp_path, stdin=file)
        if result.returncode != NOT_SERVED:
            live = by_deja(["--no-cache", *arguments], tmp_path, stdin)
            assert (result.returncode, without_times(result.stdout)) == live, seed
            served += 1
    assert served > 10


def test_the_watched_answer_is_the_live_one(idle_watcher, tmp_path, quick_settling):
    class Watched(ChangingFiles):
        scratch = tmp_path

        def __init__(self):
            super().__init__()
            self.mappings = []
            idle_watcher.watch(self.root)

        def teardown(self):
            idle_watcher.ask("stop", bytes(self.root.resolve()))
            for mapping in self.mappings:
                mapping.close()

        @rule()
        def pause(self):
            idle_watcher.catch_up()

        @rule(place=st.sampled_from([".", "a"]), text=st.sampled_from(["", "one", "*\n!two", "b/"]))
        def ignore(self, place, text):
            (self.root / place / ".ignore").write_text(text)

        @rule(name=names)
        def write_through_a_link_outside(self, name):
            if (self.root / name).exists():
                os.link(self.root / name, link := tmp_path / "link")
                link.write_text("ALPHA x1")
                link.unlink()

        @rule(name=names)
        def map(self, name):
            if (self.root / name).exists() and (self.root / name).stat().st_size:
                with open(self.root / name, "r+b") as file:
                    self.mappings.append(mmap.mmap(file.fileno(), 0))

        @rule(word=st.sampled_from([b"alpha", b"-----"]))
        def store(self, word):
            for mapping in self.mappings:
                if min(mapping.size(), len(mapping)) >= len(word):
                    mapping[: len(word)] = word

        @invariant()
        def answers_are_live(self):
            for patterns, *flags in [([r"\w\d\b"], "-l"), (["alpha"], "-i"), *self.asked]:
                idle_watcher.grep(self.root, *flags, *(f"-e{pattern}" for pattern in patterns))

    run_state_machine_as_test(Watched, settings=settings(max_examples=8 * SCALE, stateful_step_count=20))
