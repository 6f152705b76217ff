"""A command line becomes a frozen request, which takes all that it needs from the caller's context."""

import pickle

import pytest
from commands import captured_context

from dejafind.dialects import rg
from dejafind.engine.resources import Resources
from dejafind.output.grep_links import Hyperlinks
from dejafind.output.grep_printing import GrepPrinter
from dejafind.scan.grep_plan import Plan


def test_only_running_starts_the_hostname_program_and_it_runs_as_the_caller(tree):
    root = tree({"f": "foo\n", "host": '#!/bin/sh\n: > started; echo "$HOST_NAME"\n'})
    (root / "host").chmod(0o755)
    ctx = captured_context(root).replace(env={b"HOST_NAME": b"far"})
    request = rg.parse(["-l", "-p", "--hyperlink-format=default", "--hostname-bin=./host", "foo", "f"], ctx)
    assert request.runs_programs and not (root / "started").exists()
    assert rg.run(request, ctx, Resources()) == 0
    assert (root / "started").exists()
    assert f"file://far{root}/f\x1b".encode() in ctx.out.written


def test_the_config_file_and_pattern_files_are_the_callers(tree):
    root = tree({"rc": "-i\n", "patterns": "a\r\n\nb\r"})
    ctx = captured_context(root).replace(env={b"RIPGREP_CONFIG_PATH": b"rc"})
    match = rg.parse(["-f", "patterns", "."], ctx).query.match
    assert (match.case, match.patterns) == ("insensitive", ("a", "", "b\r"))


def test_a_request_holds_nothing_mutable(tree):
    line = "-e a --and b --not c -g x --iglob y -tpy --ignore-file i --pre-glob p --colors line:none -p ."
    ctx = captured_context(tree({}))
    assert hash(rg.parse(line.split(), ctx)) == hash(rg.parse(line.split(), ctx))


def test_only_a_directory_needs_rules(tree):
    ctx = captured_context(tree({"d/f": ""}))
    assert rg.parse(["x", "d/f", "-"], ctx).query.rules is None
    assert rg.parse(["x", "d/f", "d"], ctx).query.rules is not None


@pytest.mark.parametrize("mode", ["-n", "--json", "-c"])
def test_a_format_survives_the_way_to_a_worker(tree, mode):
    root = tree({"f": ""})
    ctx = captured_context(root)
    request = rg.parse([mode, "-p", "foo", "f"], ctx)
    output = request.output.replace(links=Hyperlinks("file://{path}", "", ctx))
    format = GrepPrinter(output, request.query.match, ctx).format
    copy = pickle.loads(pickle.dumps(format))
    plan = Plan(request.query.match, format)
    assert copy.settings_for(plan) == format.settings_for(plan)
    assert copy._spec.links.directory == f"{root}/".encode()
