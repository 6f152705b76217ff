import json

from programs import deja


def test_each_part_of_the_benchmark_reports(tmp_path):
    only = ["--only", "HTTP: 4,000", "--only", "disk: reordered"]
    result = deja("bench", "readahead", "--quick", "--json", "--scratch", str(tmp_path), *only)
    remote, simulated = (table["figures"] for table in json.loads(result.stdout)["tables"])
    assert [figure["label"] == "context" for figure in remote] == [True, False]
    assert "requests" in remote[0]["remark"]
    assert [figure["label"] for figure in simulated] == ["context", "one-stream window", "no readahead"]
    assert not list(tmp_path.iterdir())
