"""Builds the matcher of patterns that are more than plain text, from the stages that match/regex.py plans."""

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import Assertion, Backreference, Choice, Concat, Node, OneOf, Text, choice
from dejafind.match.pattern import FREQUENCIES, Pattern, literal_plan
from dejafind.match.posix.options import InvalidPatterns
from dejafind.match.posix.parser import BARE_CLASS, TOO_BIG, Parser, assertion
from dejafind.match.posix.strings import compile_strings
from dejafind.match.program import build_program
from dejafind.match.regex import RegexPlan, reads_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.match.posix.options import PosixOptions
    from dejafind.match.requirement import Requirement

_MOST_UNFACTORED = 100  # alternatives. Fewer may have literals that the prefilter can search for.


def compile_regexes(
    patterns: "Sequence[bytes]", options: "PosixOptions", warn: "Callable[[str], None]"
) -> Pattern:
    """As patterns.compile_posix, but for the key."""
    try:
        return _compile(patterns, options, warn)
    except RecursionError:
        raise PatternError("stack overflow") from None


def _compile(patterns: "Sequence[bytes]", options: "PosixOptions", warn: "Callable[[str], None]") -> Pattern:
    parsers = _parse_all(patterns, options)
    tree = choice([parser.tree for parser in parsers])
    if not options.as_grep:
        return _compile_tree(tree, options)
    dfa_parsers = [
        Parser(pattern, options, as_dfa=True) if parser.is_ambiguous else parser
        for pattern, parser in zip(patterns, parsers, strict=True)
    ]
    for warning in [warning for parser in dfa_parsers for warning in parser.warnings]:
        if warning == BARE_CLASS:
            raise PatternError(warning)
        warn(warning)
    has_wide_boundary = options.word and not options.whole and options.locale.is_utf8
    if dfa_parsers != parsers and all(parser.suits_dfa for parser in parsers) and not has_wide_boundary:
        selecting = _compile_tree(choice([parser.tree for parser in dfa_parsers]), options)
    elif any(parser.skips_brace for parser in parsers):
        # A line must suit both readings. To regex.h alone, `{\s*$` is `\s*$` and matches every line.
        rough = choice([Parser(source, options, as_dfa=True).tree for source in patterns])
        rough = rough if has_wide_boundary else _bounded(rough, options)
        selecting = _compile_stages(rough, _bounded(tree, options), options)
    else:
        return _compile_tree(tree, options)
    selecting._span_matcher = _compile_tree(tree, options.replace(whole=False)).matcher
    return selecting


def _parse_all(patterns: "Sequence[bytes]", options: "PosixOptions") -> list[Parser]:
    parsers, problems = [], []
    for number, pattern in enumerate(patterns):
        try:
            parsers.append(Parser(pattern, options))
        except PatternError as error:
            problems.append((number, str(error)))
    if problems:
        raise InvalidPatterns(problems)
    return parsers


def _compile_tree(tree: Node, options: "PosixOptions") -> Pattern:
    if pattern := _compile_if_strings(tree, options):
        return pattern
    if isinstance(tree, Choice) and len(tree.parts) > _MOST_UNFACTORED:
        from dejafind.match.posix.factoring import factored

        tree = factored(tree.parts)
    tree = _bounded(tree, options)
    return _compile_stages(tree, tree, options)


def _bounded(tree: Node, options: "PosixOptions") -> Node:
    """The tree with the assertions of -w or -x around it."""
    if not (options.word or options.whole):
        return tree
    before, after = ("^", "$") if options.whole else ("start-half", "end-half")
    return Concat([assertion(before, options.locale), tree, assertion(after, options.locale)])


def _compile_stages(tree: Node, confirming: Node, options: "PosixOptions") -> Pattern:
    """An automaton runs `tree`. Backtracking then runs `confirming`, if that asks for more."""
    locale, terminator = options.locale, options.terminator
    nodes = tree.walk() + (confirming.walk() if confirming is not tree else [])
    for node in nodes:  # otherwise a required literal could hold a terminator
        if isinstance(node, OneOf) and sets.holds(node.members, terminator[0]):
            node.members = sets.symmetric_difference(node.members, sets.of_codes(terminator))
    plan = RegexPlan(multiline=False)
    try:
        plan.add_automaton(tree, terminator, FREQUENCIES)
    except PatternError:
        raise PatternError(TOO_BIG) from None
    assert plan.program
    has_backreferences = any(isinstance(node, Backreference) for node in nodes)
    uppers = locale.uppers() if has_backreferences and options.caseless else {}
    word = locale.word() if any(isinstance(node, Assertion) and node.unicode for node in nodes) else ()
    backtracking = None
    if has_backreferences or confirming is not tree:
        backtracking = build_program(confirming, reads_of(confirming.walk()), keeps_backreferences=True)
    matcher = _native.Matcher(
        terminator,
        posix=True,
        word=word,
        literals=literal_plan(*plan.prefilter) if plan.prefilter else None,
        before_literal=plan.before_literal,
        streams=plan.streams,
        program=plan.program,
        backreferences=(backtracking, [code for pair in uppers.items() for code in pair], locale.is_utf8)
        if backtracking
        else None,
    )

    def requirement(edges: bool) -> "Requirement | None":
        from dejafind.match.requirement import of_tree

        return of_tree(tree, in_record=True, edges=edges)

    pattern = Pattern(matcher, requirement)
    bounds = (backtracking or plan.program)["bounds"]
    pattern.key = b"%x" % hash((word, *bounds, *uppers))  # the locale's tables may change
    return pattern


def _compile_if_strings(tree: Node, options: "PosixOptions") -> Pattern | None:
    """Compiles a tree that turns out to be only strings, perhaps between ^ and $."""
    parts = list(tree.parts) if isinstance(tree, Concat) and not options.word else [tree]
    names = [part.name if isinstance(part, Assertion) else "" for part in parts]
    at_start, at_end = names[:1] == ["^"], names[-1:] == ["$"]
    branches = parts[at_start : len(parts) - at_end]
    if len(branches) != 1:
        return None
    strings = []
    for branch in branches:
        if isinstance(branch, Choice):
            branches += branch.parts
        elif isinstance(branch, Text):
            strings.append(branch.data)
        else:
            return None
    return compile_strings(strings, options, (at_start, at_end))
