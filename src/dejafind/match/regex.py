"""Plans the matcher of a pattern that is more than plain text. pattern.py builds it.

A matcher has up to four stages: a search for literals that every match holds (required_literals.py), one for
its classes of bytes (bit_streams.py), an automaton (program.py), and PCRE2 (backtracking.py). The automaton
decides wherever it can, because it means what ripgrep's does and takes linear time. PCRE2 alone is much
slower without a literal, and can take exponential time.
"""

from dejafind._native import READS_BYTES, READS_CHARACTERS
from dejafind.errors import PatternError
from dejafind.match import PatternOptions, sets
from dejafind.match.bit_streams import plan_streams
from dejafind.match.nodes import (
    Assertion,
    Backreference,
    Choice,
    Concat,
    LookAround,
    Node,
    OneOf,
    Repeat,
    Text,
)
from dejafind.match.parser import Parser
from dejafind.match.program import build_program
from dejafind.match.remembering import remembered
from dejafind.match.required_literals import choose_prefilter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind._native import Pcre2Plan, ProgramPlan, StreamPlan
    from dejafind.match.required_literals import Literals

MAX_REGEXES = 50_000

# Capitals that are new in Unicode 17. fd knows them as capitals but not as word characters, so they start
# ranges of \W, which therefore turns smart case off as \w does.
_NEW_CAPITALS = (0xA7CE, 0xA7D2, 0xA7D4)


class RegexPlan:
    """The stages of a matcher, each of which may be absent, and what parsing found out about the pattern."""

    def __init__(self, multiline: bool) -> None:
        self.multiline = multiline  # whether a match may hold a terminator
        self.exact_literals: Literals | None = None  # if the pattern is only these; then it has no stages
        self.tree: Node | None = None
        self.prefilter: Literals | None = None
        self.before_literal = (
            -1
        )  # the most bytes that a match holds before the prefilter's; -1 for any number
        self.streams: StreamPlan | None = None
        self.program: ProgramPlan | None = None
        self.span_program: ProgramPlan | None = None  # if finding the matches in a line needs another
        self.pcre2: Pcre2Plan | None = None
        self.has_unicode_boundary = False
        self.groups: tuple[int, dict[str, int]] | None = None  # their count and names; None to ask PCRE2
        self.depends_on_pcre2 = False
        self.is_corrected = False  # whether release 0.1.0 may have given other results

    def add_automaton(self, tree: Node, terminator: bytes, frequencies: bytes) -> None:
        """Adds the automaton for a tree, and its prefilters. If it raises PatternError, nothing is added."""
        nodes = tree.walk()
        self.program = build_program(tree, reads_of(nodes))
        self.tree = tree
        self.prefilter, self.before_literal = choose_prefilter(tree, not self.multiline, frequencies) or (
            None,
            -1,
        )
        self.streams = plan_streams(tree, terminator, self.multiline)
        self.has_unicode_boundary = any(isinstance(node, Assertion) and node.unicode for node in nodes)


def _is_small(plan: RegexPlan) -> bool:
    """Whether a plan takes no more than about 100 kB."""
    program = plan.program
    return bool(program and len(program["code"]) + len(program["bounds"]) < 4000)


def plan_regex(patterns: "Sequence[str]", options: PatternOptions, frequencies: bytes) -> RegexPlan:
    """Plans a matcher, or raises PatternError. `frequencies` says how common each byte is."""
    if len(patterns) > MAX_REGEXES and options.syntax != "fixed":
        _refuse_too_many(patterns)
    is_short = sum(map(len, patterns)) < 500
    return (_remembered_plan if is_short else _plan)(tuple(patterns), options, frequencies)


def _refuse_too_many(patterns: "Sequence[str]") -> None:
    """Raises PatternError if over MAX_REGEXES of the patterns have an operator or a class."""
    import re

    count = sum(
        1 for _ in filter(re.compile(r"(?:[^\\.+*?(\[{^$]|\\[^dswDSWbBpP])*+.", re.S).match, patterns)
    )
    if count > MAX_REGEXES:
        raise PatternError(
            f"{count:,} regexes are too many: the limit is {MAX_REGEXES:,}; plain text (-F) has none"
        )


def _plan(patterns: "Sequence[str]", options: PatternOptions, frequencies: bytes) -> RegexPlan:
    try:
        return (_plan_pcre2 if options.syntax == "pcre2" else _plan_default)(patterns, options, frequencies)
    except RecursionError:
        raise PatternError("regex parse error: the pattern is nested too deeply") from None


_remembered_plan = remembered(_plan, _is_small)


def _plan_default(patterns: "Sequence[str]", options: PatternOptions, frequencies: bytes) -> RegexPlan:
    parser = Parser(patterns, options, caseless=options.case == "insensitive")
    if options.case == "smart" and _may_ignore_case(parser):
        parser = Parser(patterns, options, caseless=True)
    tree = parser.tree
    if options.word or options.whole:
        from dejafind.match.assertions import around_pattern

        before, after = around_pattern(options)
        tree = Concat([Assertion(*before), tree, Assertion(*after)])
    nodes = tree.walk()
    backtracks = any(isinstance(node, LookAround | Backreference) for node in nodes)
    reachable = _reachable(tree)
    if options.refuse_nul and not backtracks:
        _refuse(reachable, b"\0", "a NUL marks a file as binary unless -a (--text) is given")
    multiline = options.multiline and (
        backtracks or any(_forces_multiline(node, options.terminator) for node in reachable)
    )
    if not options.multiline:
        breaks = b"\r\n" if options.drops_carriage_return() else options.terminator
        if not backtracks and not options.names:
            _refuse(reachable, breaks, "a match stays on one line unless -U (--multiline) is given")
        _remove_from_sets(nodes, breaks)

    plan = RegexPlan(multiline)
    plan.groups = parser.group_count, parser.group_names
    plan.depends_on_pcre2 = backtracks or parser.used_properties
    literals = _exact_literals(parser.tree)
    if literals and multiline and tree is parser.tree:  # then the search for them is the only stage
        plan.tree, plan.prefilter = tree, literals
        plan.is_corrected = _is_corrected(plan, options, nodes, reachable)
        return plan
    if literals and not multiline and not any(options.terminator in string for string in literals[0]):
        plan.exact_literals = literals
        return plan
    if backtracks:
        from dejafind.match.backtracking import plan_from_tree

        plan.pcre2 = plan_from_tree(tree, reads_of(nodes), parser.group_names)
    plan.add_automaton(tree, options.terminator, frequencies)
    if not options.crlf and _reanchor_for_spans(nodes):
        plan.span_program = build_program(tree, reads_of(nodes))
    plan.is_corrected = _is_corrected(plan, options, nodes, reachable)
    return plan


def _plan_pcre2(patterns: "Sequence[str]", options: PatternOptions, frequencies: bytes) -> RegexPlan:
    from dejafind.match.backtracking import is_caseless, plan_as_given

    caseless = is_caseless(patterns, options.case)
    plan = RegexPlan(options.multiline)
    plan.pcre2 = plan_as_given(patterns, options, caseless)
    plan.depends_on_pcre2 = True
    try:
        # Most such patterns use only syntax that we share, and then our stages can go in front of PCRE2.
        if options.unicode:
            plan.add_automaton(Parser(patterns, options, caseless).tree, options.terminator, frequencies)
    except PatternError:
        pass
    return plan


def _is_corrected(plan: RegexPlan, options: PatternOptions, nodes: list[Node], reachable: list[Node]) -> bool:
    """Whether one of three faults of release 0.1.0 can affect the pattern.

    That release lost (?R)^ after a line's last carriage return. Under --crlf it hid that carriage return from
    the NFA, to which the DFA leaves some records. And it counted a terminator, NUL or anchor under {0}.
    """
    may_need_nfa = plan.has_unicode_boundary or reads_of(nodes) == READS_BYTES | READS_CHARACTERS
    unreachable = set(nodes).difference(reachable) if len(reachable) < len(nodes) else ()
    return (
        plan.span_program is not None
        or (options.drops_carriage_return() and may_need_nfa)
        or any(_forces_multiline(node, byte) for node in unreachable for byte in (options.terminator, b"\0"))
    )


def _exact_literals(tree: Node) -> "Literals | None":
    """The strings of a pattern that turns out to be only text once its escapes are read."""
    branches = tree.parts if isinstance(tree, Choice) else [tree]
    texts = [branch for branch in branches if isinstance(branch, Text)]
    if len(texts) < len(branches) or len({(text.caseless, text.unicode) for text in texts}) > 1:
        return None
    caseless = texts[0].caseless
    return [text.data for text in texts], caseless, caseless and texts[0].unicode


def _reanchor_for_spans(nodes: list[Node]) -> bool:
    """Lets each ^ and $ under (?R) match after a carriage return that ends a line. False if none changed.

    ripgrep selects a line with its line feed in view, but finds the matches in it with that cut off.
    """
    changed = False
    for node in nodes:
        if isinstance(node, Assertion) and node.name.endswith("R"):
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


def reads_of(nodes: list[Node]) -> int:
    """How a program for these nodes reads text: see Node.reads."""
    reads = 0
    for node in nodes:
        reads |= node.reads()
    return reads


def asks_for_case(pattern: str) -> bool:
    """Whether fd's smart case makes this regex case-sensitive."""
    options = PatternOptions(terminator=b"\0", names=True, dotall=True)
    return not _may_ignore_case(Parser([pattern], options, caseless=False))


def _may_ignore_case(parser: Parser) -> bool:
    """Applies smart case. ripgrep looks for capitals in what was typed, and fd in the parsed tree."""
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


def _forces_multiline(node: Node, terminator: bytes) -> bool:
    """Whether a node makes ripgrep search many lines at once under -U. An anchor is enough."""
    if isinstance(node, Assertion):
        return terminator == b"\n" and node.name[0] in "^$"
    if isinstance(node, OneOf):
        return sets.holds(node.members, terminator[0])
    return isinstance(node, Text) and terminator in node.data


def _refuse(nodes: list[Node], unmatchable: bytes, why: str) -> None:
    """Raises PatternError if a node can match only with one of these bytes."""
    for node in nodes:
        for byte in unmatchable:
            if (isinstance(node, Text) and byte in node.data) or (
                isinstance(node, OneOf) and node.members == (byte, byte + 1)
            ):
                name = repr(chr(byte))[1:-1].replace("x00", "0")
                raise PatternError(f'the literal "{name}" is not allowed in a regex: {why}')


def _remove_from_sets(nodes: list[Node], breaks: bytes) -> None:
    """Takes line breaks out of every set. Otherwise a required literal could hold a terminator."""
    for node in nodes:
        if isinstance(node, OneOf) and (
            inside := [byte for byte in breaks if sets.holds(node.members, byte)]
        ):
            node.members = sets.symmetric_difference(node.members, sets.of_codes(inside))
