"""A plain search imports only what is cheap. Before adding to the list, time the import."""

import re
import sys

import pytest
from installed import install
from programs import run

ALLOWED = {
    *("os", "posixpath", "genericpath", "stat", "_stat", "_collections_abc", "errno", "gc"),
    *("_locale", "_queue", "_struct", "struct", "fcntl", "mmap", "select", "itertools"),
}


def imported(*arguments, **options):
    result = run([sys.executable, "-ISvXutf8", *arguments], text=True, **options)
    assert result.returncode == 0, result.stderr
    return set(re.findall(r"^import '([\w.]+)'", result.stderr, re.MULTILINE))


@pytest.mark.parametrize("line", ["find needle", "grep needle", "grep -in ne+dle needle.c", "wc needle.c"])
def test_only_cheap_modules_are_imported(tmp_path, line):
    script = install(tmp_path / "prefix").with_name("dejafind")
    tree = tmp_path / "tree"
    (tree / ".git").mkdir(parents=True)
    (tree / ".gitignore").write_text("*.o\n")
    (tree / "needle.c").write_text("a needle\n")
    script.with_name("empty").touch()
    bare = imported(script.with_name("empty"))
    for _pool in ("new", "warm"):
        modules = imported(script, *line.split(), cwd=tree) - bare
        assert f"dejafind.cli.{line.split()[0]}" in modules
        assert {name for name in modules if not name.startswith("dejafind")} - ALLOWED == set()
