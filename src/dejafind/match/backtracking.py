"""Writes patterns for PCRE2: the user's own under -P, and trees that hold look-around or back-references."""

from dejafind._native import READS_BYTES, READS_CHARACTERS
from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import (
    Assertion,
    Backreference,
    Choice,
    Group,
    LookAround,
    Node,
    OneOf,
    Repeat,
    Text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind._native import Pcre2Plan
    from dejafind.match import PatternOptions

# From pcre2.h. With MATCH_INVALID_UTF, PCRE2 takes any bytes and matches only the valid characters.
CASELESS, DOLLAR_AT_END_ONLY, _DOTALL, _MULTILINE, UCP = 0x8, 0x10, 0x20, 0x400, 0x20000
UTF = 0x80000 | 0x4000000

_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200c}\x{200d}"
_ASSERTIONS = {
    "^": r"\A",
    "$": r"\z",
    "^m": r"(?:\A|(?<=\n))",
    "$m": r"(?=\n|\z)",
    "^mR": r"(?:\A|(?<=\n)|(?<=\r)(?!\n))",
    "$mR": r"(?=\r|(?<!\r)\n|\z)",
    "b": "(?:(?<!W)(?=W)|(?<=W)(?!W))",
    "B": "(?:(?<=W)(?=W)|(?<!W)(?!W))",
    "start": "(?<!W)(?=W)",
    "end": "(?<=W)(?!W)",
    "start-half": "(?<!W)",
    "end-half": "(?!W)",
}


def is_caseless(patterns: "Sequence[str]", case: str) -> bool:
    """Smart case under -P looks for a capital that does not follow a backslash."""
    if case != "smart":
        return case == "insensitive"
    characters = iter("".join(patterns))
    for character in characters:
        if character == "\\":
            next(characters, None)
        elif character.isupper():
            return False
    return True


def plan_as_given(patterns: "Sequence[str]", options: "PatternOptions", caseless: bool) -> "Pcre2Plan":
    """The plan for patterns that are written in PCRE2's own syntax."""
    source = "|".join(f"(?:{text})" for text in patterns)
    if options.whole:
        source = f"(?m:^)(?:{source})(?m:$)"
    elif options.word:
        source = rf"(?<!\w)(?:{source})(?!\w)"
    flags = CASELESS * caseless | _DOTALL * options.dotall | _MULTILINE * (not options.names)
    flags |= (UTF | UCP) * options.unicode
    depends_on_start = "\\G" in source or "(*" in source
    source = ("(*ANYCRLF)" if options.crlf else "(*LF)") + source
    return source.encode(errors="surrogateescape"), flags, not depends_on_start


def plan_from_tree(tree: Node, reads: int, group_names: dict[str, int]) -> "Pcre2Plan":
    """The plan for a parsed regex, which is written out in PCRE2's syntax."""
    if reads == READS_BYTES | READS_CHARACTERS:
        raise PatternError("a regex with look-around or back-references cannot mix bytes and Unicode")
    return _write(tree, group_names).encode(), UTF if reads & READS_CHARACTERS else 0, True


def _write(node: Node, names: dict[str, int]) -> str:
    if isinstance(node, Text):
        return "".join(_write_set(node.one_of(code).members) for code in node.codes())
    if isinstance(node, OneOf):
        return _write_set(node.members)
    if isinstance(node, Assertion):
        return _ASSERTIONS[node.name].replace("W", f"[{_WORD}]" if node.unicode else r"\w")
    if isinstance(node, Backreference):
        number = names.get(node.group) if isinstance(node.group, str) else node.group
        if number is None:
            raise PatternError(f"regex parse error: no group is named {node.group}")
        return rf"(?{'i' * node.caseless}:\g{{{number}}})"
    if isinstance(node, LookAround) and isinstance(node.parts[0], Choice):
        # Before 10.43, only the outermost branches of a look-behind may differ in length.
        return f"(?{node.opening}{'|'.join(_write(part, names) for part in node.parts[0].parts)})"
    parts = [_write(part, names) for part in node.parts]
    if isinstance(node, LookAround):
        return f"(?{node.opening}{parts[0]})"
    if isinstance(node, Choice):
        return f"(?:{'|'.join(parts)})"
    if isinstance(node, Group):
        return f"({parts[0]})"
    if isinstance(node, Repeat):
        body = parts[0] if isinstance(node.parts[0], OneOf) else f"(?:{parts[0]})"
        return f"{body}{{{node.least},{'' if node.most is None else node.most}}}{'?' * (not node.greedy)}"
    return "".join(parts)


def _write_set(members: sets.Set) -> str:
    if not members:
        return r"[^\s\S]"
    if len(members) > 1000:
        # Written out, \w takes 5 KB of the 64 KB that a compiled pattern may have, so use properties.
        from dejafind.match.unicode_sets import WORD

        wide_word = sets.intersection(WORD, sets.NOT_ASCII)
        for prefix, inside in ("", members), ("^", sets.complement(members, True)):
            if not sets.difference(wide_word, inside):
                missing = _write_ranges(sets.difference(WORD, inside))
                written = f"[{prefix}{_WORD}{_write_ranges(sets.difference(inside, WORD))}]"
                if not missing:
                    return written
                return f"(?:[{missing}]|{written})" if prefix else f"(?:(?![{missing}]){written})"
    return f"[{_write_ranges(members)}]"


def _write_ranges(members: sets.Set) -> str:
    return "".join(
        rf"\x{{{start:x}}}" + rf"-\x{{{end - 1:x}}}" * (end - start > 1)
        for start, end in sets.ranges(members)
    )
