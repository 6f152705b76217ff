"""Changes files at random, and holds every pooled grep and count to the live one."""

import pytest
from changing_files import ChangingFiles
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from dejafind import _native
from dejafind.contents import building


@pytest.mark.parametrize("tick", [1, 10_000_000], ids=["fine stamps", "coarse stamps"])
def test_the_pooled_answer_is_the_live_one(tmp_path, monkeypatch, tick):
    monkeypatch.setattr(building, "PIECE_BYTES", 8)
    machine = type("Machine", (ChangingFiles,), {"scratch": tmp_path})
    _native.coarsen_stamps(tick)
    try:
        run_state_machine_as_test(machine, settings=settings(max_examples=15, stateful_step_count=20))
    finally:
        _native.coarsen_stamps(1)
    assert machine.ruled_out > 2000
