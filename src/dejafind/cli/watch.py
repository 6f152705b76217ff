"""`deja watch`: starts, stops and asks the watcher, or becomes it."""

import os
import shlex
import subprocess
import time

from dejafind.cli import index
from dejafind.cli.commands import CacheFlags
from dejafind.context import Context
from dejafind.engine import watcher_link
from dejafind.errors import DejaError, UsageError, is_shortage
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import CACHE_DIR_FLAG, Command, Flag
from dejafind.server.installation import own_script
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system.directory import within
from dejafind.system.processes import own_command
from dejafind.watch.status import TreeStatus, WatcherStatus

_TIMEOUT_SECONDS = 10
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


class WatchFlags(CacheFlags):
    """What the flags of `deja watch` set."""

    is_detached = False  # this process was spawned by `deja watch start`


COMMAND = Command(
    "watch",
    "Keep a tree watched, so that searches take milliseconds.",
    ["[FLAG...] start|stop|run|unit [PATH...]", "status"],
    {"Flags": (CACHE_DIR_FLAG, Flag("--detached", "", {"is_detached": True}))},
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


def run(arguments: list[str], ctx: Context) -> int:
    """Carry out the action that the arguments name, and give the exit status."""
    flags = WatchFlags()
    action, *paths = parse(COMMAND, arguments, flags) or ["status"]
    actions = {"start": _start, "stop": _stop, "status": _status, "run": _serve, "unit": _unit}
    if action not in actions:
        hint = suggestion(action, actions) or f"; use one of {', '.join(actions)}"
        raise UsageError(f"unknown action {action!r}{hint}")
    return actions[action](flags, paths, ctx)


def _ask(ctx: Context, question: str, *details: object) -> WatcherStatus | None:
    """The watcher's status once it has acted on the question; None if no watcher runs."""
    try:
        status: WatcherStatus = watcher_link.ask(ctx.env, question, *details, timeout=_TIMEOUT_SECONDS)
    except TimeoutError:
        raise DejaError(f"the watcher did not answer within {_TIMEOUT_SECONDS} seconds") from None
    except OSError as error:
        if isinstance(error, PermissionError) or is_shortage(error):
            raise
        return None
    return status


def _ask_status(ctx: Context) -> WatcherStatus | None:
    return _ask(ctx, "status", own_script())


def _obstacle(status: WatcherStatus) -> str:
    """Why the watcher would decline our searches; empty if it would not."""
    if status["differs"]:
        return f"the watcher does not serve this shell, which has another {status['differs']}"
    return "" if status["is_own"] else "the watcher belongs to another installation or version of dejafind"


def _roots(cache: CacheDirectory, paths: list[str], ctx: Context) -> list[bytes]:
    roots = []
    for path in paths:
        os.close(ctx.cwd.open(path, os.O_RDONLY | os.O_DIRECTORY))
        roots.append(ctx.cwd.resolve(os.fsencode(path)))
        if cache.forbids(roots[-1]):
            raise DejaError(f"{path}: the settings say never to remember this path")
    return roots


def _start(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    from dejafind.server.daemon import raise_descriptor_limit

    raise_descriptor_limit()  # first, since indexing would be in vain if it fails
    cache = CacheDirectory(flags.cache_spec(), ctx)
    roots = _roots(cache, paths or ["."], ctx)
    if (status := _ask_status(ctx)) and (obstacle := _obstacle(status)):
        raise DejaError(f"{obstacle}; end it first, with deja watch stop")
    for root in roots:
        try:
            index.run([f"--cache-dir={os.fsdecode(cache.directory)}", "--", os.fsdecode(root)], ctx)
        except DejaError as error:  # watch it anyway: even unindexed searches then need not start Python
            ctx.warn(error)
    if not _ask_status(ctx):
        _spawn(ctx)
    for root in roots:
        _ask(ctx, "start", root, cache.directory)
    deadline = time.monotonic() + _LONGEST_SETTLING_SECONDS
    while (status := _ask_status(ctx)) and not _is_ready(status) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not status:
        raise DejaError("the watcher ended at once; deja watch run will show why")
    if obstacle := _obstacle(status):
        raise DejaError(obstacle)
    for tree in status["trees"]:
        if any(within(root, tree["root"]) for root in roots):
            ctx.say(_describe(tree))
    return 0


def _is_ready(status: WatcherStatus) -> bool:
    return bool(status["ready"]) and all(tree["settled"] for tree in status["trees"])


def _spawn(ctx: Context) -> None:
    """Start a watcher, and wait until it closes its standard error: it then listens, or has said why not."""
    try:
        watcher = subprocess.Popen(
            [*own_command(), "watch", "run", "--detached"],
            cwd=ctx.cwd.for_child(),
            env=ctx.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except BlockingIOError:
        raise DejaError("cannot start the watcher: over the limit on processes") from None
    assert watcher.stderr
    with watcher.stderr:
        message = os.fsdecode(watcher.stderr.read()).strip()
    watcher.returncode = 0  # it outlives us, and Popen must not warn of that
    if message:
        time.sleep(10 * _POLL_SECONDS)  # another start may have won the race
        if not _ask_status(ctx):
            raise DejaError(message.removeprefix(ctx.prefix))


def _serve(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    from dejafind.server.daemon import Server

    cache = CacheDirectory(flags.cache_spec(), ctx)
    roots = _roots(cache, paths, ctx)
    server = Server(ctx, ends_with_last_tree=flags.is_detached, memory=cache.settings.server_memory)
    for root in roots:
        server.add(root, cache.directory, is_indexed=False)
    if flags.is_detached:
        os.dup2(ctx.out.descriptor, ctx.err.descriptor)  # the null device, so that `_spawn` sees the end
    server.serve()
    return 0


def _stop(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    status = _ask_status(ctx)
    watched = [tree["root"] for tree in status["trees"]] if status else []
    roots = [ctx.cwd.resolve(os.fsencode(path)) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if root not in watched:
            around = [_name(tree) for tree in watched if within(root, tree)]
            raise DejaError(
                f"{path}: " + (f"watched only as part of {around[0]}" if around else "not watched")
            )
    if not status:
        ctx.say("no watcher is running")
    elif _ask(ctx, "stop", *roots):
        for root in roots or watched:
            ctx.say(f"{_name(root)}: no longer watched")
        _ask_status(ctx)  # this waits for a watcher that is ending, which closes without an answer
    return 0


def _status(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    if paths:
        raise UsageError("status takes no path")
    status = _ask_status(ctx)
    if not status:
        ctx.say("no watcher is running")
        return 1
    taken, budget = status["watches"]
    ctx.say(
        f"process {status['process']}: {status['clients']:,} commands received, "
        f"{taken:,} of its {budget:,} watches taken"
    )
    for tree in status["trees"]:
        ctx.say(_describe(tree))
    if obstacle := _obstacle(status):
        ctx.say(obstacle)
    return 0


def _name(path: bytes) -> str:
    name = os.fsdecode(path)
    return name if name.isprintable() else repr(name)


def _describe(tree: TreeStatus) -> str:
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


def _unit(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    roots = _roots(CacheDirectory(flags.cache_spec(), ctx), paths, ctx)
    launcher = os.fsdecode(own_script()).removesuffix("find")
    words = [*([launcher] if os.path.exists(launcher) else own_command()), "watch", "run"]
    if chosen := flags.directory or ctx.env.get(b"DEJA_CACHE_DIR"):
        words.append(f"--cache-dir={os.fsdecode(ctx.cwd.absolute(chosen))}")
    command = " ".join(map(_quoted_for_systemd, [*words, *map(os.fsdecode, roots)]))
    ctx.out.write(os.fsencode(_UNIT.format(command=command)))
    return 0


def _quoted_for_systemd(word: str) -> str:
    if shlex.quote(word) != word:
        plain = (c if c.isprintable() and c not in '"\\' else _in_hex(c) for c in word)
        word = f'"{"".join(plain)}"'
    return word.replace("%", "%%").replace("$", "$$")


def _in_hex(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
