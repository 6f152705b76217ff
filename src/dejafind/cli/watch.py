"""`deja watch`: starts, stops and asks the server, or becomes it."""

import os
import shlex
import subprocess
import time
from contextlib import suppress

from dejafind.cli import auto_start, index, recent_searches, server_control
from dejafind.cli.commands import CacheFlags
from dejafind.context import Context
from dejafind.errors import DejaError, UsageError
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import CACHE_DIR_FLAG, Command, Flag
from dejafind.server import report
from dejafind.server.installation import own_script
from dejafind.store.cache_directory import CacheDirectory
from dejafind.system.directory import within
from dejafind.system.processes import become_expendable, own_command
from dejafind.watch.status import ServerStatus

_TIMEOUT_SECONDS = 10
_LONGEST_SETTLING_SECONDS = 60  # a tree that never stops changing is watched all the same
_POLL_SECONDS = 0.02

_UNIT = """\
[Unit]
Description=dejafind's server

[Service]
ExecStart={command}
Restart=on-failure

[Install]
WantedBy=default.target
"""


class WatchFlags(CacheFlags):
    """What the flags of `deja watch` set."""

    is_detached = False  # this process was spawned by `deja watch start`
    by_itself = False  # or by a search


COMMAND = Command(
    "watch",
    "Keep a tree watched, so that searches take milliseconds.",
    ["[FLAG...] start|stop|run|unit [PATH...]", "status"],
    {
        "Flags": (
            CACHE_DIR_FLAG,
            Flag("--detached", "", {"is_detached": True}),
            Flag("--by-itself", "", {"by_itself": True}),
        )
    },
    description="One process follows every change in the watched trees, keeps their indexes current, and "
    "answers the searches made there, which then neither start Python nor stat every file. The answers stay "
    "the same. A few searches start it by themselves, unless DEJA_AUTO_INDEX is 0, CI is set, or the "
    "settings say auto_start = false. It then takes on the trees that are searched, and ends after 15 idle "
    "minutes. A tree given to start or run stays until it is stopped. "
    "PATH is the current directory if left out.",
    examples=[
        ("start ~/src/linux", "Index a tree and watch it."),
        ("unit ~/src/linux > ~/.config/systemd/user/dejafind.service", "Let systemd run the server."),
    ],
    subcommands=[
        ("start", "Index and watch each PATH, and return when that is done."),
        ("stop", "Stop watching each PATH, or with none, end the server."),
        ("status", "Tell what is watched and held. The status is 1 if no server runs."),
        ("run", "Be the server, in the foreground, starting with each PATH given."),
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


def _ask(ctx: Context, question: str, *details: object) -> ServerStatus | None:
    return server_control.ask(ctx, question, *details, timeout=_TIMEOUT_SECONDS)


def _ask_status(ctx: Context) -> ServerStatus | None:
    return server_control.status(ctx, _TIMEOUT_SECONDS)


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
    if (status := _ask_status(ctx)) and (obstacle := report.obstacle(status)):
        if not server_control.is_dispensable(status):
            raise DejaError(f"{obstacle}; end it first, with deja watch stop")
        server_control.end(ctx)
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
        raise DejaError("the server ended at once; deja watch run will show why")
    if obstacle := report.obstacle(status):
        raise DejaError(obstacle)
    for tree in status["trees"]:
        if any(within(root, tree["root"]) for root in roots):
            ctx.say(report.about_tree(tree))
    return 0


def _is_ready(status: ServerStatus) -> bool:
    return bool(status["ready"]) and all(tree["settled"] for tree in status["trees"])


def _spawn(ctx: Context) -> None:
    """Start a server, and wait until it closes its standard error: it then listens, or has said why not."""
    try:
        server = subprocess.Popen(
            [*own_command(), "watch", "run", "--detached"],
            cwd=ctx.cwd.for_child(),
            env=ctx.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except BlockingIOError:
        raise DejaError("cannot start the server: over the limit on processes") from None
    assert server.stderr
    with server.stderr:
        message = os.fsdecode(server.stderr.read()).strip()
    server.returncode = 0  # it outlives us, and Popen must not warn of that
    if message:
        time.sleep(10 * _POLL_SECONDS)  # another start may have won the race
        if not _ask_status(ctx):
            raise DejaError(message.removeprefix(ctx.prefix))


def _serve(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    from dejafind.server.daemon import Server

    cache = CacheDirectory(flags.cache_spec(), ctx)
    roots = _roots(cache, paths, ctx)
    become_expendable()
    roots += [root for root in _take_over(flags, ctx) if os.path.isdir(root) and not cache.forbids(root)]
    server = Server(
        ctx,
        ends_with_last_tree=flags.is_detached,
        by_itself=flags.by_itself,
        memory=cache.settings.server_memory,
    )
    for root in roots:
        server.add(root, cache.directory, is_indexed=False)
    if flags.is_detached:
        os.dup2(ctx.out.descriptor, ctx.err.descriptor)  # the null device, so that `_spawn` sees the end
    if flags.by_itself:
        auto_start.note_listening(ctx)
        for search in recent_searches.take(ctx):
            as_searched = ctx.replace(env={**ctx.env, b"DEJA_CACHE_DIR": search.pools})
            for root in search.roots:
                with suppress(OSError):  # it may be gone already
                    server.trees.adopt(root, as_searched, reads_text=search.reads_text)
    server.serve()
    auto_start.note_good_end(ctx)
    return 0


def _take_over(flags: WatchFlags, ctx: Context) -> list[bytes]:
    """End a server that should make way for this one, and give the trees that it watched by hand."""
    try:
        status = server_control.status(ctx)
    except (server_control.NotAnswering, PermissionError):  # claiming the sockets will say what is wrong
        return []
    if status and server_control.is_of_first_release(status):
        server_control.end(ctx)
        return [tree["root"] for tree in status["trees"]]
    # `start` spawns one only if it has found none, so this one has just won a race, and will do.
    if status and server_control.is_dispensable(status) and not (flags.by_itself or flags.is_detached):
        server_control.end(ctx)
    return []


def _stop(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    try:
        status = server_control.status(ctx)
    except server_control.NotAnswering:
        if paths:
            raise
        server_control.end(ctx, is_answering=False)
        ctx.say("the server did not answer, and has been ended")
        return 0
    watched = [tree["root"] for tree in status["trees"]] if status else []
    roots = [ctx.cwd.resolve(os.fsencode(path)) for path in paths]
    for path, root in zip(paths, roots, strict=True):
        if root not in watched:
            around = [report.name(tree) for tree in watched if within(root, tree)]
            raise DejaError(
                f"{path}: " + (f"watched only as part of {around[0]}" if around else "not watched")
            )
    if not status:
        ctx.say("no server is running")
        return 0
    if roots:
        _ask(ctx, "stop", *roots)
        _ask_status(ctx)  # this waits for a server that is ending, which closes without an answer
    else:
        server_control.end(ctx)
    for root in roots or watched:
        ctx.say(f"{report.name(root)}: no longer watched")
    return 0


def _status(flags: WatchFlags, paths: list[str], ctx: Context) -> int:
    if paths:
        raise UsageError("status takes no path")
    status = server_control.status(ctx)
    if not status:
        ctx.say("no server is running")
        return 1
    ctx.say(report.summary(status))
    for tree in status["trees"]:
        ctx.say(report.about_tree(tree))
    if obstacle := report.obstacle(status):
        ctx.say(obstacle)
    return 0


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
