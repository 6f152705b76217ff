"""From what the user typed to a matcher.

Most patterns are plain text, and this module alone compiles those. The rest go through regex.py.
"""

from dejafind import _native
from dejafind.errors import PatternError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeAlias

    from dejafind._native import LiteralPlan

    # What every matching record holds once its ASCII letters are in lower case: this string, or
    # ("and", all of these), or ("or", one of these).
    Requirement: TypeAlias = "bytes | tuple[str, list[Requirement]]"

ANYWHERE = -1  # the assertion that always holds
MOST_FOR_SIMD = 64  # as in literals.c
_SYNTAX = frozenset("\\.+*?()[{^$")
_ESCAPED = frozenset(".+*?()[]{}^$|-/")

# Roughly how many times each byte comes in 1,000 of code and prose. Only speed depends on it.
_COMMONEST_FIRST = (
    b" etirsan_ocld\tu0pfm,h()gbx.;=*-v1yESTRA/CIwk>2NDLOPM\"F:#3{}U4B8G6'&5[]H7<V9XzqW+K!jY|\\%@Q$Z?J~^`"
)
FREQUENCY = bytearray(b"\1" * 128 + b"\17" * 64 + b"\74" * 64)
for _rank, _byte in enumerate(_COMMONEST_FIRST):
    FREQUENCY[_byte] = max(1, 500 // (_rank + 4) - 4)


class Options:
    """The keywords of compile_pattern."""

    syntax: str
    case: str
    word: bool
    whole: bool
    terminator: bytes
    multiline: bool
    dotall: bool
    crlf: bool
    unicode: bool
    names: bool
    refuse_nul: bool

    def __init__(self, **values: object) -> None:
        vars(self).update(values)

    def drops_carriage_return(self) -> bool:
        """Whether one that ends a record is no part of it."""
        return self.crlf and self.terminator == b"\n" and not self.multiline


class Pattern:
    """A compiled pattern. Threads may share it."""

    is_text = False  # it is plain strings

    def __init__(self, matcher: _native.Matcher, requirement: "Callable[[], Requirement | None]") -> None:
        self.matcher = matcher
        self._span_matcher = matcher  # finds the matches in a line that `matcher` selected
        self.group_count = 0
        self.group_names: dict[str, int] = {}
        self.can_match_terminator = False
        self.key = b""  # patterns with equal keys match the same records
        self._requirement = requirement

    def requirement(self) -> "Requirement | None":
        """What an index may take for granted of a record that matches. None promises nothing."""
        return self._requirement()


def compile_pattern(
    patterns: "Sequence[str]",
    *,
    syntax: str = "regex",
    case: str = "sensitive",
    word: bool = False,
    whole: bool = False,
    terminator: bytes = b"\n",
    multiline: bool = False,
    dotall: bool = False,
    crlf: bool = False,
    unicode: bool = True,
    names: bool = False,
    refuse_nul: bool = False,
) -> Pattern:
    """Compile alternatives into one pattern, or raise PatternError.

    `syntax` is "regex", "fixed" or "pcre2", and `case` is "sensitive", "insensitive" or "smart". The flags
    are ripgrep's, except that `names` asks for fd's rules, and `refuse_nul` makes a literal NUL an error.
    """
    options = Options(
        syntax=syntax,
        case=case,
        word=word and not whole,
        whole=whole,
        terminator=terminator,
        multiline=multiline,
        dotall=names or (dotall and multiline),
        crlf=crlf,
        unicode=unicode,
        names=names,
        refuse_nul=refuse_nul,
    )
    try:
        pattern = _compile_plain(patterns, options)
        if pattern is None:
            from dejafind.match.regex import compile_regex

            pattern = compile_regex(patterns, options)
    except UnicodeEncodeError:
        raise PatternError("the pattern holds a lone surrogate, which is not text") from None
    pattern.key += repr((*vars(options).values(), *patterns)).encode()
    return pattern


def _compile_plain(patterns: "Sequence[str]", options: Options) -> Pattern | None:
    """None unless it is plain at a glance that the patterns are only text, perhaps between ^ and $."""
    anchors = False, False
    if options.syntax == "pcre2" and patterns and (options.word or options.multiline):
        return None
    if options.syntax != "fixed" and _SYNTAX.isdisjoint("".join(patterns)):
        patterns = [branch for text in patterns for branch in text.split("|")]
    elif options.syntax != "fixed":
        if len(patterns) > 1 or options.syntax == "pcre2" or options.word or options.multiline:
            return None
        anchors = patterns[0].startswith("^"), patterns[0].endswith("$")
        first, *escaped = patterns[0].removeprefix("^").removesuffix("$").split("\\")
        bare = first + "".join([part[1:] for part in escaped])
        if "|" in bare or not _SYNTAX.isdisjoint(bare) or any(part[:1] not in _ESCAPED for part in escaped):
            return None
        patterns = [first + "".join(escaped)]

    joined = "".join(patterns)
    if "" in patterns or any(control in joined for control in "\n\r\0" + chr(options.terminator[0])):
        return None
    smart = options.case == "smart" and not any(map(str.isupper, set(joined)))
    caseless = smart or options.case == "insensitive"
    if (caseless and not joined.isascii()) or (options.multiline and options.whole and patterns):
        return None
    strings = [text.encode(errors="surrogateescape") for text in patterns]
    return compile_strings(strings, options, caseless, caseless and options.unicode, anchors)


def compile_strings(
    strings: list[bytes],
    options: Options,
    caseless: bool,
    wide: bool,
    anchors: tuple[bool, bool] = (False, False),
) -> Pattern:
    """A pattern that needs only the literal search. See literal_plan for `caseless` and `wide`."""
    before = after = ANYWHERE
    word: Sequence[int] = ()
    at_start, at_end = (True, True) if options.word or options.whole else anchors
    if at_start or at_end:
        from dejafind.match.assertions import around_pattern

        (_, first, _), (_, last, _) = around_pattern(options)
        before, after = first if at_start else ANYWHERE, last if at_end else ANYWHERE
    if options.word and options.unicode:
        from dejafind.match.unicode_sets import WORD

        word = WORD
    plan = literal_plan(strings, caseless, wide, before, after)

    def requirement() -> "Requirement | None":
        from dejafind.match.requirement import of_strings

        return of_strings(strings, wide)

    crlf = options.drops_carriage_return()
    pattern = Pattern(_native.Matcher(options.terminator, crlf=crlf, word=word, literals=plan), requirement)
    pattern.is_text = not options.word and not options.whole
    return pattern


def literal_plan(
    strings: list[bytes], caseless: bool, wide: bool, before: int = ANYWHERE, after: int = ANYWHERE
) -> "LiteralPlan":
    """How to search for strings, of which none is empty; where two match at one place, the earlier wins.

    `caseless` is about ASCII. `wide` adds the two letters that Unicode folds into it: U+212A and U+017F.
    """
    if caseless:
        strings = [string.lower() for string in strings]
    ranks = dict(zip(reversed(strings), range(len(strings), 0, -1), strict=True))
    strings = sorted(ranks)
    joined = b"".join(strings)
    starts = [0]
    for string in strings:
        starts.append(starts[-1] + len(string))
    lengths = sorted(map(len, strings)) or [1]
    # Hash as many bytes as most strings have, so that a few short ones do not blunt the filter.
    key_width = min(8, lengths[len(lengths) // 16])

    # Compare the rarest bytes, and different ones where there is a choice.
    columns = zip(*strings[:MOST_FOR_SIMD], strict=False)
    offsets = {bytes(column): offset for offset, column in enumerate(columns)}
    rarest = sorted(offsets, key=lambda column: sum(column.translate(FREQUENCY)))
    probes = [offsets[column] for column in rarest if offsets[column] < lengths[0]]
    if len(strings) > 16:  # neighbours in the list then share a table, and it is their starts that are alike
        probes.sort(key=(1).__lt__)
    probes = [*probes, 0, lengths[0] // 2, 0][:3]

    kelvin, long_s = wide and b"k" in joined, wide and b"s" in joined
    order = [ranks[string] for string in strings]
    return joined, starts, order, caseless, kelvin, long_s, probes, key_width, before, after
