"""`deja bench gnu` compares results as it times them."""

import json
import os

from programs import deja, peer


def test_the_benchmark_leaves_nothing(tmp_path):
    for name in ("rg", "find", "grep"):
        peer(name)
    result = deja("bench", "gnu", "--quick", "--json", "--scratch", tmp_path, "--only", "find -type f")
    assert result.returncode == 0, result.stderr
    for table in (tables := json.loads(result.stdout)["tables"]):
        assert [figure["label"] for figure in table["figures"]] == ["deja", "GNU find"]
    assert len(tables) == 2 and not os.listdir(tmp_path)
