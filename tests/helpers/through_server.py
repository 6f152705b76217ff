"""A plugin that sends the other suites' commands through a server that started by itself.

`.ci/run server` uses it. The server declines some commands, and its model some walks, and those take the
ordinary path. So the run fails unless a good share of each was answered, some of it from text in memory.
"""

import os
from collections import Counter

import gnu_grep_cases
import grep_cases
import programs
import pytest
from runtime_directories import private_runtime_directory

SETTINGS = ("ext4", "overlay", "small-budget")
LEAST_SHARE_ANSWERED = 1 / 3
LEAST_SHARE_MODELLED = 1 / 2

_SMALL_BUDGET = 300_000  # four regions of text

_IN_THE_SERVER = """
from server_counters import install
install({log!r}, is_short_of_memory={is_small})
"""

_counts = Counter()


def pytest_addoption(parser):
    parser.addoption(
        "--server", choices=SETTINGS, default="ext4", help="where the files are, or how little fits"
    )
    parser.addoption("--share", action="store_true", help="run only that setting's third of the cases")


def pytest_collection_modifyitems(config, items):
    if config.option.share:
        items[:] = items[SETTINGS.index(config.option.server) :: len(SETTINGS)]


def _by_launcher(arguments, root, stdin=os.devnull, complaints=None):
    arguments = arguments[1:] if arguments[:1] == ["--no-cache"] else arguments  # a server would decline it
    with open(stdin, "rb") as file:
        result = programs.deja("grep", *arguments, cwd=root, stdin=file)
    if complaints is not None:
        complaints += result.stderr
    return result.returncode, grep_cases.without_times(result.stdout)


def _gnu_grep_by_launcher(arguments, cwd, env, stdin):
    arguments = arguments[1:] if arguments[:1] == ["--no-cache"] else arguments
    result = programs.deja("gnu-grep", *arguments, cwd=cwd, env=env, stdin=stdin)
    return result.returncode, result.stdout, result.stderr


grep_cases.by_deja = _by_launcher  # before the test modules import it
gnu_grep_cases.by_deja = _gnu_grep_by_launcher


@pytest.fixture(scope="session", autouse=True)
def server_of_everything(request, tmp_path_factory):
    from self_starting import SelfStarting
    from trees import make
    from watching import needs_events

    setting, place = request.config.option.server, tmp_path_factory.mktemp("server")
    if setting == "overlay":
        assert programs.run(["stat", "-fc%T", place]).stdout == b"overlayfs\n"
    else:
        needs_events(place)
    is_small = setting == "small-budget"
    make(place, {"log": "", "tree/file": "needle", "settings": f"server_memory = {_SMALL_BUDGET}" * is_small})
    changes = f"sys.path.append({os.path.dirname(__file__)!r})"
    changes += _IN_THE_SERVER.format(log=str(place / "log"), is_small=is_small)
    with private_runtime_directory() as runtime:
        user = SelfStarting(place / "prefix", runtime, changes)
        env = {"HOME": place / "home", "DEJA_CONFIG": place / "settings", "DEJA_CACHE_DIR": place / "pools"}
        user.start(place / "tree", env=env)
        programs.DEJA[:] = ["env", f"XDG_RUNTIME_DIR={runtime}", str(user.launcher)]
        yield
        status = user.status()
    assert (place / "log").read_text() == ""  # a bug in the server only makes the client start Python
    assert status["by_itself"]
    _counts.update(status["counts"], received=status["clients"], answered=status["answered"])


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Add the counts of one xdist worker."""
    _counts.update(getattr(node, "workeroutput", {}).get("counts", {}))


def _is_enough(config):
    return (
        _counts["answered"] > _counts["received"] * LEAST_SHARE_ANSWERED
        and _counts["modelled"] > _counts["walks"] * LEAST_SHARE_MODELLED
        and _counts["files lent"] > 0
        and (config.option.server != "small-budget" or _counts["evictions"] > 0)
    )


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["counts"] = dict(_counts)
    elif not _is_enough(session.config):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(
        "FAILED: "
        * (not _is_enough(config))
        + f"the server answered {_counts['answered']} of {_counts['received']} commands, and its model "
        f"{_counts['modelled']} of {_counts['walks']} walks; {_counts['files lent']} files were searched "
        f"in memory, and text was dropped {_counts['evictions']} times for want of room"
    )
