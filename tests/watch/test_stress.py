"""Quick forms of the stress runs. With STRESS=1 they are run in full, which takes a quarter of an hour."""

import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from installed import program
from runtime_directories import private_runtime_directory
from self_starting import SelfStarting
from trees import make, mount_overlay, with_own_mounts
from watching import NOT_SERVED, STRESS, Watcher, needs_events, stressed, until

import dejafind

FULL = STRESS > 0


def test_write_then_search(watcher, tree):
    chance = random.Random(0)
    names = ["top", "a/one", "a/b/two", *(f"filler/{number}" for number in range(20))]
    for number in range(stressed(150, 10_000)):
        if number % 25 == 0:  # so that the next writes are to files that are indexed and need no stat
            dejafind.index(tree)
            watcher.statted(tree)
        name, text = chance.choice(names), f"round {number:06}"
        if chance.random() < 0.3:
            (tree / "next").write_text(text)
            (tree / "next").rename(tree / name)
        else:
            with open(tree / name, chance.choice(["w", "a", "r+"])) as file:
                file.write(text)
        assert watcher.deja("grep", "-l", text, cwd=tree).stdout == f"{name}\n".encode()


# Room for three pages of text, whatever the rest of the process takes.
_LITTLE_TEXT = """
import mmap
from dejafind.model import text_store
from dejafind.watch import catch_up, trees
trees._MOST_MEMORY, catch_up._BYTES_A_STEP = 64 << 20, 1
text_store._SMALLEST_REGION_SHIFT = text_store._LARGEST_REGION_SHIFT = mmap.PAGESIZE.bit_length() - 1
text_store.TextStore.excess = lambda store: store.held_by() - (3 << store.shift)
"""
_NO_PAUSES = """
from dejafind.tree import freshness
from dejafind.watch import tree
freshness.SETTLING_NANOSECONDS = 20_000_000
tree._QUIET_AFTER_EVENTS = tree._QUIET_AFTER_A_SEARCH = tree._BEFORE_RETRYING = 0
"""


@pytest.mark.parametrize("setting", ["plain", "overlay", "little text"])
def test_write_then_search_with_nothing_set_up(tmp_path, setting):
    def run(root):
        chance = random.Random(0)
        changes = _NO_PAUSES + _LITTLE_TEXT * (setting == "little text")
        with private_runtime_directory() as runtime:
            user = SelfStarting(tmp_path / "prefix", runtime, changes)
            user.start(root)
            until(lambda: user.search(root) and any(tree["text"] for tree in user.trees().values()), 10)
            for number in range(stressed(25, 3000)):
                name = chance.choice(sorted(texts))
                texts[name] = chance.choice(["needle", "straws"]) + f" {number:06}\n" * 300
                (root / (written := chance.choice([name, "next"]))).write_text(texts[name])
                (root / written).rename(root / name)
                for _ in range(2):
                    wanted = sorted(name for name, text in texts.items() if "needle" in text)
                    assert user.search(root, "-l").split() == [*wanted, "top"]
                    until(lambda: all(tree["settled"] for tree in user.trees().values()))
            until(lambda: "model: 13 files" in user.deja("grep", "--explain", "needle", cwd=root).stderr)

    def mounted():
        mount_overlay(tmp_path / "merged", lower)
        run(tmp_path / "merged")

    needs_events(tmp_path)
    texts = {f"{number % 3}/{number}": "straws\n" * 300 for number in range(12)}
    lower = make(tmp_path / "tree", texts | {"top": "needle\n", ".git/": ""})
    with_own_mounts(mounted) if setting == "overlay" else run(lower)


def test_a_checkout_that_changes_many_files(idle_watcher, tmp_path, quick_settling):
    count, root = stressed(200, 20_000), tmp_path / "repository"

    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"]
        subprocess.run([program("git"), "-C", root, *who, *arguments], check=True, capture_output=True)

    for branch in ("first", "other"):
        make(root, {f"d{n % 97}/{branch * (n % 5 == 0)}/f{n}": f"on {branch}\n" for n in range(count)})
        git("init")
        git("checkout", "-b", branch)
        git("add", "-A")
        git("commit", "-m", branch)
    idle_watcher.watch(root)
    for branch in ("first", "other", "first"):
        dejafind.index(root)
        idle_watcher.statted(root)
        git("checkout", branch)
        for _ in range(2):
            assert idle_watcher.grep(root, "-l", f"on {branch}").count(b"\n") == count
            idle_watcher.catch_up()


def test_clients_killed_at_random(tree):
    (tree / "long").write_text("a line\n" * 30_000)
    chance, served = random.Random(0), 0
    with Watcher() as watcher:
        watcher.watch(tree)
        for _ in range(stressed(2, 40)):
            clients = []
            for _ in range(50):
                clients.append(watcher.start("grep", "line", cwd=tree))
                time.sleep(chance.random() / 500)
                if chance.random() < 0.6:
                    chance.choice(clients[-5:]).send_signal(chance.choice([2, 9, 15]))
            for client in clients:
                output, complaints = client.communicate()
                assert complaints == b""
                if client.returncode >= 0:
                    assert (client.returncode, len(output)) in ((0, 12 * 30_000), (NOT_SERVED, 0))
                    served += client.returncode == 0
        assert served
        watcher.finish()
        assert watcher.grep(tree, "-c", "line") == b"long:30000\n"


def footprint(watcher):
    """The descriptors, watches and kilobytes that the server holds at rest."""
    watcher.finish()
    watcher.catch_up()
    status = watcher.status()
    memory = int(Path(f"/proc/{status['process']}/status").read_text().partition("RssAnon:")[2].split()[0])
    files = [name for name in watcher.open_files() if not name.startswith("socket:")]  # ours may linger
    return len(files), status["watches"][0], memory


@pytest.mark.parametrize("seconds", [stressed(1.5, 600)])
def test_churn_leaves_memory_and_descriptors_flat(tree, seconds):
    def churn(duration):
        end = time.monotonic() + duration
        while time.monotonic() < end:
            text = f"word{(number := next(numbers))}"
            make(tree, {f"new{number}/deep/{part}": text for part in range(5)} | {"top": text})
            (tree / f"new{number}").rename(tree / "a/moved")
            assert watcher.grep(tree, "-l", f"-g!x{number % 40}", text).count(b"\n") == 6
            shutil.rmtree(tree / "a/moved")
            time.sleep(0.03 * FULL)
        return footprint(watcher)

    numbers = iter(range(10**9))
    with Watcher("tree._QUIET_BEFORE_INDEXING = 3" * FULL) as watcher:
        watcher.watch(tree)
        (*early, early_memory), (*late, late_memory) = churn(seconds / 3), churn(seconds * 2 / 3)
    print(f"{next(numbers)} rounds: {early} and {early_memory} kB, then {late} and {late_memory} kB")
    assert late == early
    assert late_memory < early_memory + 8000
