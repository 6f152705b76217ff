import pickle

import pytest

from dejafind.query.grep import GrepQuery
from dejafind.query.specs import CacheSpec, FindQuery, WalkRules


def test_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="WalkRules has no field 'hiden'"):
        WalkRules(hiden=True)
    with pytest.raises(TypeError, match="WalkRules has no field 'hiden'"):
        WalkRules().replace(hiden=True)


def test_a_field_without_a_default_must_be_given():
    with pytest.raises(TypeError, match="GrepQuery needs the field 'operands'"):
        GrepQuery()


def test_a_record_is_frozen():
    rules = WalkRules(hidden=True)
    with pytest.raises(AttributeError, match="frozen"):
        rules.hidden = False
    with pytest.raises(AttributeError, match="frozen"):
        del rules.hidden
    changed = rules.replace(follow=True)
    assert (changed.hidden, changed.follow, rules.follow) == (True, True, False)


def test_records_are_equal_by_type_and_value():
    assert {WalkRules(hidden=False): 1}[WalkRules()] == 1
    assert WalkRules(hidden=True) != WalkRules() != CacheSpec()


def test_a_query_can_be_sent_to_another_process():
    query = FindQuery(operands=(b"src",), rules=WalkRules(max_depth=2), threads=3)
    assert pickle.loads(pickle.dumps(query)) == query
