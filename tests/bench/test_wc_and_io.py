import json
import os

import pytest
from programs import deja, peer


def figures(*arguments, **options):
    result = deja("bench", *arguments, "--quick", "--json", **options)
    assert result.returncode == 0, result.stderr
    tables = json.loads(result.stdout)["tables"]
    return [(figure["case"], figure["label"]) for table in tables for figure in table["figures"]]


def test_wc_is_timed_beside_the_real_one(tmp_path):
    peer("wc")
    found = figures("wc", "--only", "one of 4", "--scratch", tmp_path)
    assert found == [("one of 4 KiB", "deja"), ("one of 4 KiB", "wc")]
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("work", ["wc", "grep"])
def test_io_reads_in_each_way_and_leaves_its_directory_as_it_was(tmp_path, work):
    found = figures("io", tmp_path, "--only", f"{work}, warm, by way")
    assert [label for _, label in found] == ["auto", "read", "blocked", "mmap", "whole"]
    assert not os.listdir(tmp_path)


def test_an_only_that_matches_nothing_is_an_error(tmp_path):
    result = deja("bench", "wc", "--only", "nothing such", "--scratch", tmp_path)
    assert (result.returncode, result.stderr) == (2, b"deja: no case of bench wc holds 'nothing such'\n")
