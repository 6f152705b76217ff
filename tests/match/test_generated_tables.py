"""The scripts give the tables that are committed."""

import os
import sys
import tomllib
from pathlib import Path

from extras import IN_CI, lacking
from programs import peer, run

CHECKOUT = Path(__file__).parents[2]
# The tests move HOME, which may hold the settings that tell pip where its packages are.
OUTER_HOME = os.path.expanduser("~")


def check_script(script, directory, names, **variables):
    directory.mkdir()
    result = run([sys.executable, script, directory], env=variables, text=True)
    assert result.returncode == 0, result.stderr
    committed = {name: (CHECKOUT / "src/dejafind/match" / name).read_text() for name in names}
    assert {path.name: path.read_text() for path in directory.iterdir()} == committed


def test_the_file_types(tmp_path):
    script = CHECKOUT / "scripts/make_file_types.py"
    check_script(script, tmp_path / "made", ["built_in_types.py"], PATH=os.path.dirname(peer("rg")))


def test_the_unicode_tables(tmp_path):
    if not IN_CI:
        lacking("CI=1, since it downloads a package")
    script, packages = CHECKOUT / "scripts/make_unicode_tables.py", str(tmp_path / "packages")
    metadata = tomllib.loads(script.read_text().split("# ///")[1].removeprefix(" script").replace("# ", ""))
    install = [sys.executable, "-m", "pip", "install", "--target", packages, *metadata["dependencies"]]
    result = run(install, env={"HOME": OUTER_HOME}, text=True)
    assert result.returncode == 0, result.stderr
    check_script(
        script,
        tmp_path / "made",
        ["unicode_cases.py", "unicode_graphemes.py", "unicode_sets.py"],
        PYTHONPATH=packages,
    )
