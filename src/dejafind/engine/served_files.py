"""Asks a running server which files a walk would give, for a program that searches in its own process.

For a grep, those that the index rules out are left out. server/file_lists.py is the other side.
"""

import os
import time

from dejafind.engine import server_link
from dejafind.query.inputs import Batch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.query.record import Record
    from dejafind.query.specs import Query

QUESTION = "files"

_TIMEOUT_SECONDS = 0.2
_REST_SECONDS = 5.0  # after a time-out, so that a wedged server does not delay every search
_resting_until = 0.0


def _own_stamp() -> tuple[int, ...]:
    try:
        status = os.stat(__file__)
    except OSError:  # the package is in an archive, say
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


INSTALLATION = _own_stamp()  # only a server with the same code is sure to give the same files


def files_from_server(root: bytes, query: "Query", wanted: "Record", ctx: "Context") -> list[Batch] | None:
    """The batches of one root; None if the caller must walk. `wanted` is a Selection or a MatchSpec."""
    global _resting_until
    if time.monotonic() < _resting_until or not server_link.is_running(ctx):
        return None
    assert query.rules
    question = {
        "installation": INSTALLATION,
        "directory": ctx.cwd.descriptor,
        "env": dict(ctx.env),
        "pools": query.cache.directory,
        "root": root,
        "rules": query.rules.as_dict(),
        type(wanted).__name__: wanted.as_dict(),
    }
    try:
        reply = server_link.ask(ctx.env, QUESTION, question, timeout=_TIMEOUT_SECONDS)
    except (TimeoutError, BlockingIOError):
        _resting_until = time.monotonic() + _REST_SECONDS
        return None
    except (OSError, ValueError):  # the second is for an argument of a type that cannot be sent
        return None
    # The first release replies to any question with its status, which is a dict.
    return [Batch(*fields) for fields in reply] if isinstance(reply, list) else None
