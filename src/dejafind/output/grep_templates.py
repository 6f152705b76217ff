"""Templates for the kernel: literal text, and the fields between. native/scan/grep.h has the layout."""

import sys

from dejafind._native import NO_FIELD
from dejafind.match.pattern import Pattern

_NAME_BYTES = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"


def step(literal: bytes, field: int = NO_FIELD) -> bytes:
    """Text, and the field that follows it. A template is some of these, joined."""
    numbers = [number.to_bytes(8, sys.byteorder, signed=True) for number in (len(literal), field)]
    return b"".join([*numbers, literal])


def replacement(text: bytes, pattern: Pattern) -> bytes:
    """The text of --replace, with $1, $name, ${name} and $$ in it. A group that is not there is left out."""
    steps: list[bytes] = []
    while True:
        literal, dollar, text = text.partition(b"$")
        if not dollar:
            return b"".join([*steps, step(literal)])
        inner = text.removeprefix(b"{")
        rest = inner.lstrip(_NAME_BYTES)
        name, is_braced = inner[: len(inner) - len(rest)].decode(), inner != text
        if not name or (is_braced and not rest.startswith(b"}")):
            steps.append(step(literal + b"$"))
            text = text.removeprefix(b"$")
            continue
        group = int(name[:100]) if name.isdigit() else pattern.group_names.get(name, NO_FIELD)
        steps.append(step(literal, group if group <= pattern.group_count else NO_FIELD))
        text = rest[is_braced:]
