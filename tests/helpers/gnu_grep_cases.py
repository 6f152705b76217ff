"""Runs one command line through GNU grep and through `deja gnu-grep`, and compares all that they give.

It also has the makings of generated cases.
"""

import os
import random
import re
import subprocess
from typing import NamedTuple

from commands import CapturingWriter, captured_context
from programs import peer

from dejafind.cli import main

# By hand, a larger number widens every generated test, and a seed gives it other cases.
SCALE = int(os.environ.get("DEJA_TEST_SCALE", "1"))
SEED = os.environ.get("DEJA_TEST_SEED", "")
LOCALES = [{"LC_ALL": "C"}, {"LC_ALL": "C.UTF-8"}]
WORDS = [*"aabbAB_1  -.*+?{}()|^$\\\téÉßσΣςıi\u212a中", "ab", "abc", "aa"]


def chances(name, count):
    return (random.Random(f"{SEED}{name}{number}") for number in range(count * SCALE))


def text_of(chance, lines, extra=()):
    words = [*map(str.encode, WORDS), *extra]
    text = b"".join(b"".join(chance.choices(words, k=chance.randint(0, 7))) + b"\n" for _ in range(lines))
    return text[: -chance.randint(0, 1) or None]


def some(chance, flags, share=0.25):
    return [word for flag in flags if chance.random() < share for word in flag.split()]


class Outcome(NamedTuple):
    status: int
    output: bytes
    messages: bytes


def by_gnu(arguments, cwd, env, stdin):
    result = subprocess.run(
        ["grep", *arguments],
        executable=peer("grep"),
        cwd=cwd,
        env=os.environ | env,
        stdin=stdin,
        capture_output=True,
        timeout=20,
    )
    return Outcome(result.returncode, result.stdout, result.stderr)


def by_deja(arguments, cwd, env, stdin):
    """In this process. through_server.py replaces it."""
    variables = {**os.environb, **{os.fsencode(name): os.fsencode(value) for name, value in env.items()}}
    ctx = captured_context(cwd).replace(env=variables, stdin=stdin.fileno(), out=CapturingWriter(-1))
    status = main.run(["gnu-grep", *map(os.fsdecode, arguments)], ctx)
    return Outcome(status, bytes(ctx.out.written), bytes(ctx.err.written))


def outcome(program, arguments, cwd, env=None, stdin=os.devnull, *, in_any_order=False):
    """`stdin` is a path from `cwd`. Our messages are reworded as if we were called grep."""
    with open(os.path.join(cwd, stdin), "rb") as file:
        status, output, messages = program(arguments, cwd, env or {}, file)
    messages = re.sub(rb"(?m)^deja: ", b"grep: ", messages).replace(b"deja gnu-grep", b"grep")
    # With -m, GNU grep tells of binary files even where it would show no line.
    if any(word[:2] == "-m" for word in arguments) and {"-l", "-L"} & {*arguments}:
        messages = re.sub(rb".*: binary file matches\n", b"", messages)
    if in_any_order:
        output, messages = (b"\n".join(sorted(re.split(b"[\n\0]", text))) for text in (output, messages))
    return Outcome(status, output, messages)


def assert_same(arguments, cwd, env=None, stdin=os.devnull, *, own_flags=(), in_any_order=False):
    """Returns the outcome."""
    real = outcome(by_gnu, arguments, cwd, env, stdin, in_any_order=in_any_order)
    ours = outcome(by_deja, [*own_flags, *arguments], cwd, env, stdin, in_any_order=in_any_order)
    assert ours == real, (arguments, env)
    return ours
