import json
import os
from pathlib import Path

from programs import deja, peer


def processes_that_mention(path):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environment.parent.name] * (bytes(path) in environment.read_bytes())
        except OSError:
            continue
    return found


def test_a_served_search_is_timed_and_the_server_is_stopped(tmp_path):
    peer("rg"), peer("fd")
    (tree := tmp_path / "tree").mkdir()
    (tree / "a.c").write_text("int first_word, second_word;\n")
    (scratch := tmp_path / "scratch").mkdir()
    only = ["--only", "the same, repeated", "--only", "idle"]
    result = deja("bench", "watch", tree, "--quick", "--json", "--scratch", scratch, *only)
    assert result.returncode == 0, result.stderr
    (table,) = json.loads(result.stdout)["tables"]
    figures = {figure["label"]: figure for figure in table["figures"]}
    assert figures["rg"]["ratio"] == figures["rg"]["median"] / figures["deja"]["median"]
    assert figures["memory"]["median"] > 5e6
    assert not processes_that_mention(scratch)
    assert not os.listdir(scratch)
