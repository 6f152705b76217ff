"""Compiles a wildcard of fnmatch(3), without flags, into a rule for native/match/glob.c.

That kernel reads bytes, so under UTF-8 a set of characters becomes a choice of sequences of bytes.
"""

from dejafind._native import (
    MAX_GLOB_STEPS,
    RULE_WHOLE_PATH,
    STEP_CLOSE,
    STEP_DIRECTORIES,
    STEP_MANY,
    STEP_ONE,
    STEP_OPEN,
    STEP_OR,
    pack_glob_step,
)
from dejafind.errors import PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from dejafind.match.globs import Step
    from dejafind.match.ignore import Rule
    from dejafind.match.posix.locales import Locale
    from dejafind.match.sets import Set

_ANY_BYTE = (1 << 256) - 1
_NEVER_LEADS = (1 << 0xC2) - (1 << 0x80) | (1 << 256) - (1 << 0xF5)
_CONTINUES = (1 << 0xC0) - (1 << 0x80)
_LAST_OF_EACH_WIDTH = (0x7F, 0x7FF, 0xFFFF)


def wildcard_rule(wildcard: bytes, flags: int, locale: "Locale") -> "Rule":
    """With RULE_WHOLE_PATH it matches a path, or what follows any slash in it. Raises PatternError."""
    text, at = locale.decode(wildcard), 0
    steps: list[Step] = [(STEP_DIRECTORIES, 0)] if flags & RULE_WHOLE_PATH else []
    while at < len(text):
        character, at = text[at], at + 1
        if character == "*":
            steps.append((STEP_MANY, _ANY_BYTE))
        elif character == "?" and locale.is_utf8:
            steps += (STEP_ONE, _ANY_BYTE ^ _CONTINUES), (STEP_MANY, _CONTINUES)
        elif character == "?":
            steps.append((STEP_ONE, _ANY_BYTE))
        elif character == "[" and (brackets := _brackets(text, at, locale)):
            members, at = brackets
            steps += _steps_of(members, locale.is_utf8)
        else:
            if character == "\\" and (at < len(text) or any(special in text for special in "*?[")):
                character, at = text[at : at + 1] or "\0", at + 1  # a last backslash matches nothing
            steps += [(STEP_ONE, 1 << byte) for byte in locale.encode(character)]
    if len(steps) > MAX_GLOB_STEPS:
        raise PatternError(f"a wildcard is too long: written out, it has over {MAX_GLOB_STEPS} steps")
    packed = [pack_glob_step(kind, members.to_bytes(32, "little")) for kind, members in steps]
    return flags, b"", b"".join(packed), b""


def _brackets(text: str, at: int, locale: "Locale") -> "tuple[Set, int] | None":
    """The members of the brackets whose inside starts at `at`, and their end. None if they are not closed."""
    from dejafind.match import sets
    from dejafind.match.posix.brackets import CLASSES

    def element() -> int:
        nonlocal at
        if text.startswith(("[.", "[="), at) and text.startswith(text[at + 1] + "]", at + 3):
            at += 5
            return ord(text[at - 3])
        at += 1 + (text[at] == "\\" and at + 1 < len(text))
        return ord(text[at - 1])

    is_negated = text.startswith(("!", "^"), at)
    at = start = at + is_negated
    parts: list[Set] = []
    is_valid = True
    while at < len(text) and (at == start or text[at] != "]"):
        name, closing, _ = text[at + 2 :].partition(":]") if text.startswith("[:", at) else ("", "", "")
        if closing and name.isascii() and name.islower() and name.isalpha():
            is_valid &= name in CLASSES
            parts += [locale.members(name)] if is_valid else []
            at += len(name) + 4
            continue
        low = high = element()
        if text.startswith("-", at) and text[at + 1 : at + 2] not in ("", "]"):
            at += 1
            high = element()
        parts += [(low, high + 1)] if low <= high and is_valid else []
    if at >= len(text):
        return None
    members = sets.intersection(sets.union((), *parts), sets.CHARACTERS)
    if is_negated:  # an unknown class ends the attempt
        members = sets.complement(members, locale.is_utf8) if is_valid else ()
    return members, at + 1


def _steps_of(members: "Set", is_utf8: bool) -> "list[Step]":
    limit = 0x80 if is_utf8 else 0x100
    ranges = list(zip(members[::2], members[1::2], strict=True))
    single = sum([(1 << min(end, limit)) - (1 << start) for start, end in ranges if start < limit])
    wide = [way for start, end in ranges if end > limit for way in _sequences(max(start, limit), end - 1)]
    if not wide:
        return [(STEP_ONE, single)]
    if members[-1] == 0x110000:  # a negated set also matches a byte that is not UTF-8
        single |= _NEVER_LEADS & ~_CONTINUES
    steps = [(STEP_OPEN, 0), (STEP_ONE, single)]
    for way in wide:
        steps += (STEP_OR, 0), *[(STEP_ONE, (2 << high) - (1 << low)) for low, high in way]
    return [*steps, (STEP_CLOSE, 0)]


def _sequences(first: int, last: int) -> "Iterator[list[tuple[int, int]]]":
    """Sequences of ranges of bytes that together are the UTF-8 of the characters from `first` to `last`."""
    cuts = list(_LAST_OF_EACH_WIDTH)
    for tail in (0x3F, 0xFFF, 0x3FFFF):  # where the higher bytes differ, the lower must run their whole range
        if first | tail != last | tail:
            cuts += [first | tail] * bool(first & tail) + [(last & ~tail) - 1] * (last & tail != tail)
    for cut in cuts:
        if first <= cut < last:
            yield from _sequences(first, cut)
            yield from _sequences(cut + 1, last)
            return
    yield list(zip(chr(first).encode(), chr(last).encode(), strict=True))
