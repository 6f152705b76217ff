"""The C launcher starts the right Python and the right package, and leaves no trace of itself."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
import rich
from installed import SITE_PACKAGES, install
from programs import DEJA, run

VERSION = f"python{sys.version_info[0]}.{sys.version_info[1]}"


@pytest.fixture
def launcher(tmp_path):
    return install(tmp_path / "a prefix")


@pytest.fixture(params=["launcher", "python -m"])
def command(request, launcher):
    return [launcher] if request.param == "launcher" else DEJA


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/needle").write_text("one two\n")
    return tmp_path / "tree"


def finds(program, tree, **options):
    result = run([program, "find", "needle"], cwd=tree, **options)
    return (result.returncode, result.stdout, result.stderr) == (0, b"needle\n", b"")


@pytest.mark.parametrize(
    "head",
    [
        "#!{bin}/python",
        "#! {bin}/python -sP",
        "#!/bin/sh\n'''exec' \"{bin}/python\" \"$0\" \"$@\"\n' '''",
        "#!/bin/sh\n'''exec' '{bin}/python' \"$0\" \"$@\"\n' '''",
        "#!/bin/sh\n'''exec' \"$(dirname -- \"$(realpath -- \"$0\")\")\"/'python' \"$0\" \"$@\"\n' '''",
    ],
)
def test_each_installers_way_to_name_the_interpreter(tmp_path, tree, head):
    prefix = tmp_path / "a prefix -x"
    launcher = install(prefix, head=head.format(bin=prefix / "bin"))
    (prefix / "bin/python").symlink_to(sys.executable)
    assert finds(launcher, tree, env={"PYTHONHOME": "/nowhere"})  # which only -I survives


@pytest.mark.parametrize(
    "place", [f"lib/{VERSION}/dist-packages", "lib/python3/dist-packages", "lib/python", ""]
)
def test_each_place_for_the_package(tmp_path, tree, place):
    venv.create(tmp_path / "bare", symlinks=True)
    assert finds(install(tmp_path / "prefix", head=f"#!{tmp_path}/bare/bin/python", place=place), tree)


def test_a_package_that_only_site_can_find(tmp_path, tree):
    venv.create(tmp_path / "env", symlinks=True)
    launcher = install(tmp_path / "env", head=f"#!{tmp_path}/env/bin/python", place="elsewhere")
    (tmp_path / "env" / SITE_PACKAGES / "editable.pth").write_text(f"{tmp_path}/env/elsewhere\n")
    assert finds(launcher, tree)


def test_an_unknown_first_line_is_left_to_the_kernel(tmp_path, tree):
    launcher = install(tmp_path / "prefix", head=f"#!/usr/bin/env {sys.executable}")
    assert finds(launcher, tree, env={"PYTHONPATH": str(tmp_path / "prefix" / SITE_PACKAGES)})


def test_site_is_loaded_only_for_a_library(tmp_path, tree):
    venv.create(tmp_path / "env", symlinks=True)
    launcher = install(tmp_path / "env", head=f"#!{tmp_path}/env/bin/python")
    libraries = os.path.dirname(os.path.dirname(rich.__file__))
    (tmp_path / "env" / SITE_PACKAGES / "more.pth").write_text(
        f"{libraries}\nimport os; os.write(2, b'site')\n"
    )
    assert finds(launcher, tree)
    result = run([launcher, "bench", "--help"])
    assert (result.returncode, result.stderr[:4]) == (0, b"site")


def test_a_chain_of_links_from_elsewhere(tmp_path, launcher, tree):
    (tmp_path / "deja").symlink_to(launcher)
    (tmp_path / "fd").symlink_to("deja")
    assert finds("deja", tree, env={"PATH": str(tmp_path)})
    assert run([tmp_path / "fd", "needle"], cwd=tree).stdout == b"needle\n"


def test_a_launcher_linked_from_an_installers_cache(tmp_path, launcher, tree):
    launcher.unlink()
    launcher.symlink_to(install(tmp_path / "cache", head="#!python"))
    assert finds(launcher, tree)
    run([launcher, "shims", tmp_path], check=True)
    assert run(["../fd", "needle"], cwd=tree).stdout == b"needle\n"


def test_the_users_variables_and_directory_change_no_import(launcher, tree):
    for name in ("dejafind", "subprocess", "mmap", "sitecustomize"):
        (tree / f"{name}.py").write_text("raise SystemExit(9)\n")
    names = "PATH HOME STARTUP USERBASE EXECUTABLE PLATLIBDIR INSPECT VERBOSE IOENCODING UTF8"
    variables = {f"PYTHON{name}": str(tree) for name in names.split()}
    result = run([launcher, "find", "needle", "-x", "echo"], cwd=tree, env=variables)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"./needle\n", b"")


@pytest.mark.parametrize(
    "variables",
    [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}, {"LC_ALL": ""}, {"LC_ALL": "xx"}, {"LANG": "POSIX"}],
    ids=str,
)
def test_commands_get_the_callers_environment(command, tree, variables):
    given = {**variables, "DEJA_CACHE_DIR": str(tree.parent / "pools"), "ODD": "\udcff"}
    given |= {name: os.environ.get(name, "") for name in ("PYTHONPATH", "XDG_RUNTIME_DIR", "DEJA_AUTO_INDEX")}
    show = [shutil.which("env"), "-u", "{/}"]
    result = subprocess.run([*command, "find", "needle", tree, "-x", *show], env=given, capture_output=True)
    assert dict(line.split("=", 1) for line in os.fsdecode(result.stdout).splitlines()) == given


def test_commands_ignore_no_signal_for_pythons_sake(launcher, tree):
    show = ["grep", "-h", "SigIgn", "/proc/self/status"]
    assert run([launcher, "find", "needle", tree, "-x", *show]).stdout == run(show).stdout


@pytest.mark.parametrize("variables", [{"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}], ids=str)
def test_names_are_utf8_in_every_locale(command, tree, variables):
    name = "É".encode() + b"\xff"
    (tree / os.fsdecode(name)).touch()
    assert run([*command, "find", "^é"], cwd=tree, env=variables).stdout == name + b"\n"


@pytest.mark.parametrize("redirection", ["<&-", "2>&-", "<&- >&- 2>&-", "</", "2</"])
def test_odd_standard_descriptors(launcher, tree, redirection):
    result = run(["sh", "-c", f'"$0" find needle {redirection}', launcher], cwd=tree)
    expected = b"" if " >&-" in redirection else b"needle\n"
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, b"")


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [("</", b"Is a directory"), ("<&-", b"Bad file descriptor"), ("needle >&-", b"Bad file descriptor")],
)
def test_wc_is_told_of_them(launcher, tree, redirection, cause):
    result = run(["sh", "-c", f'"$0" wc {redirection}', launcher], cwd=tree)
    assert result.returncode in (1, 2)
    assert result.stderr.endswith(cause + b"\n")


def test_a_broken_installation_is_named(tmp_path):
    launcher = install(tmp_path / "prefix", head="#!/removed/python3")
    result = run([launcher])
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert result.stderr.startswith(b"deja: cannot start /removed/python3: No such file")
    launcher.with_name("dejafind").unlink()
    assert run([launcher]).stderr.startswith(b"deja: cannot read " + bytes(tmp_path))


def test_bytecode_is_used_only_while_it_is_current(tmp_path):
    launcher = install(tmp_path / "prefix")
    package = tmp_path / "prefix" / SITE_PACKAGES / "dejafind"
    source = package.resolve()
    package.unlink()
    shutil.copytree(source, package)
    module = package / "dialects/wc.py"

    def status_after(text, seconds):
        parse = "def parse(*_): return type('Request', (), {'explain': False})"
        module.write_text(f"{parse}\ndef run(*_): return {text}")
        os.utime(module, (seconds, seconds))
        return run([launcher, "wc"]).returncode

    assert status_after("3", 1000) == 3
    assert status_after("4", 1000) == 3  # the same time and size, as for Python itself
    assert status_after("5", 1001) == 5
    assert status_after("66", 1001) == 66
    cached = package / f"dialects/__pycache__/wc.{sys.implementation.cache_tag}.pyc"
    cached.write_bytes(cached.read_bytes()[:10])
    assert run([launcher, "wc"]).returncode == 66
