"""Reads the ignore files that govern a walk from outside its tree, so that two machines can compare them."""

import os

from dejafind.context import Context
from dejafind.query.specs import WalkRules
from dejafind.tree import git, scopes
from dejafind.tree.walk import WalkSpec


def texts(spec: WalkSpec, ctx: Context) -> dict[bytes, bytes]:
    """By path, the global ignore files and those above the root. A missing one is empty."""
    found, directory = global_texts(spec.rules, ctx), spec.real
    while directory != b"/":
        directory = os.path.dirname(directory)
        for name in scopes.ignore_file_ranks(spec.rules):
            path = os.path.join(directory, name)
            found[path] = _read(path, ctx)
    return found


def global_texts(rules: WalkRules, ctx: Context) -> dict[bytes, bytes]:
    """By path, the ignore files that belong to no directory."""
    paths = list(rules.ignore_files)
    if rules.git_ignore and rules.git_global:
        paths.append(
            git.global_excludes(lambda path: _read(path, ctx), ctx, system_config=rules.git_system_config)
        )
    if rules.config_ignore_file:
        paths.append(git.config_home(ctx) + b"/" + rules.config_ignore_file)
    return {path: _read(path, ctx) for path in paths}


def _read(path: bytes, ctx: Context) -> bytes:
    """A regular file's bytes. A FIFO is not even opened, or its writer would be gone when a walk reads it."""
    return scopes.read_regular(ctx.cwd.descriptor, path) if ctx.cwd.is_file(path) else b""
