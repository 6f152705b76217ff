"""A walk takes its directory and environment from its context, and its kernel checks the plan."""

import os

import pytest
from trees import make

from dejafind import _native
from dejafind.context import new_context
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.errors import Cancelled
from dejafind.query.specs import Selection, WalkRules
from dejafind.system.directory import Directory
from dejafind.tree import walk
from dejafind.tree.name_matchers import matchers_for
from dejafind.tree.sources import LiveWalk

pytestmark = pytest.mark.kernels


def context_in(directory, **variables):
    env = {name.encode(): os.fsencode(value) for name, value in variables.items()}
    return new_context(Directory().enter(bytes(directory)), env, -1, -1, -1)


def batches(ctx, rules=FD_RULES, root=b"", **where):
    where = Selection(types=("f",), **where)
    real = ctx.cwd.resolve(root)
    spec = walk.WalkSpec(root=root, real=real, rules=rules, where=where, matchers=matchers_for(where))
    return LiveWalk().files(spec, ctx)


def paths(*arguments, **where):
    return [path for batch in batches(*arguments, **where) for path in batch.split()]


def test_every_ignore_file_is_found_through_the_context(tmp_path):
    names = ["by_config", "by_git", "by_name", "kept"]
    make(tmp_path, {"tree/.git/": "", "named": "by_name", **{f"tree/{name}": "" for name in names}})
    make(tmp_path, {"home/.config/fd/ignore": "by_config", "home/.gitconfig": "excludesFile = relative"})
    make(tmp_path, {"relative": "by_git"})
    ctx = context_in(tmp_path, HOME=tmp_path / "home")
    assert paths(ctx, FD_RULES.replace(ignore_files=(b"named",)), b"tree") == [b"tree/kept"]


def test_a_full_path_starts_at_the_directory_of_the_context(tmp_path):
    make(tmp_path, {"here/file": ""})
    assert paths(context_in(tmp_path / "here"), patterns=("/here/file$",), full_path=True) == [b"file"]


def test_ignore_files_of_any_name_weigh_in_the_order_given(tmp_path):
    make(tmp_path, {".one": "!a", ".two": "a\n!b", ".three": "b\nc", "a": "", "b": "", "c": ""})
    names = (b".one", b".two", b".three")
    assert paths(context_in(tmp_path), WalkRules(ignore_names=names)) == [b"a", b"b"]
    assert paths(context_in(tmp_path), WalkRules(ignore_names=names[::-1])) == []


def test_a_cancelled_walk_raises_before_its_next_slice(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "_FIRST_SLICE", 0)
    ctx = context_in(make(tmp_path, {"a/file": "", "b/file": ""}))
    pending = batches(ctx)
    assert next(pending).split() == [b"a/file"]
    ctx.cancellation.set()
    with pytest.raises(Cancelled):
        next(pending)


def test_the_kernel_refuses_a_setting_that_it_does_not_know(tmp_path, monkeypatch):
    plan = walk._plan
    monkeypatch.setattr(walk, "_plan", lambda *arguments: plan(*arguments) | {"folow": True})
    with pytest.raises(TypeError, match=r"unknown setting.*folow"):
        paths(context_in(tmp_path))


def test_a_layer_refuses_a_setting_that_it_does_not_know():
    with pytest.raises(TypeError, match="prefx"):
        _native.Layer(_native.Rules(()), _native.WALK_HIDDEN, prefx=b"a/")
