"""deja watch."""

import os
import shlex
import subprocess
import time
from typing import Any

from dejafind.cli import console, index
from dejafind.cli.cache import CACHE_DIR_FLAG
from dejafind.contents.background import own_command
from dejafind.engine import watcher_link
from dejafind.errors import DejaError, UsageError, is_shortage
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import Command, Flag, sets
from dejafind.query import CacheOptions
from dejafind.server import commands
from dejafind.store.cache_directory import CacheDirectory, within

Status = dict[str, Any]

_PATIENCE_SECONDS = 10
_LONGEST_SETTLING_SECONDS = 60  # a tree that never stops changing is watched all the same
_POLL_SECONDS = 0.02

_UNIT = """\
[Unit]
Description=dejafind's watcher

[Service]
ExecStart={command}
Restart=on-failure

[Install]
WantedBy=default.target
"""


class WatchFlags(CacheOptions):
    is_detached = False


COMMAND = Command(
    "watch",
    "Keep a tree watched, so that searches take milliseconds.",
    ["[FLAG...] start|stop|run|unit [PATH...]", "status"],
    {"Flags": (CACHE_DIR_FLAG, Flag("--detached", "", sets(is_detached=True)))},
    description="One process follows every change in the watched trees, keeps their indexes current, and "
    "answers the searches made there, which then neither start Python nor stat every file. The answers stay "
    "the same. Nothing starts it but these commands. PATH is the current directory if left out.",
    examples=[
        ("start ~/src/linux", "Index a tree and watch it."),
        ("unit ~/src/linux > ~/.config/systemd/user/dejafind.service", "Let systemd run the watcher."),
    ],
    subcommands=[
        ("start", "Index and watch each PATH, and return when that is done."),
        ("stop", "Stop watching each PATH, or with none, every tree."),
        ("status", "Tell what is watched. The status is 1 if no watcher runs."),
        ("run", "Be the watcher, in the foreground, starting with each PATH given."),
        ("unit", "Print a systemd user unit that watches each PATH given."),
    ],
)


def run(arguments: list[str]) -> int:
    options = WatchFlags()
    action, *paths = parse(COMMAND, arguments, options) or ["status"]
    actions = {"start": _start, "stop": _stop, "status": _status, "run": _serve, "unit": _unit}
    if action not in actions:
        hint = suggestion(action, actions) or f"; use one of {', '.join(actions)}"
        raise UsageError(f"unknown action {action!r}{hint}")
    return actions[action](options, paths)


def _ask(question: str, *details: object) -> Status | None:
    """None if no watcher runs."""
    try:
        status: Status = watcher_link.ask(question, *details, patience=_PATIENCE_SECONDS)
    except TimeoutError:
        raise DejaError(f"the watcher did not answer within {_PATIENCE_SECONDS} seconds") from None
    except OSError as error:
        if isinstance(error, PermissionError) or is_shortage(error):
            raise
        return None
    return status


def _ask_status() -> Status | None:
    return _ask("status", commands.own_script())


def _obstacle(status: Status) -> str:
    if status["differs"]:
        return f"the watcher does not serve this shell, which has another {status['differs']}"
    return "" if status["is_own"] else "the watcher belongs to another installation or version of dejafind"


def _roots(home: CacheDirectory, paths: list[str]) -> list[bytes]:
    roots = []
    for path in paths:
        os.close(os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        roots.append(os.path.realpath(os.fsencode(path)))
        if home.forbids(roots[-1]):
            raise DejaError(f"{path}: the settings say never to remember this path")
    return roots


def _start(options: WatchFlags, paths: list[str]) -> int:
    from dejafind.server.daemon import raise_descriptor_limit

    raise_descriptor_limit()  # before indexing, which would be in vain
    home = CacheDirectory(options.cache_dir)
    roots = _roots(home, paths or ["."])
    if (status := _ask_status()) and (obstacle := _obstacle(status)):
        raise DejaError(f"{obstacle}; end it first, with deja watch stop")
    for root in roots:
        try:
            index.run([f"--cache-dir={os.fsdecode(home.directory)}", "--", os.fsdecode(root)])
        except DejaError as error:  # searches are still spared the start of Python
            console.warn(error)
    if not _ask_status():
        _spawn()
    for root in roots:
        _ask("start", root, home.directory)
    deadline = time.monotonic() + _LONGEST_SETTLING_SECONDS
    while (status := _ask_status()) and not _is_ready(status) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not status:
        raise DejaError("the watcher ended at once; deja watch run will show why")
    if obstacle := _obstacle(status):
        raise DejaError(obstacle)
    for tree in status["trees"]:
        if any(within(root, tree["root"]) for root in roots):
            console.say(_describe(tree))
    return 0


def _is_ready(status: Status) -> bool:
    return bool(status["ready"]) and all(tree["settled"] for tree in status["trees"])


def _spawn() -> None:
    """The watcher's standard error closes once it listens, or has said why it cannot."""
    watcher = subprocess.Popen(
        [*own_command(), "watch", "run", "--detached"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert watcher.stderr
    with watcher.stderr:
        complaint = os.fsdecode(watcher.stderr.read()).strip()
    watcher.returncode = 0  # it outlives us
    if complaint:
        time.sleep(10 * _POLL_SECONDS)  # another start may have won the race
        if not _ask_status():
            raise DejaError(complaint.removeprefix(console.prefix))


def _serve(options: WatchFlags, paths: list[str]) -> int:
    from dejafind.server.daemon import Server

    home = CacheDirectory(options.cache_dir)
    roots = _roots(home, paths)
    server = Server(commands.commands(), ends_with_last_tree=options.is_detached)
    for root in roots:
        server.add(root, home.directory, is_indexed=False)
    if options.is_detached:
        os.dup2(1, 2)
    server.serve()
    return 0


def _stop(options: WatchFlags, paths: list[str]) -> int:
    status = _ask_status()
    watched = [tree["root"] for tree in status["trees"]] if status else []
    roots = [os.path.realpath(os.fsencode(path)) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if root not in watched:
            around = [_name(tree) for tree in watched if within(root, tree)]
            raise DejaError(
                f"{path}: " + (f"watched only as part of {around[0]}" if around else "not watched")
            )
    if not status:
        console.say("no watcher is running")
    elif _ask("stop", *roots):
        for root in roots or watched:
            console.say(f"{_name(root)}: no longer watched")
        _ask_status()  # which a watcher that is ending does not answer, but hangs up on when it has
    return 0


def _status(options: WatchFlags, paths: list[str]) -> int:
    if paths:
        raise UsageError("status takes no path")
    status = _ask_status()
    if not status:
        console.say("no watcher is running")
        return 1
    taken, budget = status["watches"]
    console.say(
        f"process {status['process']}: {status['clients']:,} commands received, "
        f"{taken:,} of its {budget:,} watches taken"
    )
    for tree in status["trees"]:
        console.say(_describe(tree))
    if obstacle := _obstacle(status):
        console.say(obstacle)
    return 0


def _name(path: bytes) -> str:
    name = os.fsdecode(path)
    return name if name.isprintable() else repr(name)


def _describe(tree: Status) -> str:
    if tree["untracked"]:
        return f"{_name(tree['root'])}: served, but every file is checked by stamp: {tree['untracked']}"
    parts = [f"watching {tree['directories']:,} directories and {tree['files']:,} files"]
    if tree["unsure"]:
        parts.append(f"{tree['unsure']:,} files are checked by stamp")
    if not tree["settled"]:
        parts.append("catching up")
    elif tree["blind"]:
        parts.append(
            f"all is checked by stamp under {', '.join(_name(path or b'./') for path in tree['blind'][:3])}"
        )
    if tree["short_of_watches"]:
        parts.append("raise fs.inotify.max_user_watches to watch more")
    return f"{_name(tree['root'])}: {'; '.join(parts)}"


def _unit(options: WatchFlags, paths: list[str]) -> int:
    roots = _roots(CacheDirectory(options.cache_dir), paths)
    launcher = os.fsdecode(commands.own_script()).removesuffix("find")
    words = [*([launcher] if os.path.exists(launcher) else own_command()), "watch", "run"]
    if chosen := options.cache_dir or os.environb.get(b"DEJA_CACHE_DIR"):
        words.append(f"--cache-dir={os.fsdecode(os.path.abspath(chosen))}")
    command = " ".join(map(_quoted_for_systemd, [*words, *map(os.fsdecode, roots)]))
    console.write(os.fsencode(_UNIT.format(command=command)))
    return 0


def _quoted_for_systemd(word: str) -> str:
    if shlex.quote(word) != word:
        plain = (c if c.isprintable() and c not in '"\\' else _in_hex(c) for c in word)
        word = f'"{"".join(plain)}"'
    return word.replace("%", "%%").replace("$", "$$")


def _in_hex(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
