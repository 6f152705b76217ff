"""The character set that a C program would have in this environment."""

import _locale
import os

ASCII = "ANSI_X3.4-1968"


def character_set() -> str:
    """The name that the C library gives it. As in GNU wc, any locale that is missing means the C locale."""
    # Started in the C locale, Python puts one of these in the environment, in place of what was there.
    if not os.environ.get("LC_ALL") and os.environ.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        os.environ["LC_CTYPE"] = _as_started("LC_CTYPE")
    try:
        _locale.setlocale(_locale.LC_ALL, "")
    except _locale.Error:  # type: ignore[attr-defined]
        return ASCII
    return _locale.nl_langinfo(_locale.CODESET)


def _as_started(name: str) -> str:
    try:
        with open("/proc/self/environ", "rb", buffering=0) as file:
            settings = b"\0" + file.readall()
    except OSError:
        return os.environ[name]
    return os.fsdecode(settings.partition(b"\0%s=" % name.encode())[2].partition(b"\0")[0])
