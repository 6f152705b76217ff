"""Seeded trees, ignore files and command lines, for comparing the walk with fd and ripgrep.

`python tests/helpers/find_cases.py FIRST COUNT` tries 100 command lines on each of COUNT trees.
"""

import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from programs import peer, run
from trees import make, settle

_COLORS = "di=01;34:ln=36:or=41;1:ex=38;5;10:*.c=33:*.TXT=4;35:*.gz=31:*.tar.gz=91:*file=48;2;1;2;3:pi=0"

_DIRECTORIES = ["a", "b", "src", ".d", "Sub dir", "x.o", "é"]
_FILES = [
    *("a", "b.c", "B.C", "x.o", "y.tar.gz", ".hid", ".both.", "-dash", "new\nline", "caf\udcff", "Ünï.txt"),
    *("[x]", "a b", "#hash", "!bang", "k{1}", "Makefile", "\u212a.k", "end."),
]
_GLOBS = [
    *(
        "a",
        "b",
        "*.o",
        "*.c",
        "/a",
        "a/",
        "/src/",
        "a/b",
        "a/*",
        "a/**",
        "**/b",
        "**/a/b.c",
        "src/**/*.o",
        "*",
    ),
    *(
        ".*",
        ".hid",
        "?",
        "?.?",
        "[ab]",
        "[!a]",
        "[a-c].*",
        "*.{c,o}",
        "{a,src}/b*",
        "{a,{b,x}.?}",
        "\\[x]",
        "[x",
    ),
    *(
        "\\#hash",
        "\\!bang",
        "a\\ b",
        "a ",
        "**",
        "/**",
        "**/",
        "a**",
        "*/",
        "*/b.c",
        "/*.c",
        "é",
        "[é]*",
        "*.txt",
    ),
    *("a[!x]b", "**/**/a", "a/**/**", "*.t*.gz", "M*e", "/", "a/**/", "{,a}", "./a", "[]x]*", "[a-]", "*a*"),
]
_BAD_GLOBS = ["{a", "a}", "[z-a]", "a\\"]
_REGEXES = [
    *(
        "",
        ".",
        "a",
        "b",
        "B",
        "^a$",
        r"\.c$",
        "a|src",
        "[A-Z]",
        r"^\w+$",
        "ü",
        "Ü",
        "k",
        r"\bb\b",
        "w.l",
        "^.$",
    ),
    *(
        r"(?-u)\xff",
        "caf.",
        "x{2}",
        r"\.(c|o)$",
        "(?i)MAKE",
        "a/b",
        "src/.*c$",
        r"^\.",
        r"^\.h|a",
        "(",
        r"\W",
        "a/",
    ),
]
_IGNORE_FILES = [".gitignore", ".gitignore", ".ignore", ".fdignore", ".rgignore", ".git/info/exclude"]


def _ignore_text(chance):
    lines = [
        chance.choice(["", "", "", "!", "#"])
        + chance.choice(_GLOBS if chance.random() < 0.97 else _BAD_GLOBS)
        for _ in range(chance.randint(1, 3))
    ]
    return chance.choice(["", "", "\ufeff"]) + chance.choice(["\n", "\n", "\r\n"]).join([*lines, ""])


def make_world(root, seed):
    """A home, and a tree with a parent, each with ignore files. Returns the tree's directories."""
    chance = random.Random(seed)
    directories = ["top"]
    for _ in range(8):
        directories.append(f"{chance.choice(directories)}/{chance.choice(_DIRECTORIES)}")
    entries = {f"{directory}/": "" for directory in directories} | {
        "home/": "",
        "extra": _ignore_text(chance),
    }
    for _ in range(35):
        path = f"{chance.choice(directories)}/{chance.choice(_FILES)}"
        if path not in directories:
            links = ["->a", "->nowhere", "->../b", "->."]
            entries[path] = chance.choice(
                links if chance.random() < 0.15 else ["", "x", "x" * 1000, "x" * 1024]
            )
    for _ in range(chance.randint(0, 4)):
        place = chance.choice([".", "top", *directories])
        entries[f"{place}/{chance.choice(_IGNORE_FILES)}"] = _ignore_text(chance)
    for mark in (".git/", ".git/", ".jj/"):
        if chance.random() < 0.4:
            entries[f"{chance.choice(['.', 'top', *directories])}/{mark}"] = ""
    for name in ("home/.config/git/ignore", "home/.config/fd/ignore", "home/mine"):
        if chance.random() < 0.25:
            entries[name] = _ignore_text(chance)
    if chance.random() < 0.2:
        entries["home/.gitconfig"] = "[core]\n\texcludesFile = ~/mine\n"
    make(root, entries)
    os.mkfifo(root / "top/pipe")
    for path, content in entries.items():
        if content.startswith("x") and chance.random() < 0.4:
            os.chmod(root / path, chance.choice([0o644, 0o755, 0o4755]))
            os.utime(root / path, (0, chance.choice([1e9, 1.6e9])))
    return [os.path.relpath(directory, "top") for directory in directories]


def _spell(chance, root, directory):
    return chance.choice(["{}", "{}", "./{}", "{}/", "../top/{}", f"{root}/top/{{}}"]).format(directory)


def _some(chance, flags, most):
    return [word for flag in chance.sample(flags, chance.randint(0, most)) for word in flag.split("|")]


def fd_arguments(chance, root, directories):
    pick = chance.choice
    flags = [
        *("-H", "-H", "-I", "-u", "-L", "-L", "-s", "-i", "-p", "-0", "-a", "--prune", "--no-ignore-vcs"),
        *(
            "--no-require-git",
            "--no-require-git",
            "--no-ignore-parent",
            "--no-global-ignore-file",
            "--no-hidden",
        ),
        *(
            "--ignore",
            "--one-file-system",
            "--no-follow",
            "--relative-path",
            "--ignore-vcs",
            "--require-git",
            "-q",
        ),
        *(
            f"-t{pick('fdlxep')}",
            f"-t{pick('fdlxe')}",
            f"-e|{pick(['c', '.O', 'tar.gz', 'k'])}",
            "-e|txt",
            "-j1",
        ),
        *(
            f"-d{pick('0123')}",
            f"--min-depth={pick('0123')}",
            f"--exact-depth|{pick('12')}",
            "--ignore-contain|b.c",
        ),
        *(f"-E|{pick(_GLOBS)}", f"-E|{pick(_GLOBS + _BAD_GLOBS)}", f"--ignore-file|{root}/extra", "--and|b"),
        *(
            f"--size={pick(['+1k', '-1k', '1ki', '+1b', '0b', '-2KiB', '1'])}",
            f"--owner={pick(['0', '!0', ':0'])}",
        ),
        f"--changed-{pick(['within', 'before'])}={pick(['1h', '2010-01-01', '@1600000000', '20y', 'soon'])}",
        f"--format={pick(['{/}', '{//}', '{.}', '{/.}', '{{{}}}', 'x{}y'])}",
        *(f"--strip-cwd-prefix{pick(['', '=never', '=auto'])}", "--path-separator|::", "--color=always"),
        *("--hyperlink=always", "--hyperlink", "--and=A"),
    ]
    arguments = _some(chance, flags, 4)
    syntax = pick(["", "", "", "-g", "-F"])
    pattern = pick(
        {"": _REGEXES + [""] * 20, "-g": _GLOBS + _BAD_GLOBS, "-F": [".", "a b", "[x]", "B", "{"]}[syntax]
    )
    paths = [_spell(chance, root, pick([*directories, "missing"])) for _ in range(pick([0, 0, 1, 1, 2]))]
    return [*arguments, *filter(None, [syntax]), "--", pattern, *paths]


def rg_files_arguments(chance, root, directories):
    pick = chance.choice
    flags = [
        *(
            "--hidden",
            "--hidden",
            "--no-ignore",
            "-L",
            "--no-ignore-vcs",
            "--no-ignore-dot",
            "--no-ignore-exclude",
        ),
        *("--no-ignore-global", "--no-ignore-parent", "--no-require-git", "--no-require-git", "-u", "-uu"),
        *(
            f"-g{pick(['', '!'])}{pick(_GLOBS)}",
            f"-g{pick(['', '!'])}{pick(_GLOBS)}",
            f"--iglob|{pick(_GLOBS)}",
        ),
        *("-tc", "-Tc", "-tmake", f"-d{pick('0123')}", "--max-filesize|1000", f"--ignore-file|{root}/extra"),
        "--ignore-file-case-insensitive",
    ]
    paths = [_spell(chance, root, pick(directories)) for _ in range(pick([0, 1, 1, 2]))]
    return ["--files", "-0", *_some(chance, flags, 3), "--", *paths]


def surroundings(root, command):
    pools = root / f"pools-{command}"
    environment = {"HOME": str(root / "home"), "LS_COLORS": _COLORS, "DEJA_CACHE_DIR": str(pools)}
    return {"cwd": root / "top", "env": environment}


def outcome(arguments, result):
    """fd prints in no fixed order, and loses the bytes that are not UTF-8 from a path that it rewrites."""
    output = result.stdout
    if any(word.startswith(("--color", "--format", "--path-separator", "--hyperlink")) for word in arguments):
        output = output.decode(errors="replace").encode()
    return result.returncode, sorted(output.replace(b"\0", b"\0\n").split(b"\n"))


def _deja_in_process(arguments, cwd, env):
    """Run deja without starting Python, which would take most of a long run."""
    from commands import captured_context

    from dejafind.cli import main

    ctx = captured_context(cwd)
    theirs = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    status = main.run(arguments, ctx.replace(env={**ctx.env, **theirs}))
    return subprocess.CompletedProcess(arguments, status, bytes(ctx.out.written))


def _long_run(seeds, scratch):
    worlds = {seed: make_world(scratch / str(seed), seed) for seed in seeds}
    settle()
    for seed, directories in worlds.items():
        root, chance = scratch / str(seed), random.Random(seed)
        for ours, theirs, generate in [("find", "fd", fd_arguments)] * 80 + [
            ("grep", "rg", rg_files_arguments)
        ] * 20:
            arguments, setting = generate(chance, root, directories), surroundings(root, ours)
            status, lines = outcome(arguments, _deja_in_process([ours, *arguments], **setting))
            their_status, their_lines = outcome(arguments, run([peer(theirs), *arguments], **setting))
            if (status, lines) != (their_status, their_lines):
                extra, missing = {*lines} - {*their_lines}, {*their_lines} - {*lines}
                print(seed, theirs, shlex.join(arguments), status, their_status, [*extra][:2], [*missing][:2])
        print(seed, "done", file=sys.stderr)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    with tempfile.TemporaryDirectory() as directory:
        _long_run(range(first, first + count), Path(directory))
