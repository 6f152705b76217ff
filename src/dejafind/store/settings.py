"""Reads the settings file.

tomllib takes as long to import as a whole warm search. So the parsed settings are cached in a file beside the
pools, together with the text that they came from.
"""

import marshal
import os

from dejafind import _native
from dejafind.errors import UsageError
from dejafind.query.specs import CacheSettings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.store.settings_syntax import Parsed

MOST_BYTES = 1 << 20
KEPT_AS = b"dejafind-settings"


def load(path: bytes, pools: bytes, ctx: "Context") -> CacheSettings:
    """The settings in a file, by way of the copy in `pools`. Raises UsageError for a bad one."""
    try:
        text = ctx.cwd.read(path, MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{os.fsdecode(path)}: {error.strerror}") from None
    if len(text) > MOST_BYTES:
        raise UsageError(f"{os.fsdecode(path)}: a settings file may hold {MOST_BYTES} bytes at most")
    parsed = _read_copy(pools + b"/" + KEPT_AS, text)
    if parsed is None:
        from dejafind.store.settings_syntax import parse

        parsed = parse(text, os.fsdecode(path))
        _write_copy(pools + b"/" + KEPT_AS, text, parsed)
    cap, never, extra_trusted, *others = parsed
    return CacheSettings(
        cap=CacheSettings.cap if cap is None else cap,
        never=tuple([ctx.cwd.resolve(ctx.expand_user(os.fsencode(one))) for one in never]),
        extra_trusted=tuple(extra_trusted),
        **dict(others),
    )


def _with_checksum(body: bytes) -> bytes:
    return _native.checksum(body).to_bytes(8, "little") + body


def _read_copy(path: bytes, text: bytes) -> "Parsed | None":
    """The cached settings, if the copy is ours, is intact, and was made from this very text."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            kept = file.readall() if os.fstat(file.fileno()).st_uid == os.geteuid() else b""
        source, parsed = marshal.loads(kept[8:]) if kept == _with_checksum(kept[8:]) else (None, None)
    except (OSError, ValueError, EOFError):
        return None
    return parsed if source == text else None


def _write_copy(path: bytes, text: bytes, parsed: "Parsed") -> None:
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path, flags, 0o600), "wb") as file:
            if os.fstat(file.fileno()).st_uid == os.geteuid():
                file.write(_with_checksum(marshal.dumps((text, parsed))))
                file.truncate()
    except OSError:  # the next search parses it again
        pass
