"""Checks that `grep` and the functions over blocks share."""

import os
from collections.abc import Iterable
from typing import BinaryIO, cast

from dejafind.blocks.inputs import Descriptor, Stream
from dejafind.engine.inputs import operand_of

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Source = Path | BinaryIO


def operands_of(sources: Source | Iterable[Source]) -> list[bytes | Descriptor | Stream]:
    """One source or several. A path that does not exist raises OSError now, not in the middle of a loop."""
    is_one = isinstance(sources, str | bytes | os.PathLike) or hasattr(sources, "read")
    operands = [operand_of(source) for source in cast("Iterable[Source]", [sources] if is_one else sources)]
    for operand in operands:
        if isinstance(operand, bytes):
            os.stat(os.fsdecode(operand))
    return operands


def check_whole_numbers(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and (not isinstance(value, int) or value < 0):
            raise ValueError(f"{name} must be a whole number, not {value!r}")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def several(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
