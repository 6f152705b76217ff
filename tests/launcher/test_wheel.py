"""Each way of installing gives a command that works away from the checkout. Slow, so only CI runs these."""

import fcntl
import os
import re
import shlex
import subprocess
import sys
import time
import venv
import zipfile

import pytest
from documents import claimed_by
from extras import lacking
from installed import CHECKOUT, SITE_PACKAGES, program
from searches import store_of
from trees import make
from watching import until

from dejafind.cli.commands import DEJA, every_command
from dejafind.contents.segments import ContentIndex
from dejafind.flags.generate import render

# The tests move HOME, which may hold the settings that tell pip where its packages are.
OUTER_HOME = os.path.expanduser("~")
BASE_PYTHON = os.path.realpath(sys.executable)
QUICKLY = "--config-settings=setup-args=-Doptimization=0"  # the other tests run on an optimised build


@pytest.fixture(scope="module", autouse=True)
def only_in_ci():
    if not os.environ.get("CI"):
        lacking("CI=1, since building wheels is slow")


def output(*command, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments, python=BASE_PYTHON, **variables):
    output(sys.executable, "-m", "pip", "--python", python, *arguments, HOME=OUTER_HOME, **variables)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """A directory with our wheel and those it needs. The workers of one run share it."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "wheels"
    with open(directory.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            built = tmp_path_factory.mktemp("building")
            pip("wheel", QUICKLY, "--wheel-dir", built, CHECKOUT, python=sys.executable)
            built.rename(directory)
    return directory


def check(deja, tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    (tree / "needle.txt").write_text("one needle\n")
    assert output(deja, "find", "need", cwd=tree) == "needle.txt\n"
    assert output(deja, "grep", "-n", "need", ".", cwd=tree) == "./needle.txt:1:one needle\n"
    assert output(deja, "wc", "-w", "needle.txt", cwd=tree) == "2 needle.txt\n"
    assert "Usage:" in output(deja, "bench", "--help", cwd=tree)  # which imports rich
    output(deja, "shims", tmp_path / "shims")
    assert output(tmp_path / "shims/rg", "-c", "need", "needle.txt", cwd=tree) == "1\n"


def test_a_virtual_environment(wheels, tmp_path):
    place = tmp_path / "with space"
    venv.create(place, symlinks=True)
    pip("install", "--no-index", "--find-links", wheels, "dejafind", python=place / "bin/python")
    check(place / "bin/deja", tmp_path)
    assert output(place / "bin/python", "-m", "dejafind", "find", cwd=tmp_path / "tree") == "needle.txt\n"
    output(place / "bin/python", "-m", "dejafind", "shims", tmp_path / "more")
    assert (tmp_path / "more/rg").resolve() == place / "bin/deja"


def test_another_python(wheels, tmp_path):
    """CI names conda's newest. It is built for an old C library, so its `os` lacks the newer calls."""
    python = os.environ.get("OTHER_PYTHON") or lacking("OTHER_PYTHON")
    output(python, "-m", "venv", "--without-pip", tmp_path / "env")
    (ours,) = wheels.glob("dejafind-*.whl")  # the libraries that it needs may have a wheel for each Python
    # That Python's own pip, since ours may be too old to run there.
    output(python, "-m", "pip", "--python", tmp_path / "env/bin/python", "install", ours, HOME=OUTER_HOME)
    check(deja := tmp_path / "env/bin/deja", tmp_path)
    large = make(tmp_path / "large", {f"{number}": "hay\n" for number in range(2200)})
    time.sleep(2.1)
    output(deja, "grep", "hay", large, DEJA_AUTO_INDEX="1")
    until(lambda: ContentIndex(store_of(large)).files == 2200)


@pytest.mark.parametrize("scheme", ["--user", "--prefix", "--target"])
def test_pips_other_schemes(wheels, tmp_path, scheme):
    place = tmp_path / "place"
    where = [scheme] if scheme == "--user" else [scheme, place]
    variables = {"PYTHONUSERBASE": place, "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    pip(
        "install", *where, "--ignore-installed", "--no-index", "--find-links", wheels, "dejafind", **variables
    )
    check(next(place.glob("**/bin/deja")), tmp_path)


def test_pipx(wheels, tmp_path, request):
    """As the README and the guide say, but with the wheel that is already built in place of the checkout."""
    places = {"PIPX_HOME": tmp_path / "pipx", "PIPX_BIN_DIR": tmp_path / "bin", "HOME": OUTER_HOME}
    places |= {"PIPX_MAN_DIR": tmp_path / "man", "PIPX_COMPLETION_DIR": tmp_path / "completions"}
    places["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    readme, guide = claimed_by(request)
    assert guide == "pipx install .\n"
    install = [program("pipx"), "install", f"--pip-args=--no-index --find-links {wheels}", "dejafind"]
    shown = output(
        "bash", "-ec", readme.replace(guide.strip(), shlex.join(install), 1), cwd=CHECKOUT, **places
    )
    assert re.search(r"^src/\S+:\d+:.*MAP_SYNC", shown, re.M)
    check(tmp_path / "bin/deja", tmp_path)


def test_uv_tool(wheels, tmp_path):
    places = {"UV_TOOL_DIR": tmp_path / "it's a space", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    source = ["--offline", "--no-index", "--find-links", wheels, "--python", BASE_PYTHON]
    output(program("uv"), "tool", "install", *source, "dejafind", **places)
    check(tmp_path / "bin/deja", tmp_path)


def test_a_git_url(tmp_path):
    if not (CHECKOUT / ".git").exists():
        lacking("a git checkout")
    output(program("git"), "-c", "safe.directory=*", "clone", "--quiet", CHECKOUT, tmp_path / "clone")
    venv.create(tmp_path / "env", symlinks=True)
    pip("install", QUICKLY, f"git+file://{tmp_path}/clone", python=tmp_path / "env/bin/python")
    assert (tmp_path / "env" / SITE_PACKAGES / "dejafind/py.typed").exists()
    check(tmp_path / "env/bin/deja", tmp_path)


def test_the_wheel_has_every_page_and_completion(wheels):
    expected = {
        "man/man1/deja.1": render(DEJA, "man", every_command),
        "bash-completion/completions/deja.bash": render(DEJA, "complete-bash", every_command),
        "zsh/site-functions/_deja": render(DEJA, "complete-zsh", every_command),
        "fish/vendor_completions.d/deja.fish": render(DEJA, "complete-fish", every_command),
    }
    expected |= {
        f"man/man1/deja-{one.name}.1": render(one, "man", every_command) for one in every_command()[1:]
    }
    with zipfile.ZipFile(next(wheels.glob("dejafind-*.whl"))) as wheel:
        shared = {name.partition(".data/data/share/")[2]: name for name in wheel.namelist()}
        assert {place: wheel.read(name).decode() for place, name in shared.items() if place} == expected
        assert [name for name in wheel.namelist() if name.endswith(".pyc")] == []
