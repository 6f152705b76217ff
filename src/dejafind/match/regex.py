"""Compiles a pattern that is more than plain text.

A matcher has up to three stages: a search for literals that every match needs (needs.py), an automaton
(program.py), and PCRE2 (backtracking.py). The automaton decides wherever it can, because it means what
ripgrep's does and takes linear time; PCRE2 alone is half as fast without a literal, and can take for ever.
"""

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import sets
from dejafind.match.nodes import (
    READS_BYTES,
    READS_CHARACTERS,
    Around,
    Backreference,
    Choice,
    Concat,
    Look,
    Node,
    OneOf,
    Repeat,
    Text,
)
from dejafind.match.parser import Parser
from dejafind.match.pattern import Options, Pattern, compile_strings
from dejafind.match.program import build_program
from dejafind.match.required_literals import plan_prefilter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind._native import Pcre2Plan
    from dejafind.match.pattern import Requirement

# Of Unicode 17. fd knows them as capitals but not as letters, and so \W makes it mind case, as \w does.
_NEW_CAPITALS = (0xA7CE, 0xA7D2, 0xA7D4)

# Added to the key of a pattern whose results may differ from those of release 0.1.0, so that no search reuses
# a "no match" that the release stored.
_CORRECTED = b"revision 2"


def compile_regex(patterns: "Sequence[str]", options: Options) -> Pattern:
    try:
        return (_compile_pcre2 if options.syntax == "pcre2" else _compile_ours)(patterns, options)
    except RecursionError:
        raise PatternError("regex parse error: the pattern is nested too deeply") from None


def _compile_ours(patterns: "Sequence[str]", options: Options) -> Pattern:
    parser = Parser(patterns, options, caseless=options.case == "insensitive")
    if options.case == "smart" and _may_ignore_case(parser):
        parser = Parser(patterns, options, caseless=True)
    tree = parser.tree
    if options.word or options.whole:
        from dejafind.match.assertions import around_pattern

        before, after = around_pattern(options)
        tree = Concat([Look(*before), tree, Look(*after)])
    nodes = tree.walk()
    backtracks = any(isinstance(node, Around | Backreference) for node in nodes)
    reachable = _reachable(tree)
    if options.refuse_nul and not backtracks:
        _refuse(reachable, b"\0", "a NUL marks a file as binary unless -a (--text) is given")
    multiline = options.multiline and (
        backtracks or any(_meets(node, options.terminator) for node in reachable)
    )
    if not options.multiline:
        breaks = b"\r\n" if options.drops_carriage_return() else options.terminator
        if not backtracks and not options.names:
            _refuse(reachable, breaks, "a match stays on one line unless -U (--multiline) is given")
        _leave_out(nodes, breaks)

    # Release 0.1.0 took a terminator or an anchor under {0} for one that can match.
    unreachable = set(nodes).difference(reachable) if len(reachable) < len(nodes) else ()
    is_corrected = any(_meets(node, options.terminator) or _meets(node, b"\0") for node in unreachable)

    pattern = None if multiline else _compile_if_text(parser.tree, options)
    if pattern is None:
        pcre2 = None
        if backtracks:
            from dejafind.match.backtracking import plan_from_tree

            pcre2 = plan_from_tree(tree, _reads(nodes), parser.group_names)
        pattern = _assemble(tree, pcre2, options, multiline)
        if not options.crlf and _reanchor_for_spans(nodes):
            pattern._span_matcher = _assemble(tree, pcre2, options, multiline).matcher
            is_corrected = True
        # It also hid a line's last carriage return from the NFA, which only such patterns fall back on.
        is_corrected |= options.drops_carriage_return() and _may_need_nfa(nodes)
    pattern.group_count, pattern.group_names = parser.group_count, parser.group_names
    if backtracks or parser.used_properties:
        pattern.key = _native.pcre2_version()[0].encode()
    if is_corrected:
        pattern.key += _CORRECTED
    return pattern


def _may_need_nfa(nodes: list[Node]) -> bool:
    """Whether some text can make the DFA leave a record to the NFA: see dfa_scan in native/match/dfa.c."""
    return _reads(nodes) == READS_BYTES | READS_CHARACTERS or any(
        isinstance(node, Look) and node.unicode for node in nodes
    )


def _compile_pcre2(patterns: "Sequence[str]", options: Options) -> Pattern:
    from dejafind.match.backtracking import is_caseless, plan_as_given

    caseless = is_caseless(patterns, options.case)
    pcre2 = plan_as_given(patterns, options, caseless)
    try:
        # Most such patterns use only syntax that we share, and then our stages can go in front.
        tree = Parser(patterns, options, caseless).tree if options.unicode else None
        pattern = _assemble(tree, pcre2, options, options.multiline)
    except PatternError:
        pattern = _assemble(None, pcre2, options, options.multiline)
    pattern.group_count, pattern.group_names = pattern.matcher.pcre2_groups()
    pattern.key = _native.pcre2_version()[0].encode()
    return pattern


def _assemble(tree: Node | None, pcre2: "Pcre2Plan | None", options: Options, multiline: bool) -> Pattern:
    program = literals = None
    word: sets.Set = ()
    if tree:
        nodes = tree.walk()
        program = build_program(tree, _reads(nodes))
        literals = plan_prefilter(tree, in_record=not multiline)
        if any(isinstance(node, Look) and node.unicode for node in nodes):
            from dejafind.match.unicode_sets import WORD

            word = WORD
    try:
        matcher = _native.Matcher(
            options.terminator,
            multiline=multiline,
            crlf=options.drops_carriage_return(),
            word=word,
            literals=literals,
            program=program,
            pcre2=pcre2,
        )
    except ValueError as error:
        raise PatternError(f"PCRE2 cannot compile the pattern: {error}") from None

    def requirement() -> "Requirement | None":
        from dejafind.match.requirement import of_tree

        return of_tree(tree, in_record=not multiline) if tree else None

    pattern = Pattern(matcher, requirement)
    pattern.can_match_terminator = multiline
    return pattern


def _compile_if_text(tree: Node, options: Options) -> Pattern | None:
    """The literal search is the whole answer where escapes hid that the pattern is only text."""
    branches = tree.parts if isinstance(tree, Choice) else [tree]
    texts = [branch for branch in branches if isinstance(branch, Text)]
    if len(texts) < len(branches) or len({(text.caseless, text.unicode) for text in texts}) > 1:
        return None
    if any(options.terminator in text.data for text in texts):
        return None
    caseless = texts[0].caseless
    return compile_strings([text.data for text in texts], options, caseless, caseless and texts[0].unicode)


def _reanchor_for_spans(nodes: list[Node]) -> bool:
    """Lets each ^ and $ under (?R) match after a carriage return that ends a line. False if none changed.

    ripgrep selects a line with its line feed in view, but finds the matches in it with that cut off.
    """
    changed = False
    for node in nodes:
        if isinstance(node, Look) and node.name.endswith("R"):
            from dejafind.match.assertions import anchor

            _, mask, _ = anchor(node.name[0] == "^", lines=True, crlf=True)
            changed |= mask != node.mask
            node.mask = mask
    return changed


def _reachable(tree: Node) -> list[Node]:
    """The nodes that can take part in a match, which those under {0} cannot."""
    nodes = [tree]
    for node in nodes:
        if not (isinstance(node, Repeat) and node.most == 0):
            nodes += node.parts
    return nodes


def _reads(nodes: list[Node]) -> int:
    reads = 0
    for node in nodes:
        reads |= node.reads()
    return reads


def asks_for_case(pattern: str) -> bool:
    """Whether fd's smart case would mind case for this regex."""
    options = Options(syntax="regex", terminator=b"\0", names=True, dotall=True, unicode=True)
    options.multiline = options.crlf = options.refuse_nul = False
    return not _may_ignore_case(Parser([pattern], options, caseless=False))


def _may_ignore_case(parser: Parser) -> bool:
    """Smart case. ripgrep looks at the characters that were written, fd at what the pattern came to."""
    if not parser.options.names:
        written = "".join(parser.literals)
        return bool(written) and not any(map(str.isupper, written))
    for node in parser.tree.walk():
        if isinstance(node, Text) and any(map(str.isupper, node.data.decode(errors="replace"))):
            return False
        ranges = sets.ranges(node.members) if isinstance(node, OneOf) else ()
        if any(
            chr(start).isupper() or chr(end - 1).isupper() or start in _NEW_CAPITALS for start, end in ranges
        ):
            return False
    return True


def _meets(node: Node, terminator: bytes) -> bool:
    """Whether a node makes ripgrep search many lines at once under -U. An anchor is enough."""
    if isinstance(node, Look):
        return terminator == b"\n" and node.name[0] in "^$"
    if isinstance(node, OneOf):
        return sets.holds(node.members, terminator[0])
    return isinstance(node, Text) and terminator in node.data


def _refuse(nodes: list[Node], unmatchable: bytes, why: str) -> None:
    for node in nodes:
        for byte in unmatchable:
            if (isinstance(node, Text) and byte in node.data) or (
                isinstance(node, OneOf) and node.members == (byte, byte + 1)
            ):
                name = repr(chr(byte))[1:-1].replace("x00", "0")
                raise PatternError(f'the literal "{name}" is not allowed in a regex: {why}')


def _leave_out(nodes: list[Node], breaks: bytes) -> None:
    """Takes line breaks out of every set. The automaton never reads a terminator, but literals might."""
    for node in nodes:
        if isinstance(node, OneOf) and (
            inside := [byte for byte in breaks if sets.holds(node.members, byte)]
        ):
            node.members = sets.symmetric_difference(node.members, sets.of_codes(inside))
