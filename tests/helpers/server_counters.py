"""Runs inside the server of through_server.py, and adds to its status what its models have done."""

import os
from collections import Counter

from dejafind.model import text_jobs, text_store
from dejafind.server import daemon
from dejafind.system import memory
from dejafind.tree import freshness
from dejafind.watch import tree, trees


def _after(owner, name, action):
    """Call `action` with the result and the arguments of each call of a method that returns."""
    method = getattr(owner, name)

    def wrapper(*arguments, **options):
        result = method(*arguments, **options)
        action(result, *arguments)
        return result

    setattr(owner, name, wrapper)


def _change(module, name, value):
    assert hasattr(module, name)
    setattr(module, name, value)


def _make_memory_short(_, store, budget):
    """Count only text, so that the budget can be tiny, and have the machine short at every third search."""
    _change(memory, "resident", store.held_by)
    _change(memory, "shortfall", lambda: 0 if store.searches % 3 else budget)


def install(log, *, is_short_of_memory):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    # A test's tree lives for milliseconds, so there must be no pause before its text is loaded.
    _change(freshness, "SETTLING_NANOSECONDS", 20_000_000)
    _change(tree, "_QUIET_AFTER_EVENTS", 0.001)
    _change(tree, "_QUIET_AFTER_A_SEARCH", 0)
    _change(tree, "_BEFORE_RESTARTING", 0.005)
    if is_short_of_memory:
        _after(text_store.TextStore, "__init__", _make_memory_short)

    counts = Counter()
    _after(trees._ModelledFiles, "files", lambda *_: counts.update(walks=1))
    _after(trees.WatchedTrees, "_answer", lambda *_: counts.update(modelled=1))
    _after(
        text_store.TextStore, "_evict_unused", lambda has_evicted, *_: counts.update(evictions=has_evicted)
    )
    _after(
        text_jobs._KeptFiles,
        "read",
        lambda got, _: counts.update({"files lent": got[0].count if got[0] else 0}),
    )
    _after(daemon.Server, "_status", lambda status, *_: status.update(counts=dict(counts)))
