"""Trees and expressions for `deja gnu-find`, and the means to hold it to GNU find."""

import ctypes
import os
import shlex
import time
from collections import Counter

from programs import peer, run
from trees import drop_root_powers, make

from dejafind.context import new_context
from dejafind.dialects.dispatch import dialect_of, guarded
from dejafind.engine.resources import Resources
from dejafind.system.directory import Directory

WIDENING = int(os.environ.get("FIND_CASES", "1"))  # multiplies the generated cases


def words(arguments):
    return shlex.split(arguments) if isinstance(arguments, str) else list(map(os.fsdecode, arguments))


def by_deja(arguments, cwd, *, input=b"", env=None, models=None, stdout=None):
    """The status, the output and the messages, in this process and under the name find."""
    streams = [os.memfd_create(name) for name in ("in", "out", "err")]
    try:
        os.pwrite(streams[0], input, 0)
        variables = {**os.environb, **{os.fsencode(k): os.fsencode(v) for k, v in (env or {}).items()}}
        directory = Directory().enter(os.fsencode(cwd))
        ctx = new_context(directory, variables, streams[0], stdout or streams[1], streams[2])
        ctx, dialect = ctx.replace(shim="find", prefix="find: "), dialect_of("gnu-find")
        resources = Resources(models=models)
        status = guarded(
            lambda: dialect.run(dialect.parse(words(arguments), ctx), ctx, resources), "gnu-find", ctx
        )
        return status, *[os.pread(stream, 1 << 26, 0) for stream in streams[1:]]
    finally:
        for stream in streams:
            os.close(stream)


def by_gnu(arguments, cwd, *, input=b"", **options):
    result = run(["find", *words(arguments)], executable=peer("find"), cwd=cwd, input=input, **options)
    return result.returncode, result.stdout or b"", result.stderr


def assert_same(ours, theirs, arguments):
    """The lines may come in any order."""
    for number in (2, 1):
        mine, others = [Counter(one[number].replace(b"\0", b"\0\n").split(b"\n")) for one in (ours, theirs)]
        assert mine == others, (
            f"only ours {[*mine - others][:5]}, only GNU's {[*others - mine][:5]}: {arguments}"
        )
    assert ours[0] == theirs[0], arguments


def assert_like_gnu(arguments, cwd, **options):
    """Gives our result."""
    ours = by_deja(arguments, cwd, **options)
    assert_same(ours, by_gnu(arguments, cwd, **options), arguments)
    return ours


def lose_root_powers():
    """For this process and for the programs that it starts, which would otherwise regain them."""
    no_new_privileges = 38
    drop_root_powers()
    assert ctypes.CDLL(None).prctl(no_new_privileges, 1, 0, 0, 0) == 0


def fixed_tree(root):
    """Something of each kind. No time is near the present, or near a whole number of days ago."""
    make(
        root,
        {
            **dict.fromkeys(["a/b/c.txt", "a/b/D.TXT", "a/.hidden", ".git/HEAD", "a/é.py", "a/É"], "text\n"),
            **dict.fromkeys(["odd/-x", "odd/a b", "odd/[", "odd/*", "odd/\\", "odd/it's", "odd/\t\n"], ""),
            b"odd/\xff": "",
            "big": "x" * 5000,
            "empty/": "",
            "a/empty": "",
            ".gitignore": "a\n",
            "links/file": "->../big",
            "links/dir": "->../a",
            "links/dangling": "->nowhere",
            "bad/loop": "->loop",
            "bad/up": "->..",
            "bad/through": "->../big/x",
        },
    )
    os.link(root / "big", root / "a/hard")
    os.mkfifo(root / "pipe")
    os.mknod(root / "socket", 0o140644)
    for name, mode in {"big": 0o4755, "a/empty": 0o600, "a/b": 0o2775, "a/É": 0o444, "empty": 0o1777}.items():
        os.chmod(root / name, mode)
    for number, name in enumerate(["big", "a/empty", "a/b/c.txt", "pipe", "a/é.py"]):
        then = time.time_ns() - int((number**4 + 0.4) * 86400e9)
        os.utime(root / name, ns=(then + int(500.5 * 86400e9), then))
    return root


_STAMPS = r"%H %h %f %s %D %T@ %C@\n"
_NAMES = [
    "a",
    "b",
    "ab",
    "A",
    "a.c",
    "b.c",
    "x.C",
    "x.py",
    ".h",
    "é",
    "É.c",
    "a b",
    "[a]",
    "\udcff",
    "lib",
    "-",
]
_GLOBS = [
    *_NAMES,
    "*",
    "?",
    "??",
    "*.c",
    "*.[ch]",
    "a*",
    "*a*",
    "[!a]*",
    "[[:upper:]]*",
    "*?.?*",
    "\\[*",
    "*b*c",
    "*LI*",
    "*.py",
    "*B.c",
]


def random_tree(root, random, *, has_locked=False):
    directories, paths = [root], []
    root.mkdir()
    for _ in range(random.randrange(10, 70)):
        path = random.choice(directories) / random.choice(_NAMES)
        if os.path.lexists(path):
            continue
        paths.append(path)
        if (kind := random.random()) < 0.35:
            path.mkdir()
            directories.append(path)
        elif kind < 0.5:
            path.symlink_to(random.choice(["..", ".", "a", "b/a", "../a.c", "lib", "nowhere"]))
        else:
            path.write_bytes(b"x" * random.choice([0, 0, 1, 512, 513, 3000]))
            path.chmod(random.choice([0o644, 0o755, 0o600]))
    for path in paths:
        then = time.time_ns() - int((random.randrange(4) + 0.5) * 86400e9)
        os.utime(path, ns=(then, then), follow_symlinks=False)
    for directory in reversed(directories[1:]) if has_locked else ():
        directory.chmod(random.choice([0o755] * 5 + [0o000, 0o444, 0o111]))
    return root


def _random_test(random):
    def number(*values):
        return random.choice(["", "+", "-"]) + str(random.choice(values))

    choices = [
        *[[random.choice(["-name", "-iname"]), random.choice(_GLOBS)]] * 4,
        *[["-type", random.choice(["f", "d", "l", "f,l"])]] * 3,
        [random.choice(["-path", "-ipath"]), f"*/{random.choice(_GLOBS)}/{random.choice(_GLOBS)}"],
        [random.choice(["-regex", "-iregex"]), random.choice([".*/a", r".*\.c", r".*/\(.\)/\1", "[^b]*"])],
        ["-size", number(0, 1, 2, "512c", "1k")],
        ["-mtime", number(0, 1, 2)],
        ["-perm", random.choice(["644", "-u+x", "/go=r"])],
        ["-links", number(1, 2)],
        ["-xtype", random.choice("fdl")],
        ["-lname", random.choice(_GLOBS)],
        [random.choice(["-empty", "-true", "-false", "-readable", "-executable", "-nouser"])],
        *[["-prune"]] * 2,
        ["-printf", _STAMPS],
        random.choice([["-print"], ["-print0"], ["-printf", r"%P %d %y\n"], ["-printf", r"%f %s %Y\n"]]),
    ]
    return random.choice(choices)


def _random_expression(random, depth):
    if not depth or random.random() < 0.25:
        return ["!"] * (random.random() < 0.15) + _random_test(random)
    operator = random.choice([[], [], ["-a"], ["-o"], ["-o"], [","]])
    both = _random_expression(random, depth - 1) + operator + _random_expression(random, depth - 1)
    return random.choice([both, both, ["(", *both, ")"], ["-not", "(", *both, ")"]])


def random_tests(random):
    """Their results are the same in a copy of a tree, in whatever order its files are removed."""
    while {"-xtype", "-readable", "-executable", "-links", _STAMPS} & set(
        expression := _random_expression(random, 2)
    ):
        pass
    return expression


def random_command(random):
    """It changes nothing."""
    links = random.choice([[], [], [], ["-H"], ["-L"]])
    starts = random.choice([[], ["."], ["./"], [".", "a"], ["a/", "lib", "b"], ["../tree//"]])
    options = [["-depth"], ["-maxdepth", str(random.randrange(4))], ["-mindepth", "2"], ["-xdev"]]
    chosen = [word for option in options if random.random() < 0.15 for word in option]
    return [*links, *starts, *chosen, *_random_expression(random, 3)]
