import pytest

from dejafind.bench import frames
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError


def test_each_library_gives_the_same_columns_and_is_timed(tmp_path):
    only = ["included: whole line", "one word", "streaming"]
    with Bench("frames", quick=True, only=only, runs=1, scratch_parent=tmp_path) as bench:
        frames.run(bench)
    labels = [[figure.label for figure in table.figures] for table in bench.results.filled_tables()]
    loop = ["deja", "re.search loop"]
    assert labels == [loop, loop, ["deja", "pandas", "Polars", "DuckDB"], ["deja", "deja"]]


def test_a_table_that_lacks_a_row_gets_no_figure(tmp_path, monkeypatch):
    real = frames._by_deja
    monkeypatch.setattr(frames, "_by_deja", lambda *given: real(*given)[1:])
    with (
        pytest.raises(DejaError, match="different results"),
        Bench("frames", quick=True, only=["included"], scratch_parent=tmp_path) as bench,
    ):
        frames.run(bench)
