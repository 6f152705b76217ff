"""Fixtures for the tests of grep."""

import pytest
from grep_cases import by_deja, by_ripgrep


@pytest.fixture
def tree(tmp_path):
    """Writes files, given by name, and returns their root."""

    def write(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path

    return write


@pytest.fixture
def like_rg(tmp_path):
    """Checks that rg and deja, with the pool off, new and warm, agree. Returns status and output."""

    def compare(*arguments, cwd=tmp_path, stdin="/dev/null", ours=()):
        expected = by_ripgrep(arguments, cwd, stdin)
        for pool in ("--no-cache", "--cache", "--cache"):
            assert by_deja([pool, *ours, *arguments], cwd, stdin) == expected, pool
        return expected

    return compare
