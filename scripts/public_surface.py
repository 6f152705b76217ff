"""Prints, as JSON, what a program can rely on in the installed release. check-release compares two of these.

Each key names one promise, and its value is the detail that must not change. A later release may add keys.
"""

import importlib
import inspect
import json
from collections.abc import Iterator

from dejafind.store.settings_syntax import _SETTINGS

try:
    from dejafind.cli.commands import every_command
except ImportError:  # release 0.1.0
    from dejafind.cli.outline import all_commands as every_command

MODULES = ["dejafind", "dejafind.pool", "dejafind.readahead"]
PROTOCOLS = ["__enter__", "__exit__", "__iter__", "__len__", "__getitem__", "__bytes__"]

Promises = Iterator[tuple[str, object]]


def of_function(name: str, function: object) -> Promises:
    required = []
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if one.kind != one.KEYWORD_ONLY:
            yield f"{name}, argument {position}", one.name
        if one.kind != one.POSITIONAL_ONLY:
            yield f"{name}, keyword {one.name}", True
        if one.default is one.empty:
            required.append(one.name)
        else:
            yield f"{name}, default of {one.name}", repr(one.default)
    yield f"{name}, required arguments", required


def of_class(name: str, kind: type) -> Promises:
    for base in kind.__mro__[1:]:
        if base.__module__ == "builtins" or issubclass(base, Exception):
            yield f"{name}, base {base.__name__}", True
    if issubclass(kind, tuple):
        yield f"{name}, fields", kind._fields
        yield from of_function(name, kind)
    for member in dir(kind):
        if member in PROTOCOLS or not member.startswith("_"):
            yield f"{name}.{member}", True
            if inspect.isfunction(value := getattr(kind, member)) or inspect.ismethod(value):
                yield from of_function(f"{name}.{member}", value)


def of_modules() -> Promises:
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            yield from (of_class if inspect.isclass(value) else of_function)(
                f"{module.__name__}.{name}", value
            )


def of_commands() -> Promises:
    for command in every_command():
        for action, _ in command.subcommands:
            yield f"deja {command.name} {action}", True
        for flag in command.flags():
            for name in flag.names:
                yield (
                    f"deja {command.name} {name}",
                    {"takes a value": bool(flag.value), "implied": flag.implied},
                )
                yield from ((f"deja {command.name} {name}={choice}", True) for choice in flag.choices)


print(json.dumps(dict([*of_modules(), *of_commands(), *((f"setting {name}", True) for name in _SETTINGS)])))
