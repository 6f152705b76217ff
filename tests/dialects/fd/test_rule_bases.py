"""Where rules from outside the tree start, and when they apply, in fd and ripgrep alike."""

import pytest
from programs import deja, peer, run


def listed(arguments, cwd):
    """The files that fd and rg list, once deja is seen to list the same with the pool off and on."""
    *flags, path = arguments
    commands = [("find", "fd", ["-tf", *flags, ".", path]), ("grep", "rg", ["--files", *flags, path])]
    for ours, theirs, words in commands:
        expected = sorted(run([peer(theirs), *words], cwd=cwd).stdout.decode().splitlines())
        for pool in (["--no-cache"], []):
            assert sorted(deja(ours, *pool, *words, cwd=cwd).stdout.decode().splitlines()) == expected, ours
    return expected


@pytest.fixture
def root(tmp_path):
    for name in ("secret", "top/secret", "top/sub/secret", "top/sub/x", "topper/secret"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        ("/secret", ["top/secret"]),
        ("sub/*\n!/sub/x", ["top/sub/secret"]),
        ("/sub/", ["top/sub/secret", "top/sub/x"]),
        ("per", ["topper/secret"]),
        ("top", []),
    ],
)
def test_an_ignore_file_starts_from_a_current_directory_below_the_path(root, rules, hidden):
    (root / ".rules").write_text(rules)
    everything = listed([str(root)], root / "top")
    shown = listed(["--ignore-file", "../.rules", str(root)], root / "top")
    assert sorted(set(everything) - set(shown)) == [str(root / name) for name in hidden]


def test_so_do_the_globs_of_grep(root):
    for glob in ("/secret", "!/sub", "sub/*"):
        words = ["--files", "--sort=path", "-g", glob, root]
        assert (
            deja("grep", *words, cwd=root / "top").stdout
            == run([peer("rg"), *words], cwd=root / "top").stdout
        )


def test_the_globs_of_find_start_from_its_first_path_even_below_another(root):
    for first, second in (("top", "."), ("top/sub", "top"), (root / "top", root)):
        words = ["-E", "/secret", "secret", first, second]
        ours, theirs = deja("find", *words, cwd=root), run([peer("fd"), *words], cwd=root)
        assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())


def test_a_linked_work_tree_shares_excludes_only_while_git_is_required(root):
    private = root / ".git/worktrees/top"
    private.mkdir(parents=True)
    (private / "commondir").write_text("../..\n")
    (root / ".git/info").mkdir()
    (root / ".git/info/exclude").write_text("/x\n")
    (root / "top/sub/.git").write_text(f"gitdir: {private}\n")
    assert listed(["."], root / "top/sub") == ["./secret"]
    assert listed(["--no-require-git", "."], root / "top/sub") == ["./secret", "./x"]
