"""Starts the server once recent_searches.py has counted enough searches, unless it would be of no use.

A lock on a small file in the runtime directory admits one starter at a time. The file says how many servers
in a row have not ended well, and how long after its last change no other is to start.
"""

import os
import time

from dejafind.cli import recent_searches
from dejafind.engine.server_link import is_running, runtime_directory
from dejafind.errors import DejaError
from dejafind.query.specs import CacheSettings, CacheSpec, may_start_processes
from dejafind.system import processes
from dejafind.system.locks import try_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context

_FILE = b"/starts"
_FIRST_REST_SECONDS = 30  # doubled by each further failure
_LONGEST_REST_SECONDS = 3600
_FORGIVEN_DEATHS = 2  # a server that was killed this often is replaced at once
_STATUS_TIMEOUT_SECONDS = 0.05

# All that the server and its indexers need. Each client brings its own environment.
_VARIABLES = (
    *(b"HOME", b"XDG_RUNTIME_DIR", b"XDG_CACHE_HOME", b"XDG_CONFIG_HOME", b"LD_LIBRARY_PATH"),
    *(b"GIT_CONFIG_GLOBAL", b"GIT_CONFIG_SYSTEM", b"LANG", b"LC_ALL", b"LC_CTYPE", b"TZ"),
)
_PATH_VARIABLES = (b"DEJA_CONFIG", b"DEJA_CACHE_DIR")  # these may be relative


def consider(first_search: float, ctx: "Context") -> None:
    """Start a server if one is missing and could serve the next command. Raises OSError."""
    with _Starts(ctx) as starts:
        if not try_lock(starts.descriptor) or starts.is_resting:
            return
        try:
            is_wanted = _is_wanted(first_search, starts, ctx)
        except (OSError, DejaError):
            is_wanted = False
        if not is_wanted:
            recent_searches.take(ctx)  # so that the next searches are spared these checks
            return
        rest = _FIRST_REST_SECONDS << min(starts.failures, 10)
        starts.write(starts.failures + 1, min(rest, _LONGEST_REST_SECONDS))
        _spawn(ctx)


def outlook(settings: CacheSettings, ctx: "Context") -> str:
    """Whether searches like this process would start a server, and if not, why."""
    from dejafind.system import surroundings

    if not may_start_processes(ctx.env, settings):
        return "none starts by itself, because of DEJA_AUTO_INDEX, CI or auto_start in the settings"
    if surroundings.is_held_back():
        return "none starts by itself from here, because of a low priority or a limit on resources"
    if os.path.exists(runtime_directory(ctx.env) + _FILE):
        with _Starts(ctx) as starts:
            if starts.is_resting:
                return "the last did not start or last, so the next must wait; deja watch run may show why"
    return f"{recent_searches.ENOUGH} searches within {recent_searches.WITHIN_SECONDS} seconds start one"


def note_listening(ctx: "Context") -> None:
    """For the new server to call once its sockets are in place."""
    with _Starts(ctx) as starts:
        if starts.failures <= _FORGIVEN_DEATHS:
            starts.write(starts.failures, 0)


def note_good_end(ctx: "Context") -> None:
    """Forget the failures, since a server has ended because it was idle or was asked to."""
    try:
        os.unlink(runtime_directory(ctx.env) + _FILE)
    except FileNotFoundError:
        pass


def _is_wanted(first_search: float, starts: "_Starts", ctx: "Context") -> bool:
    from dejafind.store.cache_directory import CacheDirectory
    from dejafind.system import surroundings

    if not may_start_processes(ctx.env, CacheDirectory(CacheSpec(), ctx).settings):
        return False
    if surroundings.is_held_back() or not surroundings.have_lasted_since(first_search):
        return False
    if is_running(ctx):
        from dejafind.cli import server_control

        try:
            if status := server_control.status(ctx, _STATUS_TIMEOUT_SECONDS):
                return server_control.is_of_first_release(status)
        except server_control.NotAnswering:
            starts.write(starts.failures, _FIRST_REST_SECONDS)
            return False
    surroundings.try_listening(runtime_directory(ctx.env) + b"/attempt")
    return True


def _spawn(ctx: "Context") -> None:
    env = {name: ctx.env[name] for name in _VARIABLES if name in ctx.env}
    env |= {name: ctx.cwd.absolute(ctx.env[name]) for name in _PATH_VARIABLES if ctx.env.get(name)}
    command = [*processes.own_command(), "watch", "run", "--by-itself"]
    processes.spawn_detached([os.fsencode(word) for word in command], env)


class _Starts:
    """The open file."""

    def __init__(self, ctx: "Context") -> None:
        path = runtime_directory(ctx.env) + _FILE
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)

    def __enter__(self) -> "_Starts":
        return self

    def __exit__(self, *details: object) -> None:
        os.close(self.descriptor)

    @property
    def failures(self) -> int:
        return self._read()[0] if self._age() < 2 * _LONGEST_REST_SECONDS else 0

    @property
    def is_resting(self) -> bool:
        return self._age() < self._read()[1]

    def write(self, failures: int, rest_seconds: int) -> None:
        os.pwrite(self.descriptor, b"%8d %8d" % (failures, rest_seconds), 0)

    def _read(self) -> tuple[int, int]:
        match os.pread(self.descriptor, 17, 0).split():
            case [failures, rest] if failures.isdigit() and rest.isdigit():
                return int(failures), int(rest)
        return 0, 0

    def _age(self) -> float:
        return abs(time.time() - os.fstat(self.descriptor).st_mtime)  # the clock may have been set back
