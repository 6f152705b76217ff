"""Another program cuts a worker's pool short while a job has it mapped."""

import os
import pickle

import pytest
from searches import store_of
from trees import make

import dejafind
from dejafind.cluster.find import FindJob, _Subtree
from dejafind.cluster.grep import GrepJob
from dejafind.cluster.helper import _Helper
from dejafind.cluster.shares import NameBatch
from dejafind.cluster.wc import WcJob
from dejafind.context import process_context
from dejafind.dialects.dispatch import dialect_of
from dejafind.errors import PoolTruncated
from dejafind.scan.grep_plan import Format
from dejafind.tree import freshness
from dejafind.tree.walk import WalkSpec


def job_and_task(command, root):
    ctx, batch = process_context(), NameBatch(root, [root + b"/0/file"])
    query = dialect_of(command).parse(["-r" if command == "wc" else "hay", os.fsdecode(root)], ctx).query
    query = query.replace(read=query.read.replace(block_size=1 << 16)) if command != "find" else query
    if command == "grep":
        return GrepJob(query, Format(), ctx), (GrepJob.search_batch, [batch])
    if command == "wc":
        return WcJob(query, [root], ctx), (WcJob.count_batch, [batch])
    spec = WalkSpec(root=root, real=root, rules=query.rules, where=query.where)
    return FindJob(query, spec, ctx), (FindJob.walk_subtrees, [[_Subtree(root, 0)]])


@pytest.mark.parametrize("command", ["find", "grep", "wc"])
def test_the_task_fails_and_the_next_one_starts_afresh(tmp_path, monkeypatch, command):
    monkeypatch.setattr(freshness, "SETTLING_NANOSECONDS", 0)
    tree = make(tmp_path / "tree", {f"{number}/file": "hay\n" for number in range(20)}).resolve()
    dejafind.index(tree)
    store = store_of(tree)
    job, task = job_and_task(command, bytes(tree))
    helper, message = _Helper(store.cache.directory, "w1"), (pickle.dumps(("", job)), pickle.dumps(task))
    assert helper.answer(*message)[0]

    os.truncate(store.path, store.pool.size - 1)  # within the last page, so that no read faults
    succeeded, error = helper.answer(*message)
    assert (succeeded, type(error)) == (False, PoolTruncated)
    assert str(error) == f"on the worker w1: {os.fsdecode(store.path)}: the pool was cut short while in use"
    assert helper.answer(*message)[0]
