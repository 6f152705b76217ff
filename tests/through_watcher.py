"""A plugin that sends the other suites' commands through a watcher of their temporary directories:

pytest -p through_watcher tests/find/test_like_fd.py tests/grep/test_flags.py tests/wc/test_like_gnu_wc.py
"""

import os

import grep_cases
import programs
import pytest

_received = pytest.StashKey[int]()


def _by_launcher(arguments, root, stdin=os.devnull, complaints=None):
    with open(stdin, "rb") as file:
        result = programs.deja("grep", *arguments, cwd=root, stdin=file)
    if complaints is not None:
        complaints += result.stderr
    return result.returncode, grep_cases.without_times(result.stdout)


grep_cases.by_deja = _by_launcher  # before the test modules import it


@pytest.fixture(scope="session", autouse=True)
def watcher_of_everything(tmp_path_factory, pytestconfig):
    from watching import Watcher

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEJA_CACHE_DIR", str(tmp_path_factory.mktemp("pools")))
        with Watcher(falls_back=True) as watcher:
            watcher.watch(tmp_path_factory.getbasetemp())
            programs.DEJA[:] = ["env", f"XDG_RUNTIME_DIR={watcher.home}", str(watcher.launcher)]
            yield
            pytestconfig.stash[_received] = watcher.status()["clients"]


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"the watcher received {config.stash.get(_received, 0)} commands")
