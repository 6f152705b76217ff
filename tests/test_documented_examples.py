import re
import sys
from pathlib import Path

import pytest
from programs import run
from trees import make, settle

import dejafind

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", PROJECT / "ARCHITECTURE.md", *sorted(PROJECT.glob("docs/*.md"))]
EXAMPLES = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.S)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = make(tmp_path_factory.mktemp("project"), {"src/test_it.py": "# TODO\npass\n"})
    settle()
    return root


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_examples_run(project, number):
    result = run([sys.executable, "-c", EXAMPLES[number]], cwd=project)
    assert (result.returncode, result.stderr) == (0, b"")
    assert number or result.stdout == b"src/test_it.py 2\nsrc/test_it.py 1\n"


def test_every_public_name_is_documented():
    page = (PROJECT / "docs/python.md").read_text()
    assert [name for name in dejafind.__all__ if not re.search(rf"`(dejafind\.)?{name}`", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
