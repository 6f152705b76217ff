"""The launcher's quick way of importing gives what Python's own would."""

import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
from programs import run
from trees import make

from dejafind import _native
from dejafind.cli import imports

MODULES = {
    "dejafind/__init__.py": "",
    "dejafind/part/__init__.py": "from dejafind.part import inner",
    "dejafind/part/inner.py": "",
    "dejafind/part/slow.py": "import sys, time\nsys.begun.set()\ntime.sleep(0.2)\nVALUE = 1",
    "dejafind/part/broken.py": "raise KeyError",
}


@pytest.fixture
def both(tmp_path):
    """Runs a script in Python's way, which saves the bytecode, and then in ours. Returns what both print."""
    home = make(tmp_path / "home", MODULES)
    shutil.copy(imports.__file__, home / "quick.py")

    def output(script, *, is_quick=True):
        start = f"import sys; sys.path.insert(0, {str(home)!r})\n"
        unlisted = f"\nassert ({str(home / 'dejafind/part')!r} not in sys.path_importer_cache) == {is_quick}"
        ordinary = run([sys.executable, "-ISc", start + script], text=True)
        quick = f"{start}import quick; quick.install({str(home)!r})\n{script}{unlisted}"
        result = run([sys.executable, "-ISc", quick], text=True)
        assert (result.stdout, result.stderr) == (ordinary.stdout, "")
        return result.stdout

    return output


def test_modules_have_the_same_attributes(both):
    script = """
import dejafind.part.inner
for module in dejafind.part, dejafind.part.inner:
    spec = module.__spec__
    print(sorted(vars(module)), module.__file__, vars(module).get("__cached__"), module.__package__)
    print(vars(module).get("__path__"), spec.origin, spec.parent, spec.cached, spec.has_location)
    print(module.__loader__.path)
"""
    assert "inner.py" in both(script)


def test_a_second_thread_waits_for_a_module_that_is_running(both):
    script = """
import threading
sys.begun = threading.Event()
threading.Thread(target=__import__, args=["dejafind.part.slow"]).start()
sys.begun.wait()
from dejafind.part.slow import VALUE
print(VALUE)
"""
    assert both(script, is_quick=False) == "1\n"  # with two threads, Python's own locks are needed


@pytest.mark.parametrize("suffix", EXTENSION_SUFFIXES)
def test_the_extension_is_found_under_each_name_that_a_build_may_give_it(both, tmp_path, suffix):
    (tmp_path / f"home/dejafind/_native{suffix}").symlink_to(_native.__file__)
    script = "from dejafind import _native; print(_native.__file__)"
    assert both(script) == f"{tmp_path}/home/dejafind/_native{suffix}\n"


def test_a_lazy_import_of_a_submodule(both):
    """Python resolves it through a keyword that the function we stand in for has only from 3.15 on."""
    lazy = "lazy " * (sys.version_info >= (3, 15))
    script = f"""
import dejafind.part
{lazy}from xml import dom
import xml
print(xml.dom.__name__)
"""
    assert both(script) == "xml.dom\n"


def test_a_module_that_fails_is_forgotten(both):
    script = """
try:
    import dejafind.part.broken
except KeyError:
    print("dejafind.part.broken" in sys.modules)
"""
    assert both(script) == "False\n"
