"""When descriptors, memory or threads run out, the answer is whole or there is an error."""

import contextlib
import errno
import os
import resource
import time

import pytest
from commands import in_process
from programs import deja

import dejafind
from dejafind.cli import main


@pytest.fixture
def tree(tmp_path, quick_settling):
    for directory in ("a", "a/b", "c"):
        (tmp_path / directory / "empty").mkdir(parents=True)
        (tmp_path / directory / ".ignore").write_text("ignored\n")
        for name in ("one", "two", "ignored"):
            (tmp_path / directory / name).write_text("needle\n")
        (tmp_path / directory / "one").chmod(0o755)
    time.sleep(0.05)  # so that its listings are remembered
    return tmp_path


@contextlib.contextmanager
def free_descriptors(count):
    """Take all but so many of this process's descriptors."""
    limits, taken = resource.getrlimit(resource.RLIMIT_NOFILE), []
    highest = max(map(int, os.listdir("/proc/self/fd")))
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 1 + count, limits[1]))
    try:
        with contextlib.suppress(OSError):
            while True:
                taken.append(os.open("/", os.O_PATH))
        for _ in range(count):
            os.close(taken.pop())
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for descriptor in taken:
            os.close(descriptor)


@pytest.mark.parametrize("pool", ["none", "new", "warm"])
@pytest.mark.parametrize(
    "line",
    [
        *("find .", "find -I .", "find -I -te .", "find -I -tx .", "find -I -S+1b .", "find -LI ."),
        *("find -I --ignore-contain=two .", "grep needle", "grep --files", "grep -u -c needle", "wc -r"),
    ],
)
def test_commands_with_few_descriptors(tree, tmp_path_factory, line, pool):
    arguments = [*line.split(), tree]
    whole = in_process(*arguments, "--no-cache")
    is_whole = []
    for count in range(7):
        cache = "--no-cache" if pool == "none" else f"--cache-dir={tmp_path_factory.mktemp('pools')}"
        if pool == "warm":
            in_process(*arguments, cache)
        with free_descriptors(count):
            status, _, said = result = in_process(*arguments, cache)
        is_whole.append(result == whole)
        assert result == whole or (status and b"Too many open files" in said), count
        assert in_process(*arguments, cache) == whole
    assert (is_whole[0], is_whole[-1]) == (False, True)


@pytest.mark.parametrize("ignore", [True, False])
@pytest.mark.parametrize(("function", "pattern"), [(dejafind.find, "o"), (dejafind.grep, "needle")])
def test_functions_with_few_descriptors(tree, function, pattern, ignore):
    def search():
        try:
            return list(function(pattern, tree, ignore=ignore, cache=False))
        except OSError as error:
            return error.errno

    whole = search()
    assert len(whole) >= 6
    for count in range(5):
        with free_descriptors(count):
            assert search() in (whole, errno.EMFILE), count


def test_the_command_under_a_low_limit(tree):
    result = deja(
        "find", "--no-cache", ".", tree, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (5, 5))
    )
    assert (result.returncode, result.stderr) == (1, b"deja: Too many open files\n")


@pytest.mark.parametrize(("command", "status"), [("find", 1), ("grep", 2), ("wc", 1)])
def test_no_memory_to_import_a_dialect(monkeypatch, command, status):
    def fail(command):
        raise MemoryError

    monkeypatch.setattr(main, "dialect_of", fail)
    assert in_process(command, "x") == (status, b"", b"deja: out of memory\n")


def forbid_threads():
    """No thread's stack fits in the address space. A limit on processes would not bind root."""
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 30, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


@pytest.mark.parametrize(
    "line", ["find .", "grep --block-size=4 --io=blocked needle", "wc -r --block-size=4"]
)
def test_a_search_needs_no_thread(tree, line):
    result = deja(*line.split(), "--threads=4", tree, preexec_fn=forbid_threads)
    assert (result.returncode, result.stdout, result.stderr) == in_process(*line.split(), tree)


def test_commands_cannot_run_side_by_side_without_threads(tree):
    result = deja("find", "-j2", ".", tree, "-x", "true", preexec_fn=forbid_threads)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert result.stderr.startswith(b"deja: cannot start a thread")


def test_a_file_of_flags_is_not_passed_over(tree, monkeypatch):
    (tree / "flags").write_text("--no-messages\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tree / "flags"))
    arguments = "grep", "--no-messages", "needle", tree / "a/one"
    assert in_process(*arguments)[0] == 0
    with free_descriptors(0):
        status, _, said = in_process(*arguments)
    assert (status, said) == (2, b"deja: %b/flags: Too many open files\n" % bytes(tree))
