import gzip
import os

import pytest
from trees import make, settle

_FILES = {
    "app/main.c": "int main(void) {\n    return open_socket(80);\n}\n",
    "app/net/socket.c": "int open_socket(int port) {\n    return -1;\n}\n",
    # So many files that a search starts the indexer, and the server uses the index.
    **{f"app/vendor/lib{n // 100}/part{n}.c": f"int value_{n} = {n};\n" for n in range(2200)},
    "logs/app.log": "12:05:00 INFO started\n12:05:01 ERROR no route\n",
    "logs/app.log.1.gz": gzip.compress(b"12:00:07 ERROR request 6db889396ed0 timed out\n"),
    "src/test_it.py": "# TODO\ndef it(): pass\n",
    "access.log": "GET /a 200\nPOST /b 503\n",
    "sales.csv": "item,price\n" + "a long name,1\n" * 300_000,  # several blocks
    "a.log": "ERROR\n",
    "b.log": "fine\n",
}


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """The directory that the examples speak of. The tests share it, so an example may only add to it."""
    root = make(tmp_path_factory.mktemp("project"), _FILES)
    settle()
    return root


@pytest.fixture
def deja_on_path(shims, monkeypatch):
    """The real launcher, as an installer lays it out."""
    monkeypatch.setenv("PATH", f"{shims.parent}/bin:{os.environ['PATH']}")
