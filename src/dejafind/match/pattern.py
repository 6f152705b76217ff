"""Compiles what the user typed into a matcher.

Most patterns are plain text, and to start quickly, this module compiles those without importing another.
regex.py plans the rest.
"""

from dejafind import _native
from dejafind._native import ANYWHERE, MAX_PROBE_OFFSET, MAX_SIMD_LITERALS
from dejafind.errors import PatternError
from dejafind.match import PatternOptions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind._native import LiteralPlan, ProgramPlan, StreamPlan
    from dejafind.match.requirement import Requirement as Requirement

_SYNTAX = frozenset("\\.+*?()[{^$")
_ESCAPED = frozenset(".+*?()[]{}^$|-/")

_FEW = 8  # strings

# Added to the key of a pattern whose results may differ from those of release 0.1.0, so that no search reuses
# a "no match" that the release stored.
_CORRECTED = b"revision 2"

# Roughly how many times each byte occurs in 1,000 bytes of code and prose. Only speed depends on it.
_COMMONEST_FIRST = (
    b" etirsan_ocld\tu0pfm,h()gbx.;=*-v1yESTRA/CIwk>2NDLOPM\"F:#3{}U4B8G6'&5[]H7<V9XzqW+K!jY|\\%@Q$Z?J~^`"
)
FREQUENCIES = bytes.maketrans(
    bytes(range(256)) + _COMMONEST_FIRST,
    b"\1" * 128
    + b"\17" * 64
    + b"\74" * 64
    + bytes([500 // (rank + 4) - 4 for rank in range(len(_COMMONEST_FIRST))]),
)


class Pattern:
    """A compiled pattern. Threads may share it."""

    is_text = False  # whether it is only literal strings

    def __init__(self, matcher: _native.Matcher, requirement: "Callable[[bool], Requirement | None]") -> None:
        self.matcher = matcher
        self._span_matcher = matcher  # finds the matches in a line that `matcher` selected
        self.group_count = 0
        self.group_names: dict[str, int] = {}
        self.can_match_terminator = False
        self.key = b""  # pools store results under it, so equal keys must mean equal results
        self._requirement = requirement

    def requirement(self, *, edges: bool = False) -> "Requirement | None":
        """The strings that every matching record holds, for an index to look up; None if there are none.

        With `edges`, a line feed in one may also stand for a place that is not inside an ASCII word.
        """
        return self._requirement(edges)


def compile_pattern(patterns: "Sequence[str]", **keywords: str | bytes | bool) -> Pattern:
    """Compile alternatives into one pattern, or raise PatternError. The keywords are PatternOptions'."""
    given = PatternOptions().replace(**keywords)
    options = given.replace(
        word=given.word and not given.whole, dotall=given.names or (given.dotall and given.multiline)
    )
    try:
        pattern = _compile_plain(patterns, options) or _compile_regex(patterns, options)
    except UnicodeEncodeError:
        raise PatternError("the pattern holds a lone surrogate, which is not text") from None
    pattern.key += repr((*options.as_dict().values(), *patterns)).encode()
    return pattern


def _compile_plain(patterns: "Sequence[str]", options: PatternOptions) -> Pattern | None:
    """Compiles patterns that are only text, perhaps between ^ and $. None if it takes the parser to tell."""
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
    if options.multiline and options.whole and patterns:
        return None
    if caseless and not joined.isascii():
        # For a few strings, SIMD finds some of the spellings of a part, and the automaton does the rest.
        is_text = not any("\udc80" <= character <= "\udcff" for character in set(joined))
        return (
            _compile_folded(patterns, options)
            if len(patterns) > _FEW and options.unicode and is_text
            else None
        )
    strings = [text.encode(errors="surrogateescape") for text in patterns]
    return _compile_strings(strings, options, caseless, caseless and options.unicode, anchors)


def _compile_regex(patterns: "Sequence[str]", options: PatternOptions) -> Pattern:
    from dejafind.match.regex import plan_regex

    plan = plan_regex(patterns, options, FREQUENCIES)

    def matcher_for(program: "ProgramPlan | None", streams: "StreamPlan | None") -> _native.Matcher:
        try:
            return _native.Matcher(
                options.terminator,
                multiline=plan.multiline,
                crlf=options.drops_carriage_return(),
                word=_word_characters() if plan.has_unicode_boundary else (),
                literals=literal_plan(*plan.prefilter) if plan.prefilter else None,
                before_literal=plan.before_literal,
                streams=streams,
                program=program,
                pcre2=plan.pcre2,
            )
        except ValueError as error:
            raise PatternError(f"PCRE2 cannot compile the pattern: {error}") from None

    def requirement(edges: bool) -> "Requirement | None":
        from dejafind.match.requirement import of_tree

        return of_tree(tree, in_record=not multiline, edges=edges) if tree else None

    tree, multiline = plan.tree, plan.multiline  # so that the pattern does not keep the whole plan in memory
    if plan.exact_literals:
        strings, caseless, wide = plan.exact_literals
        pattern = _compile_strings(strings, options, caseless, wide)
    else:
        pattern = Pattern(matcher_for(plan.program, plan.streams), requirement)
    if plan.span_program:
        pattern._span_matcher = matcher_for(plan.span_program, None)
    pattern.can_match_terminator = multiline
    pattern.group_count, pattern.group_names = plan.groups or pattern.matcher.pcre2_groups()
    if plan.depends_on_pcre2:
        pattern.key += _native.pcre2_version()[0].encode()
    if plan.is_corrected:
        pattern.key += _CORRECTED
    return pattern


def _word_characters() -> "Sequence[int]":
    from dejafind.match.unicode_sets import WORD

    return WORD


def _compile_strings(
    strings: list[bytes],
    options: PatternOptions,
    caseless: bool,
    wide: bool,
    anchors: tuple[bool, bool] = (False, False),
) -> Pattern:
    """A pattern that needs only the literal search. See literal_plan for `caseless` and `wide`."""
    at_start, at_end = (True, True) if options.word or options.whole else anchors

    def requirement(edges: bool) -> "Requirement | None":
        from dejafind.match.requirement import of_strings

        start, end = b"\n" * (edges and at_start), b"\n" * (edges and at_end)
        return of_strings([start + string + end for string in strings], wide)

    return _compile_literals(literal_plan(strings, caseless, wide), options, at_start, at_end, requirement)


def _compile_folded(texts: "Sequence[str]", options: PatternOptions) -> Pattern:
    """A pattern for caseless strings with letters beyond ASCII. The kernel folds the text."""
    from dejafind.match.sets import case_variants

    letters = sorted(set("".join(texts)))
    variants = dict(zip(letters, case_variants(letters), strict=True))
    folds = {ord(letter): min(group) for group in variants.values() for letter in group}
    plan = literal_plan([text.translate(folds).encode() for text in texts], True, False)
    for code in sorted(folds):
        plan["folds"] += (
            (code, int.from_bytes(folds[code].encode().lower(), "little")) if code >= 0x80 else ()
        )

    def requirement(edges: bool) -> "Requirement | None":
        from itertools import product

        from dejafind.match.requirement import of_strings

        starts = {text[:3].translate(folds) for text in texts}
        groups = {folds[ord(letter)]: group for letter, group in variants.items()}
        spellings = ("".join(way) for start in starts for way in product(*map(groups.__getitem__, start)))
        return of_strings(map(str.encode, spellings), False) if len(starts) <= MAX_SIMD_LITERALS else None

    is_bounded = options.word or options.whole
    return _compile_literals(plan, options, is_bounded, is_bounded, requirement)


def _compile_literals(
    plan: "LiteralPlan",
    options: PatternOptions,
    at_start: bool,
    at_end: bool,
    requirement: "Callable[[bool], Requirement | None]",
) -> Pattern:
    """Adds to a plan what -w, -x or an anchor asks of the start and the end of a match."""
    if at_start or at_end:
        from dejafind.match.assertions import around_pattern

        (_, first, _), (_, last, _) = around_pattern(options)
        plan["before"], plan["after"] = first if at_start else ANYWHERE, last if at_end else ANYWHERE
    word = _word_characters() if options.word and options.unicode else ()
    crlf = options.drops_carriage_return()
    pattern = Pattern(_native.Matcher(options.terminator, crlf=crlf, word=word, literals=plan), requirement)
    pattern.is_text = not options.word and not options.whole
    return pattern


def literal_plan(strings: list[bytes], caseless: bool, wide: bool) -> "LiteralPlan":
    """Plans a search for strings, none of them empty. Where two match at one place, the earlier wins.

    `caseless` ignores ASCII case. `wide` also lets k and s match U+212A and U+017F, as Unicode folds them.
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
    # Hash as many bytes as most strings have, so that a few short ones do not weaken the filter.
    key_width = min(8, lengths[len(lengths) // 16])

    # Have SIMD compare the offsets with the rarest bytes, and different bytes where there is a choice.
    columns = zip(*[string[:MAX_PROBE_OFFSET] for string in strings[:MAX_SIMD_LITERALS]], strict=False)
    offsets = {bytes(column): offset for offset, column in enumerate(columns)}
    rarest = sorted(offsets, key=lambda column: sum(column.translate(FREQUENCIES)))
    probes = [offsets[column] for column in rarest if offsets[column] < lengths[0]]
    if len(strings) > 16:
        # Neighbours in the sorted list then share a bit of the SIMD tables. They start alike, so the first
        # two offsets pass the least.
        probes.sort(key=lambda offset: offset > 1)

    return {
        "joined": joined,
        "starts": starts,
        "ranks": [ranks[string] for string in strings],
        "caseless": caseless,
        "kelvin": wide and b"k" in joined,
        "long_s": wide and b"s" in joined,
        "folds": [],
        "probes": [*probes, 0, min(lengths[0] // 2, MAX_PROBE_OFFSET), 0][:3],
        "key_width": key_width,
        "before": ANYWHERE,
        "after": ANYWHERE,
        "has_empty": False,
    }
