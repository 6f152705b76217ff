"""What editors, fuzzy finders and agents send gets the same answer from a shim as from the real program."""

import gzip
import json
import os
import shlex

import pytest
from programs import peer, run

SEARCHES = {
    "Neovim": "rg --vimgrep -uu PAT",
    "telescope": "rg --color=never --no-heading --with-filename --line-number --column --smart-case -- PAT",
    "fzf.vim": "rg --column --line-number --no-heading --color=always --smart-case -- PAT",
    "consult": "rg --null --line-buffered --color=never --max-columns=1000 --path-separator / --smart-case "
    "--no-heading --with-filename --line-number --search-zip -P -e PAT",
    "VS Code": "rg --hidden --no-require-git --ignore-case --crlf --engine auto --regexp PAT --no-config "
    "--json -- .",
    "codex": "rg --files-with-matches --sortr=modified --regexp PAT --no-messages -- src",
}
FILES = {
    ".git/HEAD": b"needle\n",
    ".gitignore": b"*.log\n",
    ".hidden": b"a hidden needle\n",
    "build.log": b"an ignored needle\n",
    "src/a.c": b"one needle, Needle two\n\nnothing\nno newline after this needle",
    "src/with space/\udcff.txt": "é needle\n".encode() + b"\xe9 needle\n",
    "src/dos.txt": b"needle\r\nlast needle\r\n",
    "src/long.txt": b"x" * 1200 + b" needle\n",
    "src/binary": b"needle\0needle\n",
    "src/packed.gz": gzip.compress(b"a packed needle\n", mtime=0),
}


@pytest.fixture
def tree(tmp_path):
    for age, (name, content) in enumerate(FILES.items()):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (10**9 + age * 7 % 10,) * 2)
    (tmp_path / "link").symlink_to("src")
    return tmp_path


def without_timings(line):
    def drop(pairs):
        return [(key, value) for key, value in pairs if not key.startswith("elapsed")]

    return json.dumps(json.loads(line, object_pairs_hook=drop))


def answer(command, **options):
    """The lines are sorted where the real program prints files as its threads finish them."""
    result = run(command, **options)
    lines = result.stdout.split(b"\n")
    if "--json" in command:
        lines = [without_timings(line) for line in lines if line]
    return result.returncode, lines if "--sortr=modified" in command else sorted(lines), result.stderr


@pytest.mark.parametrize("pattern", ["needle", r"Ne+dle\b|dle$", "", "absent"])
@pytest.mark.parametrize("caller", SEARCHES)
def test_searches(shims, tree, caller, pattern):
    arguments = [pattern if word == "PAT" else word for word in shlex.split(SEARCHES[caller])[1:]]
    expected = answer([peer("rg"), *arguments], cwd=tree)
    assert expected[0] == (pattern == "absent")
    for _pool in ("new", "warm"):
        assert answer([shims / "rg", *arguments], cwd=tree) == expected


@pytest.mark.parametrize("name", ["fd", "fdfind"])
def test_fzf(shims, tree, name):
    arguments = shlex.split("--type f --strip-cwd-prefix --hidden --follow --exclude .git")
    expected = answer([peer("fd"), *arguments], cwd=tree)
    assert b"link/a.c" in expected[1]
    for _pool in ("new", "warm"):
        assert answer([shims / name, *arguments], cwd=tree) == expected


def test_emacs_xref(shims, tree):
    for number in range(3000):
        (tree / f"{number}.txt").write_text("a needle\n" if number % 7 else "hay\n")
    names = b"\0".join(os.fsencode(name) for name in [*os.listdir(tree), *FILES, "deleted"])
    arguments = shlex.split("--null -nH --no-heading --no-messages -g '!*/' -e needle")
    ours, theirs = (
        answer(["xargs", "-0", rg, *arguments], cwd=tree, input=names) for rg in (shims / "rg", peer("rg"))
    )
    assert len(theirs[1]) > 2500
    assert ours == theirs
