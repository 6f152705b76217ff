"""Counts the searches that no server answered, to tell when one is worth starting.

Each appends a line to a file in the private runtime directory, which takes no lock. This runs at the end of
every such search, so all that is needed only now and then is in auto_start.py.
"""

import os
import time

from dejafind.engine.server_link import runtime_directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.dialects.request import Request

ENOUGH = 3
WITHIN_SECONDS = 120

_FILE = b"/searches"
_MOST_BYTES = 1 << 14
_MOST_ROOTS = 8
_DECLINED_VARIABLES = (b"DEJA_SIMD", b"LD_PRELOAD")  # the server is started without them


class RecentSearch:
    """One line of the file."""

    def __init__(self, line: bytes) -> None:
        """Raises ValueError if it is damaged."""
        ended, self.namespaces, reads_text, paths = line.split(b" ")
        self.ended = float(ended)  # in seconds since the machine started
        self.reads_text = reads_text == b"1"
        # The directory of its pools, and the resolved directories that it walked.
        self.pools, *self.roots = bytes.fromhex(paths.decode()).split(b"\0")


def count(command: str, request: "Request", ctx: "Context") -> float | None:
    """Note a search that has ended. If it completes enough of them, give the time of the first of those.

    Raises OSError if there is nowhere to count, and UsageError for a bad setting.
    """
    query = request.query
    if query is None or not request.suits_a_server or os.getpriority(os.PRIO_PROCESS, 0) > 0:
        return None
    operands = [one or b"." for one in query.operands if isinstance(one, bytes)]
    if any(name in ctx.env for name in _DECLINED_VARIABLES) or any(b"://" in one for one in operands):
        return None
    paths = []
    if query.rules:
        from dejafind.store.cache_directory import CacheDirectory

        cache = CacheDirectory(query.cache, ctx)
        if not cache.settings.auto_start:
            return None
        cwd = ctx.cwd if request.base_directory is None else ctx.cwd.enter(request.base_directory)
        roots = [cwd.resolve(path) for path in operands[:_MOST_ROOTS] if cwd.is_directory(path)]
        paths = [cache.directory, *[root for root in roots if not cache.forbids(root)]]
    namespaces = os.readlink(b"/proc/self/ns/mnt") + os.readlink(b"/proc/self/ns/pid")
    directory = _private_directory(ctx)
    line = b"%.3f %s %d %s\n" % (
        _now(),
        namespaces,
        not command.endswith("find"),
        b"\0".join(paths).hex().encode(),
    )
    file = os.open(directory + _FILE, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600)
    try:
        os.write(file, line)
        text = os.pread(file, _MOST_BYTES, 0)
        recent = _parse(text)
        if len(text) == _MOST_BYTES or (len(recent) == 1 and text != line):  # drop the lines that are too old
            os.ftruncate(file, 0)
            os.write(file, line)
    finally:
        os.close(file)
    times = [search.ended for search in recent if search.namespaces == namespaces]
    return times[-ENOUGH] if len(times) >= ENOUGH else None


def take(ctx: "Context") -> list[RecentSearch]:
    """The searches that still count, oldest first. The count then starts again."""
    try:
        with open(runtime_directory(ctx.env) + _FILE, "rb", 0) as file:
            os.unlink(file.name)
            return _parse(file.read(_MOST_BYTES))
    except FileNotFoundError:
        return []


def _private_directory(ctx: "Context") -> bytes:
    directory = runtime_directory(ctx.env)
    try:
        status = os.lstat(directory)
    except FileNotFoundError:
        # Under su, XDG_RUNTIME_DIR may be another user's, who would be locked out by a directory of ours.
        if os.stat(os.path.dirname(directory)).st_uid not in (0, os.geteuid()):
            raise PermissionError from None
        try:
            os.mkdir(directory, 0o700)
        except FileExistsError:
            pass
        status = os.lstat(directory)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:  # the mode of a link fails this too
        raise PermissionError
    return directory


def _parse(text: bytes) -> list[RecentSearch]:
    searches, now = [], _now()
    for line in text.split(b"\n")[:-1]:
        try:
            searches.append(RecentSearch(line))
        except ValueError:
            continue
    return [search for search in searches if -1 < now - search.ended < WITHIN_SECONDS]


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
