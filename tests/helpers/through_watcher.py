"""A plugin that sends the other suites' commands through a watcher of their temporary directories.

`.ci/run watcher` uses it. A watcher declines some commands, such as those that read standard input, and they
take the ordinary path. So the run fails unless the watcher answered a good share of them.
"""

import os
from collections import Counter

import grep_cases
import programs
import pytest

LEAST_SHARE_ANSWERED = 1 / 3

_commands = Counter(received=0, not_answered=0)


def _by_launcher(arguments, root, stdin=os.devnull, complaints=None):
    arguments = arguments[1:] if arguments[:1] == ["--no-cache"] else arguments  # a watcher would decline it
    with open(stdin, "rb") as file:
        result = programs.deja("grep", *arguments, cwd=root, stdin=file)
    if complaints is not None:
        complaints += result.stderr
    return result.returncode, grep_cases.without_times(result.stdout)


grep_cases.by_deja = _by_launcher  # before the test modules import it


@pytest.fixture(scope="session", autouse=True)
def watcher_of_everything(tmp_path_factory):
    from watching import Watcher

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEJA_CACHE_DIR", str(tmp_path_factory.mktemp("pools")))
        with Watcher(falls_back=True) as watcher:
            watcher.watch(tmp_path_factory.getbasetemp())
            programs.DEJA[:] = ["env", f"XDG_RUNTIME_DIR={watcher.home}", str(watcher.launcher)]
            yield
            _commands.update(received=watcher.status()["clients"], not_answered=watcher.fallbacks())


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Add the counts of one xdist worker."""
    _commands.update(getattr(node, "workeroutput", {}).get("commands", {}))


def _answered():
    return max(0, _commands["received"] - _commands["not_answered"])


def _answered_too_few():
    return _answered() <= _commands["received"] * LEAST_SHARE_ANSWERED


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["commands"] = dict(_commands)
    elif _answered_too_few():
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    verdict = "FAILED: " * _answered_too_few()
    terminalreporter.write_line(
        f"{verdict}the watcher answered {_answered()} of {_commands['received']} commands"
    )
