import pickle

import pytest

from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import WRITES_RECORDS, FileProgress, Format, Plan

pytestmark = pytest.mark.kernels


def plan_with(settings):
    class Chosen(Format):
        writes = WRITES_RECORDS

        def kernel_settings(self):
            return settings

    return Plan(MatchSpec(patterns=("b",)), Chosen())


@pytest.mark.parametrize("name", ["line_numbers", "line_number\0", "", "selecting", 1])
def test_an_unknown_setting_is_refused(name):
    with pytest.raises(TypeError, match="Grep has no setting"):
        plan_with({name: 1})


@pytest.mark.parametrize("settings", [{"line_number": b"1"}, {"match_start": 1}])
def test_a_setting_of_the_wrong_type_is_refused(settings):
    with pytest.raises(TypeError):
        plan_with(settings)


def test_progress_carries_on_in_another_process():
    plan, progress, found = plan_with({"line_number": 1}), FileProgress(), []
    for text in (b"a\nb\n", b"b\nc\n"):
        _, records, texts = plan.kernel.report(progress, b"name", b"", text, *plan.kernel.select(text, True))
        found += [(line.number, line.offset, line.text) for line in plan.lines(records, texts)]
        progress = pickle.loads(pickle.dumps(progress))
    assert found == [(2, 2, b"b\n"), (3, 4, b"b\n")]
    assert (progress.line, progress.offset, progress.hits, progress.binary_offset) == (5, 8, 2, -1)
