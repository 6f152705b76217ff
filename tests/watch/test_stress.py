"""Quick forms of the stress runs. With STRESS=1 they are run in full, which takes a quarter of an hour."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from installed import program
from trees import make
from watching import NOT_SERVED, STRESS, Watcher, stressed, until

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
        until(lambda: len(watcher.status()["workers"]) == 1)
        assert watcher.grep(tree, "-c", "line") == b"long:30000\n"


def footprint(watcher):
    """The descriptors, watches and kilobytes that the watcher and its worker hold at rest."""
    until(lambda: (status := watcher.status())["ready"] and len(status["workers"]) == 1)
    watcher.catch_up()
    status = watcher.status()
    places = [Path(f"/proc/{process}") for process in (status["process"], *status["workers"])]
    memory = sum(int((place / "status").read_text().partition("RssAnon:")[2].split()[0]) for place in places)
    time.sleep(0.05)  # for it to close our connection
    return sum(len(os.listdir(place / "fd")) for place in places), status["watches"][0], memory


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
