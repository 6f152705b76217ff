import re
import sys
import tarfile
from pathlib import Path

import pytest
from extras import need
from faulty_http import serve
from programs import run
from trees import make, settle

import dejafind

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", PROJECT / "ARCHITECTURE.md", *sorted(PROJECT.glob("docs/*.md"))]
EXAMPLES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.S) for page in PAGES}
# What each example prints, as a regex.
OUTPUTS = {
    "README.md": [r"src/test_it.py 1 # TODO\n"],
    "cluster.md": [r"src/test_it.py 1\n"],
    "pipeline.md": [r"a.log 1\nb.log 0\n", r"300000\n"],
    "pool.md": [r"1 flush many, fence once\n"],
    "python.md": [
        r"src/test_it.py 2\nsrc/test_it.py 2 it\n\{'a.log': 1\}\n",
        r"\['path', 'line_number', 'method', 'url', 'status'\] \(2, 5\) 503\n\[\('/b', 1\)\]\n2\n",
        r"2\n",
        "",
    ],
    "readahead.md": [r"\['a.log'\] [1-9]\n", r"\(3, 1\)\n"],
    "wc.md": [r"Counts\(lines=2, words=3, chars=16, bytes=16, max_line_length=None\)\n"],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"src/test_it.py": "# TODO\ndef it(): pass\n", "app.log": "started\nERROR 1\n"}
    files["access.log"] = "GET /a 200\nPOST /b 503\n"
    files["sales.csv"] = "item,price\n" + "a long name,1\n" * 300_000  # several blocks
    root = make(tmp_path_factory.mktemp("project"), files | {"a.log": "ERROR\n", "b.log": "fine\n"})
    settle()
    return root


@pytest.fixture
def addresses(page, tmp_path, project):
    """What stands in for each address that the page makes up."""
    if page == "readahead.md":
        import pandas

        pandas.DataFrame({"x": [1, 2, 3]}).to_parquet(tmp_path / "data.parquet")
        with tarfile.open(tmp_path / "data.tar", "w") as archive:
            archive.add(project / "a.log", "a.log")
        with serve(tmp_path) as server:
            yield {"https://example.org": server.url}
    elif page == "cluster.md":
        need("distributed", "cluster")
        from dejafind.bench.cluster import LoopbackCluster

        with LoopbackCluster(tmp_path) as cluster:
            cluster.add_workers(1)
            yield {"tcp://scheduler:8786": cluster.address}
    else:
        yield {}


@pytest.mark.parametrize(
    ("page", "number"), [(page, number) for page, found in EXAMPLES.items() for number in range(len(found))]
)
def test_the_examples_run(project, addresses, page, number):
    example = EXAMPLES[page][number]
    assert set(re.findall(r"\w+://[^/\"]+", example)) == set(addresses)
    for made_up, real in addresses.items():
        example = example.replace(made_up, real)
    result = run([sys.executable, "-c", example], cwd=project, env={"no_proxy": "127.0.0.1"})
    assert (result.returncode, result.stderr) == (0, b"")
    assert re.fullmatch(OUTPUTS[page][number], result.stdout.decode())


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
