"""Changes a tree at random, and holds every pooled answer to the live one."""

import pytest
from changing_tree import ChangingTree
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from dejafind import _native

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("tick", [1, 10_000_000], ids=["fine stamps", "coarse stamps"])
def test_the_pooled_answer_is_the_live_one(tmp_path, quick_settling, tick):
    machine = type("Machine", (ChangingTree,), {"scratch": tmp_path})
    _native.coarsen_stamps(tick)
    try:
        run_state_machine_as_test(machine, settings=settings(max_examples=25, stateful_step_count=25))
    finally:
        _native.coarsen_stamps(1)
    assert machine.reused > 200
