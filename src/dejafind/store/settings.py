"""Reads the settings file.

tomllib takes as long to import as a whole warm search, so what it made of the file is kept beside the pools,
with the very text it came from.
"""

import marshal
import os

from dejafind import _native
from dejafind.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    Parsed: TypeAlias = tuple[int | None, list[str], list[str]]

MOST_BYTES = 1 << 20
KEPT_AS = b"dejafind-settings"


def load(path: bytes, pools: bytes) -> tuple[int | None, list[bytes], list[str]]:
    """The cap, the paths never to remember, and the further file systems to trust."""
    try:
        with open(path, "rb") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{os.fsdecode(path)}: {error.strerror}") from None
    if len(text) > MOST_BYTES:
        raise UsageError(f"{os.fsdecode(path)}: a settings file may hold {MOST_BYTES} bytes at most")
    parsed = _recall(pools + b"/" + KEPT_AS, text)
    if parsed is None:
        from dejafind.store.settings_syntax import parse

        parsed = parse(text, os.fsdecode(path))
        _keep(pools + b"/" + KEPT_AS, text, parsed)
    cap, never, extra_trusted = parsed
    return cap, [os.fsencode(os.path.realpath(os.path.expanduser(one))) for one in never], extra_trusted


def _seal(body: bytes) -> bytes:
    return _native.checksum(body).to_bytes(8, "little") + body


def _recall(path: bytes, text: bytes) -> "Parsed | None":
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            kept = file.readall() if os.fstat(file.fileno()).st_uid == os.geteuid() else b""
        source, parsed = marshal.loads(kept[8:]) if kept == _seal(kept[8:]) else (None, None)
    except (OSError, ValueError, EOFError):
        return None
    return parsed if source == text else None


def _keep(path: bytes, text: bytes, parsed: "Parsed") -> None:
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path, flags, 0o600), "wb") as file:
            if os.fstat(file.fileno()).st_uid == os.geteuid():
                file.write(_seal(marshal.dumps((text, parsed))))
                file.truncate()
    except OSError:  # the next search parses it again
        pass
