import pytest


@pytest.fixture(autouse=True)
def eager(monkeypatch, quick_settling):
    """Remember every query, however little it read."""
    monkeypatch.setattr("dejafind.contents.index_filter.WORTH_SAVING", 1)
