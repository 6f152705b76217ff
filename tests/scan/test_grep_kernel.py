import pickle

import pytest

from dejafind._native import RECORD_END, RECORD_FILE, RECORD_MATCH, FileProgress
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import Plan
from dejafind.scan.grep_records import RecordFormat, Records

pytestmark = pytest.mark.kernels


def plan_with(settings):
    class Chosen(RecordFormat):
        def settings_for(self, plan):
            return settings

    return Plan(MatchSpec(patterns=("b",)), Chosen())


@pytest.mark.parametrize("name", ["line_numbers", "line_number\0", "", "selecting", 1])
def test_an_unknown_setting_is_refused(name):
    with pytest.raises(TypeError, match="Grep has no setting"):
        plan_with({name: 1})


@pytest.mark.parametrize("settings", [{"line_number": b"1"}, {"match_color": 1}])
def test_a_setting_of_the_wrong_type_is_refused(settings):
    with pytest.raises(TypeError):
        plan_with(settings)


def test_progress_carries_on_in_another_process():
    plan, progress, found = plan_with({"line_number": 1}), FileProgress(), []
    for text in (b"a\nb\n", b"b\nc\n"):
        rows = Records(
            *plan.kernel.report(progress, b"name", b"", text, *plan.kernel.select(text), pytest.fail)
        )
        found += zip(rows.kinds, rows.line_numbers, rows.offsets, strict=True)
        progress = pickle.loads(pickle.dumps(progress))
    assert found == [(RECORD_FILE, 0, 0), (RECORD_MATCH, 2, 2), (RECORD_MATCH, 3, 4)]
    assert (progress.line, progress.offset, progress.hits, progress.binary_offset) == (5, 8, 2, -1)


def test_records_give_each_match_with_its_groups():
    plan, progress = Plan(MatchSpec(patterns=("(a)|(b)c",)), RecordFormat(with_groups=True)), FileProgress()
    rows = Records(*plan.kernel.report(progress, b"name", b"", b"x\n-a bc\n", None, 2, pytest.fail))
    assert (rows.texts, list(rows.text_ends), list(rows.span_ends)) == (b"name-a bc\n", [4, 10], [0, 6])
    assert list(rows.edges) == [1, 2, 1, 2, -1, -1, 3, 5, -1, -1, 3, 4]
    assert list(Records(*plan.kernel.end_of_file(progress, b"name")[0]).kinds) == [RECORD_END]
