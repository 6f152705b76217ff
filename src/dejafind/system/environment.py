"""What the C library works out from environment variables, for a caller whose environment may not be ours.

The library reads only the process's variables. So those of the caller that differ are put in their place
for a moment, under a lock. A command's are the process's own, and then none is touched.
"""

import _thread
import os

from dejafind import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import TypeVar

    Result = TypeVar("Result")

_CATEGORIES = b"ALL CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES PAPER NAME ADDRESS TELEPHONE MEASUREMENT"
_OF_LOCALE = (b"LANG", b"LOCPATH", b"LC_IDENTIFICATION", *[b"LC_" + name for name in _CATEGORIES.split()])
_OF_TIME_ZONE = (b"TZ", b"TZDIR")
_LOCK = _thread.allocate_lock()
_MOST_LOCALES = 64
_character_sets: "dict[tuple[bytes | None, ...], str]" = {}  # by the values of _OF_LOCALE
_locales: "dict[tuple[bytes | None, ...], _native.Locale]" = {}  # likewise


def character_set(env: "Mapping[bytes, bytes]") -> str | None:
    """The name of the locale's character set. None if any locale that `env` names is not installed."""
    if env is os.environb:
        with _LOCK:
            return _native.character_set()
    values = tuple(map(env.get, _OF_LOCALE))
    if (name := _character_sets.get(values)) is None:
        with _LOCK:
            name = _with_variables(env, _OF_LOCALE, _native.character_set)
        if name and len(_character_sets) < _MOST_LOCALES:  # a missing locale may be installed later
            _character_sets[values] = name
    return name


def locale_variables(env: "Mapping[bytes, bytes]") -> dict[bytes, bytes]:
    """Those of the variables that choose a locale."""
    return {name: env[name] for name in _OF_LOCALE if name in env}


def in_locale(env: "Mapping[bytes, bytes]", action: "Callable[[], Result]") -> "Result":
    """Call `action` while the variables that choose a locale are those of `env`."""
    with _LOCK:
        return _with_variables(env, _OF_LOCALE, action)


def locale_of(env: "Mapping[bytes, bytes]") -> _native.Locale:
    """The locale that `env` names, or C if that is not installed."""
    values = tuple(map(env.get, _OF_LOCALE))
    if (locale := _locales.get(values)) is None:
        locale = in_locale(env, _native.Locale)
        if env is not os.environb and len(_locales) < _MOST_LOCALES and character_set(env):
            _locales[values] = locale
    return locale


def in_time_zone(env: "Mapping[bytes, bytes]", action: "Callable[[], Result]") -> "Result":
    """Call `action` while local time is that of `env`."""
    import time

    def in_their_zone() -> "Result":
        time.tzset()
        return action()

    with _LOCK:
        try:
            return _with_variables(env, _OF_TIME_ZONE, in_their_zone)
        finally:
            time.tzset()


def _with_variables(
    env: "Mapping[bytes, bytes]", names: tuple[bytes, ...], action: "Callable[[], Result]"
) -> "Result":
    differing = [] if env is os.environb else [key for key in names if env.get(key) != os.environb.get(key)]
    try:
        _export(differing, env)
        return action()
    finally:
        _export(differing, os.environb)


def _export(names: list[bytes], env: "Mapping[bytes, bytes]") -> None:
    """Set variables for the C library alone: os.environ keeps the process's own values."""
    for name in names:
        if name in env:
            os.putenv(name, env[name])
        else:
            os.unsetenv(name)
