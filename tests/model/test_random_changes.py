"""Changes a tree at random while its model works in the background, and holds each answer to the live one."""

import contextlib
import ctypes
import os
import random
import shutil

import pytest
from content_searches import shared_mapping
from modelled import modelled
from trees import drop_root_powers, in_child, make, mount_overlay, with_own_mounts
from watching import needs_events, stressed

import dejafind
from dejafind.model import batches, files, text_jobs

pytestmark = pytest.mark.kernels

NAMES = ["a", "b", "c.o", "d.c", ".h", "né\udcff"]
WORDS = ["alpha ", "ALPHA\n", "beta_gamma ", "delta\n", "x1 ", "\n", "filling " * 100 + "\n"]
IGNORE_FILES = [".ignore", ".gitignore", "a/.gitignore", "a/b/.ignore", "b/.fdignore", ".git/info/exclude"]
IGNORE_FILES += ["../.ignore", "a/.git/info/exclude", "~/.config/git/ignore", "~/.config/fd/ignore"]
RULES = ["", "a", "*.o", "/b/", "*\n!a\n!.h", "a/b", "!c.o", "b/**/d.c", "[bad"]
WALK_FLAGS = [
    "--hidden",
    "--no-ignore",
    "--no-ignore-parent",
    "--no-require-git",
    "--max-depth=2",
    "--no-ignore-vcs",
]
FIND_FLAGS = [
    "-tf",
    "-td",
    "-tl",
    "-ec",
    "-p",
    "-Ea/b",
    "-E*.o",
    "--min-depth=2",
    "-a",
    "-0",
    "-S+1k",
    "-S-9b",
    "--changed-within=1d",
    "--changed-before=1d",
]
GREP_FLAGS = ["-n", "-l", "-c", "-i", "-w", "-C1", "-v", "-U", "-tc", "-g*.o", "-g!a/b", "-g.h", "--stats"]
GREP_FLAGS += ["--files-without-match", "--sortr=path", "--json", "--max-filesize=1K"]


class ChangingTree:
    def __init__(self, models, root, seed):
        self.models, self.root, self.chance = models, root, random.Random(seed)
        self.mappings = []

    def path(self):
        return self.root.joinpath(
            *self.chance.choices(NAMES, [5, 4, 2, 2, 1, 1], k=self.chance.randint(1, 3))
        )

    def existing(self):
        found = [
            os.path.join(top, name) for top, *groups in os.walk(self.root) for one in groups for name in one
        ]
        return self.chance.choice(sorted(found) or [self.root / "a"])

    def text(self):
        text = "".join(self.chance.choices(WORDS, k=self.chance.randint(0, 12)))
        return text.encode(self.chance.choice(["utf-8"] * 9 + ["utf-16"])) + b"\0" * (
            self.chance.random() < 0.1
        )

    def create(self):
        for _ in range(3):
            with contextlib.suppress(OSError):
                make(self.root, {self.path(): self.text()})

    def write(self):
        with open(self.existing(), self.chance.choice(["wb", "ab"])) as file:
            file.write(self.text())

    def overwrite_keeping_size_and_mtime(self):
        before = os.stat(path := self.existing())
        with open(path, "r+b") as file:
            file.write(self.text()[: before.st_size])
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def save_by_rename(self):
        (self.root / "next").write_bytes(self.text())
        os.rename(self.root / "next", self.existing())

    def backdate(self):
        os.utime(self.existing(), (1, 1), follow_symlinks=False)

    def truncate(self):
        os.truncate(self.existing(), 3)

    def map(self):
        self.mappings.append((shared_mapping(path := self.existing(), 5), os.open(path, os.O_PATH)))

    def store(self):
        for mapping, handle in self.mappings[-3:]:
            if os.fstat(handle).st_size >= 5:
                mapping[:] = self.chance.choice([b"alpha", b"delta", b"*.o\n\n"])

    def rename(self):
        os.rename(self.existing(), self.path())

    def link(self):
        if self.chance.random() < 0.5:
            os.link(self.existing(), self.path(), follow_symlinks=False)
        else:
            os.symlink(self.chance.choice(["nowhere/at/all", "d.c"]), self.path())

    def remove(self):
        path = self.existing()
        (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)

    def change_mode(self):
        os.chmod(path := self.existing(), self.chance.choice([0, 0o400, 0o100]))
        try:
            self.search()
        finally:
            os.chmod(path, 0o700)

    def write_ignore_file(self):
        rules = self.chance.choices(RULES, [4] * (len(RULES) - 1) + [1])[0]
        make(self.root, {os.path.expanduser(self.chance.choice(IGNORE_FILES)): rules})

    def index(self):
        dejafind.index(self.root)

    def search(self):
        chance = self.chance
        cwd = self.root / chance.choice(["", "", "", "a", "a/b"])
        cwd = cwd if os.path.isdir(cwd) and os.access(cwd, os.X_OK) else self.root
        roots = chance.choice([[], [], [], ["a"], ["./b/"], [str(self.root)], ["a/../b", "."]])
        walking = chance.sample(WALK_FLAGS, chance.choice([0, 0, 1, 2]))
        command, *arguments = chance.choice(
            [
                [
                    "find",
                    *chance.sample(FIND_FLAGS, chance.randint(0, 2)),
                    chance.choice([".", "a", "^[bd]"]),
                ],
                [
                    "grep",
                    *chance.sample(GREP_FLAGS, chance.randint(0, 2)),
                    chance.choice(["alpha", r"\w\d", "a_g"]),
                ],
                ["grep", "-c", "delta"],
                ["grep", "--files"],
                ["wc", "-r"],
            ]
        )
        self.models.checked(cwd, command, *walking * (command != "wc"), *arguments, *roots)

    def run(self, steps):
        changes = [self.create, self.write, self.overwrite_keeping_size_and_mtime, self.save_by_rename]
        changes += [
            self.backdate,
            self.truncate,
            self.map,
            self.store,
            self.store,
            self.rename,
            self.rename,
            self.link,
        ]
        changes += [
            self.remove,
            self.change_mode,
            self.write_ignore_file,
            self.write_ignore_file,
            self.create,
        ]
        for step in range(steps):
            with contextlib.suppress(OSError):  # a name is taken, or missing; the next step differs
                (self.index if step % 50 == 20 else self.chance.choice(changes))()
            if self.chance.random() < 0.3:
                self.models.catch_up()
            self.search()
            if self.chance.random() < 0.5:
                self.models.catch_up()
        for mapping, handle in self.mappings:
            ctypes.CDLL(None).munmap(ctypes.byref(mapping.obj), ctypes.c_size_t(4096))
            os.close(handle)


def churn(root, seed, *, is_overlay=False, **limits):
    """Also checks that the models gave most answers, and that text came from memory."""
    answers, blocks, answer, block = [], [], batches.Answer.batches, text_jobs._KeptBlock
    with pytest.MonkeyPatch.context() as patch, modelled(**limits) as models:
        patch.setattr(batches.Answer, "batches", lambda *given: answers.append(1) or answer(*given))
        patch.setattr(text_jobs, "_KeptBlock", lambda *given: blocks.append(1) or block(*given))
        models.warm(root)
        ChangingTree(models, root, seed).run(steps := stressed(70, 3000))
    assert len(answers) > steps / 3
    # On an overlay an edited file stays in doubt if /proc hides a process, so only the early steps count.
    assert len(blocks) > (70 if is_overlay else steps) / 20 or "watches" in limits


@pytest.fixture
def root(tmp_path, quick_settling):
    needs_events(tmp_path)
    text = "".join(WORDS) * 3
    return make(
        tmp_path / "above/tree", dict.fromkeys(["a/b/c.o", "a/b/d.c", "a/d.c", "b/a", "d.c", ".h/a"], text)
    )


def test_as_it_comes(root):
    churn(root, 1)


def test_with_every_open_settled_by_a_survey(root, monkeypatch):
    monkeypatch.setattr(files, "_SECONDS_TO_EXAMINE", 1000)
    monkeypatch.setattr("dejafind.watch.tree._PASSES_OVER_OPENS", 0)
    churn(root, 2)


def test_with_room_for_little_text(root):
    churn(root, 3, regions=2)


def test_with_few_watches(root):
    churn(root, 4, watches=2 * (len(root.parents) + 3))


def test_without_the_right_to_read_everything(root):
    in_child(lambda: (drop_root_powers(), churn(root, 5)))


def test_on_an_overlay(root, tmp_path):
    def mounted():
        mount_overlay(tmp_path / "merged", root.parent)
        churn(tmp_path / "merged/tree", 6, is_overlay=True)

    with_own_mounts(mounted)
