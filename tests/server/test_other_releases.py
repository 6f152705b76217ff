"""A watcher outlives an upgrade, so it and a client of another release must not misread each other."""

import subprocess
import sys

from self_starting import SelfStarting
from trees import make
from watching import until

# The first release reads exactly these keys, and replies with its status to an unknown question.
FIRST_STATUS = {"process", "differs", "is_own", "ready", "workers", "clients", "watches", "trees"}
FIRST_TREE_STATUS = {
    *("root", "settled", "untracked", "indexing", "restarts"),
    *("directories", "files", "unsure", "blind", "short_of_watches"),
}


def test_the_status_keeps_its_keys(watcher):
    status = watcher.status()
    assert status.keys() >= FIRST_STATUS
    assert status["trees"][0].keys() >= FIRST_TREE_STATUS


def test_the_first_releases_question_is_told_of_no_tree(watcher):
    assert watcher.ask("news 1", {}) == {}


# All that a newer release sees of the first one's watcher.
FIRST_WATCHER = """
import fcntl, marshal, os, socket, sys
os.mkdir(directory := os.environ["XDG_RUNTIME_DIR"] + "/dejafind", 0o700)
fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX)
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(directory + "/control")
listener.listen()
trees = [{"root": os.fsencode(sys.argv[1])}]
status = {"process": os.getpid(), "differs": "", "is_own": False, "trees": trees}
while True:
    with listener.accept()[0] as connection:
        if question := connection.recv(9999):
            try:
                connection.send(marshal.dumps(status))
            except OSError:
                pass
            if marshal.loads(question) == ("stop",):
                break
"""


def test_searches_replace_the_first_releases_watcher_and_keep_its_trees(tmp_path, runtime):
    user = SelfStarting(tmp_path / "prefix", runtime)
    make(tmp_path, {"watched/": "", "searched/file": "needle\n"})
    with subprocess.Popen([sys.executable, "-IS", "-c", FIRST_WATCHER, tmp_path / "watched"]) as old:
        try:
            until(user.status)
            user.search(tmp_path / "searched", times=3)
            assert old.wait(60) == 0
        finally:
            old.kill()
    assert until(user.status)["is_own"]
    assert user.trees()[str(tmp_path / "watched")]["by_hand"]
