"""A watcher outlives an upgrade, so it and a client of another release must not misread each other."""

import socket
import threading

from dejafind.engine.warm_cache import WarmCache

from dejafind.context import process_context
from dejafind.engine import warm_cache, watcher_link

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


def test_a_status_is_not_taken_for_changes(watcher, monkeypatch):
    def answer():
        with listener.accept()[0] as connection:
            asked.append(watcher_link.receive(connection)[0][0])
            watcher_link.send(connection, status, [])

    status, asked, runtime = watcher.status(), [], watcher.home / "old"
    (runtime / "dejafind").mkdir(parents=True)
    monkeypatch.setattr(warm_cache, "_CHANGES_TIMEOUT_SECONDS", 60)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(runtime / "dejafind/control"))
        listener.listen()
        (thread := threading.Thread(target=answer, daemon=True)).start()
        assert not WarmCache().catch_up(process_context().replace(env={b"XDG_RUNTIME_DIR": bytes(runtime)}))
        thread.join()
    assert asked == [watcher_link.CHANGES] != ["news 1"]
