import json
import os
import sys

import pytest
from programs import deja, peer

from dejafind.bench.contenders import OverCap, Program


def test_a_cell_is_measured_at_two_sizes_and_listed_if_the_results_differ(tmp_path):
    peer("fd")
    wrong = tmp_path / "rg"
    wrong.write_text(f'#!/bin/sh\n{peer("rg")} "$@"\ncase "$*" in *let*) echo more; esac\n')
    wrong.chmod(0o755)
    only = ["--only", "-r let var", "--only", "names: find -e c"]
    arguments = ["bench", "flags", "--size", "1", "--json", "--scratch", tmp_path, *only]
    result = deja(*arguments, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    results = json.loads(result.stdout)
    ours = [figure for figure in results["tables"][0]["figures"] if figure["label"] == "deja"]
    assert [figure["case"].split(", on ")[1] for figure in ours] == ["5 kB", "50 kB", "30 files", "300 files"]
    assert all(figure["peak_memory"] > 5e6 for figure in ours)
    assert [note.split(":")[0] for note in results["notes"] if "DIFFER" in note] == ["one line"]
    assert os.listdir(tmp_path) == ["rg"]


@pytest.mark.parametrize(("cap", "seconds", "memory"), [("time", 0.1, 1e9), ("memory", 30, 40e6)])
def test_a_program_is_killed_at_a_cap(cap, seconds, memory):
    program = Program(
        "large", [sys.executable, "-c", "import time; kept = b'x' * (60 << 20); time.sleep(60)"]
    )
    with pytest.raises(OverCap) as caught:
        program.supervise(os.environ, lambda pipe: pipe.read(), seconds, memory)
    assert caught.value.cap == cap
