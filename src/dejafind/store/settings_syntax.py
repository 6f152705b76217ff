"""What the settings file may say. Each fault is named with its line."""

import codecs
import re
import tomllib
from collections.abc import Callable
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, TypeAlias, cast

from dejafind.errors import UsageError
from dejafind.system.file_systems import ADMISSIBLE, TRUSTED

# The cap, the paths never to remember, the further file systems to trust, and then the name and value of each
# other setting that is given. Cached copies have this form, and all releases share them.
Parsed: TypeAlias = tuple[int | None, list[str], list[str], *tuple[tuple[str, Any], ...]]


def _size(value: object) -> int:
    found = re.fullmatch(r"\s*(\d{1,30}(?:\.\d{1,30})?)\s*(?:([kmgt])(i?))?b?\s*", str(value), re.I | re.A)
    if not found:
        raise ValueError(f'{value!r} is not a size such as "500MB" or "2GiB"')
    power = " kmgt".index((found[2] or " ").lower())
    return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power)


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("expected true or false, without quotes")
    return value


def _strings(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("expected a list of strings")
    return list(map(str, items))


def _paths(value: object) -> list[str]:
    for path in _strings(value):
        if not path.startswith(("/", "~")) or "\0" in path:
            raise ValueError(f"{path!r} is not a path that starts with / or ~")
        if "*" in path:
            raise ValueError(f"{path!r} looks like a glob; name each directory")
    return _strings(value)


def _file_systems(value: object) -> list[str]:
    for name in _strings(value):
        if name not in ADMISSIBLE + TRUSTED:
            raise ValueError(f"{name!r} is not one of {', '.join(ADMISSIBLE)}")
    return _strings(value)


_SETTINGS: dict[str, Callable[[object], Any]] = {
    "cap": _size,
    "never_remember": _paths,
    "trust_file_systems": _file_systems,
    "server_memory": _size,
    "auto_start": _switch,
}


def parse(source: bytes, name: str) -> Parsed:
    """The settings in a file's text. `name` is for messages."""
    wide = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = source.decode("utf-16" if wide else "utf-8-sig")
        given = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name}: line {line}: the text is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        problem, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        raise UsageError(f"{name}: line {line}: {problem}") from None
    values = {}
    for key, value in given.items():
        try:
            if key not in _SETTINGS:
                nearest = get_close_matches(key.lower(), _SETTINGS, n=1) or _SETTINGS
                raise ValueError(f"no such setting; did you mean {' or '.join(nearest)}?")
            values[key] = _SETTINGS[key](value)
        except ValueError as error:
            raise UsageError(f"{name}: line {_line_of(key, text)}: {key!r}: {error}") from None
    first = values.pop("cap", None), values.pop("never_remember", []), values.pop("trust_file_systems", [])
    return cast(Parsed, (*first, *values.items()))


def _line_of(key: str, text: str) -> int:
    """The line on which a key seems to be set. tomllib gives no positions."""
    found = re.search(rf"""^[ \t\["']*{re.escape(key)}["' \t]*[=.\]]""", text, re.M)
    return text.count("\n", 0, found.start()) + 1 if found else 1
