"""Every block of code in the manual is run: here, or by the test that CLAIMS names for it.

A `console` or `pycon` block shows its own output, in which `...` stands for any text. The output of a
`python` or `sh` block is in OUTPUTS. A block of any other language must be claimed.
"""

import ast
import doctest
import re
import shlex
import sys
import tarfile
from contextlib import ExitStack, contextmanager

import pytest
from documents import CLAIMS, PAGES, bash, blocks, claimed_by, inline
from extras import need
from faulty_http import serve
from installed import CHECKOUT
from programs import run
from trees import make
from watching import needs_events

from dejafind.cli import bench
from dejafind.flags.parser import parse

# For each page, what its python and sh blocks print, as regexes.
OUTPUTS = {
    "docs/cluster.md": [r"/\S+/logs/app.log:2:12:05:01 ERROR no route\n"],
    "docs/python.md": [
        r"src/test_it.py 2\nsrc/test_it.py 2 it\n\{'a.log': 1\}\n",
        r"\['path', 'line_number', 'method', 'url', 'status'\] \(2, 5\) 503\n\[\('/b', 1\)\]\n2\n",
        r"300000\n",
        r"\['a.log'\] [1-9]\n\(3, 1\)\n",
        r"1 flush many, fence once\n",
    ],
}
_CHECKER = doctest.OutputChecker()


def unclaimed(page, *languages):
    starts = tuple(start for claims in CLAIMS.values() for claimed, start in claims if claimed == page)
    found = [block for block in blocks(page) if not block.text.startswith(starts)]
    return [block for block in found if not languages or block.language in languages]


def scripts(page):
    return unclaimed(page, "python", "sh")


@pytest.mark.parametrize("page", sorted({*PAGES, *OUTPUTS}))
def test_every_block_has_a_test(page):
    assert unclaimed(page) == unclaimed(page, "console", "pycon", "python", "sh")
    assert len(scripts(page)) == len(OUTPUTS.get(page, []))


@pytest.mark.parametrize("test", CLAIMS)
def test_each_claim_names_a_test_that_reads_its_blocks(test):
    file, name = test.split("::")
    module = ast.parse((CHECKOUT / "tests" / file).read_text())
    [function] = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == name]
    assert "claimed_by(request)" in ast.unparse(function)


@pytest.fixture
def runnable(example_files, deja_on_path, tmp_path, monkeypatch):
    """A function that puts real things in the place of the addresses that an example makes up."""
    monkeypatch.chdir(example_files)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as cleanup:

        def with_stand_ins(example):
            addresses = {
                address: cleanup.enter_context(STAND_INS[address](tmp_path, example_files))
                for address in set(re.findall(r"\w+://[^/\"\s]+", example))
            }
            for made_up, real in {**addresses, "/shared": str(example_files)}.items():
                example = example.replace(made_up, real)
            return example

        yield with_stand_ins


@contextmanager
def web_server(scratch, example_files):
    import pandas

    pandas.DataFrame({"x": [1, 2, 3]}).to_parquet(scratch / "data.parquet")
    with tarfile.open(scratch / "data.tar", "w") as archive:
        archive.add(example_files / "a.log", "a.log")
    with serve(scratch) as server:
        yield server.url


@contextmanager
def dask_scheduler(scratch, example_files):
    need("distributed", "cluster")
    from dejafind.bench.cluster import LoopbackCluster

    with LoopbackCluster(scratch) as cluster:
        cluster.add_workers(1)
        yield cluster.address


STAND_INS = {"https://example.org": web_server, "tcp://scheduler:8786": dask_scheduler}


@pytest.mark.parametrize("page", [page for page in PAGES if unclaimed(page, "console")])
def test_the_commands_print_what_the_page_shows(page, runnable, example_files, private_home):
    """A page's blocks run in order, since one may rely on the server that another started."""
    for block in unclaimed(page, "console"):
        before, *steps = re.split(r"^\$ ", block.text, flags=re.M)
        assert not before, block
        for step in steps:
            command, _, shown = step.partition("\n")
            if command.startswith(("deja index", "deja watch")):
                needs_events(example_files)
            output = bash(runnable(command))
            output = output.replace(str(example_files), "/home/me/project")
            output = output.replace(str(private_home), "/home/me")
            assert _CHECKER.check_output(shown, output, doctest.ELLIPSIS), f"{block}\n{output}"


@pytest.mark.parametrize("block", [block for page in PAGES for block in unclaimed(page, "pycon")], ids=str)
def test_python_prints_what_the_page_shows(block, runnable, tmp_path):
    assert block.text.startswith(">>> ")
    (tmp_path / "example.txt").write_text(runnable(block.text))
    result = run([sys.executable, "-m", "doctest", "-o", "ELLIPSIS", tmp_path / "example.txt"], text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("block", [block for page in PAGES for block in scripts(page)], ids=str)
def test_the_scripts_print_what_is_expected(block, runnable):
    interpreter = [sys.executable] if block.language == "python" else ["bash", "-e"]
    result = run([*interpreter, "-c", runnable(block.text)], text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(OUTPUTS[block.page][scripts(block.page).index(block)], result.stdout)


def test_the_settings_take_effect(request, deja_on_path, private_home):
    make(private_home, {".config/dejafind/config.toml": claimed_by(request)[0], "vault/key": ""})
    assert " of 500 MB used" in bash("deja doctor || true")
    assert "the settings say never to remember" in bash("! deja index ~/vault")


def test_the_commands_of_the_figures_parse():
    """They take minutes each, so they are not run."""
    spans = [
        shlex.split(span.content)
        for span in inline("docs/performance.md", "code_inline")
        if span.content.startswith("deja bench ")
    ]
    assert spans
    for _, _, *arguments in spans:
        flags = bench.BenchFlags()
        name, *operands = parse(bench.COMMAND, arguments, flags)
        assert name in dict(bench.COMMAND.subcommands), arguments
        assert len(operands) == 3 if name == "tree" else len(operands) <= 1, arguments
        assert all(name in bench._BENCHMARKS_OF_FLAG.get(flag, [name]) for flag in vars(flags)), arguments
