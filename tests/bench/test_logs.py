import gzip
import json
import os
import random
import re

import pytest
from programs import deja, peer

from dejafind.bench import logs_corpus
from dejafind.bench.logs_corpus import NAMES, Logs
from dejafind.errors import DejaError


def generated(directory, size=700_000):
    made = []
    Logs(size).generate(directory, lambda text, done, total: made.append(text))
    return made


def texts(directory):
    data = [(directory / name).read_bytes() for name in NAMES]
    return data[:2] + [gzip.decompress(packed) for packed in data[2:]]


def test_an_id_lies_in_its_file_alone_and_a_rotation_ages_each_file(tmp_path):
    generated(tmp_path)
    before = texts(tmp_path)
    assert logs_corpus.text_size(tmp_path) == sum(map(len, before))
    assert all(len(re.findall(rb" id=[0-9a-f]{32} ", text)) == text.count(b"\n") for text in before)
    for name in NAMES:
        sought = Logs(700_000).an_id(name, random.Random(0)).encode()
        assert [text.count(sought) for text in before] == [name == other for other in NAMES]
    logs_corpus.rotate(tmp_path)
    assert texts(tmp_path) == [b"", *before[:-1]]


def test_kept_files_are_reused_and_no_others_are_replaced(tmp_path):
    generated(tmp_path / "kept", 1)
    (tmp_path / "kept/app.log").unlink()
    assert generated(tmp_path / "kept", 1) == ["Generating app.log"]
    for directory in (tmp_path, tmp_path / "kept"):
        with pytest.raises(DejaError, match="neither empty"):
            generated(directory)


def test_the_benchmark_leaves_nothing(tmp_path):
    peer("rg")
    result = deja("bench", "logs", "--quick", "--json", "--scratch", tmp_path, "--only", "is not there")
    assert result.returncode == 0, result.stderr
    (table,) = json.loads(result.stdout)["tables"]
    assert [figure["label"] for figure in table["figures"]] == ["deja", "rg"]
    assert not os.listdir(tmp_path)
