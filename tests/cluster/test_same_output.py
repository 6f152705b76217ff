"""A cluster's output is the local output. Small blocks make small files into many tasks."""

import os
import random
import re
import shlex

import pytest
from commands import in_process
from grep_cases import by_deja, random_case
from programs import deja
from wc_twin import generated_text

import dejafind

LINES = b"".join(b"line %d %b\n" % (n, b"needle" * (n % 37 == 5) + b"x" * (n % 23)) for n in range(400))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text)


def tasks_of(cluster, *arguments, cwd):
    _, _, said = in_process(*arguments, "--explain", "--scheduler", cluster.address, cwd=cwd)
    return tuple(map(int, re.search(rb"cluster: (\d+) tasks on (\d+) of", said).groups()))


def test_random_searches(cluster, tmp_path):
    for seed in range(int(os.environ.get("CLUSTER_CASES", 40))):
        arguments, stdin = random_case(seed, tmp_path)
        arguments += ["--block-size", random.Random(seed).choice(["2", "5", "1M"])]
        expected = by_deja(arguments, tmp_path, stdin)
        assert by_deja([*arguments, "--scheduler", cluster.address], tmp_path, stdin) == expected, seed


@pytest.mark.parametrize(
    "flags",
    ["-nb", "--json", "-c --stats", "-l", "-nv", "-m1", "-m3", "-C2 -n", "-p -r X", "--files-without-match"],
)
def test_large_files(like_local, tmp_path, flags):
    files = {
        "a plain": LINES,
        "b unended": LINES[:4100],
        "c binary at last": LINES[:5000] + b"\0needle\n",
        "d long line": b"needle\n" + b"y" * 5000 + b"needle\n",
        "e marked": LINES[:2500].decode().encode("utf-16"),
    }
    write(tmp_path, files)
    assert like_local("grep", "--block-size=128", *flags.split(), "needle", ".")[0] in (0, 1)


def test_ranges_and_shares_reach_every_worker(cluster, tmp_path):
    large = 3 * LINES  # more than one worker may get before the other gets any, wherever the keys hash
    write(tmp_path, {"large": large} | {f"d{n % 9}/{n}": b"needle\n" for n in range(40)})
    ranges = -(-len(large) // 2048)
    assert tasks_of(cluster, "grep", "--block-size=128", "needle", "large", cwd=tmp_path) == (
        1 + 2 * ranges,
        2,
    )
    assert tasks_of(cluster, "grep", "--block-size=1K", "needle", ".", cwd=tmp_path)[1] == 2
    assert tasks_of(cluster, "wc", "--block-size=1K", "-r", cwd=tmp_path)[1] == 2
    assert tasks_of(cluster, "find", cwd=tmp_path) == (9, 2)


def test_more_output_than_a_task_may_return(like_local, tmp_path):
    write(tmp_path, {f"{n:02}": b"a\n" * (20_000 if n == 9 else 900) for n in range(20)})
    _, output, _ = like_local("grep", "--block-size=8K", "-nb", "a", ".")
    assert output.count(b"\n") == 19 * 900 + 20_000


@pytest.mark.parametrize("flags", ["", "-l", "-c", "-mL", "-r", "-rw --total=only"])
def test_wc(like_local, tmp_path, flags):
    write(tmp_path, {f"d/{n}": generated_text(n, 40 * n * n) for n in range(5)})
    names = ["d/4", "missing", "d", "d/0", "d/1", "/dev/null", "d/3"]
    assert like_local("wc", "--block-size=64", *flags.split(), *names)[0] == 1


@pytest.fixture
def names(tmp_path, private_home):
    files = {
        ".git/info/exclude": b"excluded\n",
        ".gitignore": b"*.o\n/a/b/anchored\n!keep.o\nbuild/\n[bad\n",
        "a/.fdignore": b"b/near\n",
        "a/b/.gitignore": b"/own\n{bad\n",
        "nested/.git/HEAD": b"",
        "rules": b"a/b/c/\n",
    }
    for directory in ("a", "a/b", "a/b/c", "a/b/c/d", "a-b", "a/build", ".hidden", "nested/x", "new\nline"):
        for name in ("x.o", "keep.o", "anchored", "near", "own", "excluded", "global", "b.txt"):
            files[f"{directory}/{name}"] = b""
    write(tmp_path / "tree", files)
    write(private_home, {".config/fd/ignore": b"global\n"})
    (tmp_path / "tree/a/b/loop").symlink_to("..")
    (tmp_path / "tree/a/b/c/d/locked").mkdir(mode=0)
    return tmp_path / "tree"


@pytest.mark.parametrize(
    "line",
    [
        "--show-errors", "-H -0", "-I", "b", "-d2", "--exact-depth 4", "--min-depth 2 -td", "^b$ --prune",
        "-p a/b/c", "-a own", ". a nested", "-E a/b/near -E c", "-E b/c . a/b .", "--no-ignore-parent . a",
        "--ignore-file rules", "--ignore-contain keep.o", "--max-results 7", "--format {/.}",
        "-L", "--one-file-system", "-e txt --color always", "-q nothing",
    ],
)  # fmt: skip
def test_find(like_local, names, line):
    like_local("find", *shlex.split(line), cwd=names)


def test_find_from_below_the_path(like_local, names):
    (names / "a/rules").write_text("/b/keep.o\n")
    assert b"/a/b/keep.o" in like_local("find", "--ignore-file=rules", "keep", names, cwd=names / "a")[1]


def test_a_subtree_with_too_much_output_is_expanded(names, monkeypatch):
    from dejafind.cluster import find
    from dejafind.context import process_context
    from dejafind.dialects.walk_rules import FD_RULES
    from dejafind.query.specs import CacheSpec, FindQuery
    from dejafind.tree.walk import WalkSpec

    monkeypatch.setattr(find, "_MOST_OUTPUT", 200)
    query = FindQuery(operands=(bytes(names),), rules=FD_RULES, cache=CacheSpec(enabled=False))
    spec = WalkSpec(root=bytes(names), real=bytes(names.resolve()), rules=query.rules, where=query.where)
    job = find.FindJob(query, spec, process_context())
    job.start(process_context(), b"")
    steps, rounds = [find._Subtree(bytes(names), 0)], 0
    while find._subtrees_in(steps):
        steps, rounds = job.walk_subtrees(steps), rounds + 1
    paths = b"".join(getattr(step, "paths", b"") for step in steps)
    assert os.fsdecode(paths).split("\0")[:-1] == list(dejafind.find("", names))
    assert rounds > 3


def test_python(cluster, tmp_path):
    def extracted(*arguments, **keywords):
        batches = dejafind.extract(*arguments, **keywords).batches()
        return [row for batch in batches for row in batch.to_pylist()]

    write(tmp_path, {"large": LINES * 4000} | {f"d{n}/e/f/g": LINES for n in range(9)})
    for call, arguments in [
        (dejafind.grep, ("line 5 needle", tmp_path)),
        (dejafind.count, ("line 5 needle", tmp_path)),
        (extracted, (r"line (5) (\w+)", tmp_path)),
        (dejafind.find, ("g", tmp_path)),
        (dejafind.wc, (tmp_path / "large", tmp_path / "d0/e/f/g")),
    ]:
        assert list(call(*arguments, client=cluster.client)) == list(call(*arguments)) != []
        with pytest.raises(TypeError, match=r"distributed\.Client"):
            call(*arguments, client=object())


def test_the_command_leaves_out_its_own_output_and_reads_its_own_input(cluster, tmp_path):
    write(tmp_path, {"a": b"needle\n", "out": b"needle\n"})
    with open(tmp_path / "out", "ab") as out, open(tmp_path / "a") as stdin:
        arguments = "grep", "--no-cache", "--scheduler", cluster.address, "needle", ".", "/dev/stdin"
        result = deja(*arguments, cwd=tmp_path, stdout=out, stdin=stdin)
    assert (result.returncode, result.stderr) == (0, b"")
    assert (tmp_path / "out").read_bytes() == b"needle\n./a:needle\n/dev/stdin:needle\n"
