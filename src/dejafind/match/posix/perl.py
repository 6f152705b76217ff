"""Compiles a pattern of GNU grep -P. PCRE2 decides, behind our own stages if we can parse the pattern too."""

from dejafind import _native
from dejafind.errors import PatternError
from dejafind.match import PatternOptions
from dejafind.match.backtracking import CASELESS, DOLLAR_AT_END_ONLY, UCP, UTF
from dejafind.match.parser import Parser
from dejafind.match.pattern import FREQUENCIES, Pattern, literal_plan
from dejafind.match.regex import RegexPlan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.match.posix.options import PosixOptions
    from dejafind.match.requirement import Requirement


def compile_perl(source: bytes, options: "PosixOptions") -> Pattern:
    """Raises PatternError with PCRE2's message. The syntax in `options` plays no part."""
    is_utf8 = options.locale.is_utf8
    flags = DOLLAR_AT_END_ONLY | CASELESS * options.caseless | (UTF | UCP) * is_utf8
    verbs, body = _split_verbs(_with_ascii_digits(source) if is_utf8 and b"\\" in source else source)
    plan = _stages(body, options) if not verbs else RegexPlan(multiline=False)
    if options.whole or options.word:
        before, after = (b"^(?:", b"\\E)$") if options.whole else (rb"(?<!\w)(?:", rb"\E)(?!\w)")
        body = before + body + after
    try:
        matcher = _native.Matcher(
            options.terminator,
            literals=literal_plan(*plan.prefilter) if plan.prefilter else None,
            streams=plan.streams,
            program=plan.program,
            pcre2=(verbs + body, flags, b"\\G" not in source and b"(*" not in source),
        )
    except ValueError as error:
        raise PatternError(str(error)) from None
    tree = plan.tree

    def requirement(edges: bool) -> "Requirement | None":
        from dejafind.match.requirement import of_tree

        return of_tree(tree, in_record=True, edges=edges) if tree else None

    pattern = Pattern(matcher, requirement)
    pattern.key = repr(("perl", _native.pcre2_version()[0], flags, options.terminator, verbs + body)).encode()
    return pattern


def _stages(source: bytes, options: "PosixOptions") -> RegexPlan:
    """The stages that rule out text before PCRE2 sees it; none if the pattern has syntax that we lack."""
    plan, is_utf8 = RegexPlan(multiline=False), options.locale.is_utf8
    # Among bytes, PCRE2 takes \xe9 and \p{L} for Latin-1.
    if not is_utf8 and (not source.isascii() or any(part in source for part in (b"\\x", b"\\p", b"\\P"))):
        return plan
    ours = PatternOptions(syntax="pcre2", terminator=options.terminator, unicode=is_utf8)
    try:
        # \K moves the start of a match, and does not decide whether there is one.
        text = source.decode() if b"\\\\" in source else source.decode().replace("\\K", "(?:)")
        plan.add_automaton(Parser([text], ours, options.caseless).tree, options.terminator, FREQUENCIES)
    except (PatternError, UnicodeDecodeError, RecursionError):
        pass
    return plan


def _split_verbs(source: bytes) -> tuple[bytes, bytes]:
    """The settings such as (*UTF) that must stay at the start, and the rest."""
    at = 0
    while source.startswith(b"(*", at) and (end := source.find(b")", at)) > 0 and source[at:end].isupper():
        at = end + 1
    return source[:at], source[at:]


def _with_ascii_digits(source: bytes) -> bytes:
    """Spells out \\d and \\D, which GNU grep keeps to ASCII. PCRE2 has an option for that only from 10.43."""
    parts, at, class_start = [], 0, -1
    while at < len(source):
        end = at + 1
        if source.startswith(b"\\Q", at):
            end = source.find(b"\\E", at) + 2 if b"\\E" in source[at:] else len(source)
        elif source.startswith(b"\\", at):
            end += 1 + source.startswith(b"c", end)
        elif class_start < 0 and source.startswith(b"[", at):
            end = class_start = end + source.startswith(b"^", end)
        elif class_start >= 0 and source.startswith(b"[:", at) and b":]" in source[at : at + 11]:
            end = source.find(b":]", at) + 2
        elif source.startswith(b"]", at) and at > class_start:
            class_start = -1
        token = source[at:end]
        if token == b"\\d":
            token = b"[0-9]" if class_start < 0 else b"0-9"
        elif token == b"\\D":
            token = b"[^0-9]" if class_start < 0 else rb"\x00-/:-\x{10ffff}"
        parts.append(token)
        at = end
    return b"".join(parts)
