"""Carries out a request: compiles the patterns, searches, and prints GNU grep's messages."""

import _signal  # type: ignore[import-not-found]
import os

from dejafind.engine.gnu_grep import GnuGrepSearch
from dejafind.errors import DejaError, LoopError, PatternError, describe
from dejafind.match.posix import syntaxes
from dejafind.match.posix.options import InvalidPatterns, PosixOptions
from dejafind.match.posix.patterns import compile_posix
from dejafind.output.gnu_grep import GnuFormat
from dejafind.output.grep_printing import GrepPrinter
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.statistics import Statistics
from dejafind.scan.grep_plan import BinaryMatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.dialects.gnu_grep.requests import GnuRequest
    from dejafind.engine.resources import Resources
    from dejafind.match.pattern import Pattern
    from dejafind.query.gnu_grep import GnuGrepQuery, GnuMatchSpec

_SYNTAXES = {"basic": syntaxes.GREP, "extended": syntaxes.EGREP, "fixed": syntaxes.FIXED, "perl": 0}
_PCRE2_LIMITS = {  # GNU grep's words for them. Each ends the search.
    "match limit exceeded": "exceeded PCRE's backtracking limit",
    "heap limit exceeded": "exceeded PCRE's heap limit",
    "JIT stack limit reached": "exhausted PCRE JIT stack",
}
_NO_OUTPUT = GrepOutput()


def run(request: "GnuRequest", ctx: "Context", resources: "Resources") -> int:
    """The status is 0 if a line was selected, 1 if none was, and 2 after an error."""
    query = request.query
    if query is None:
        return _print_misuse(request, ctx)
    match = query.match
    if _selects_nothing(match):
        if request.output.mode != "files-without-match":
            return 1
        match = match.replace(sources=(), invert=False, max_count=None, engine="fixed")
        query = query.replace(match=match)
    for warning in request.warnings:
        ctx.warn(f"warning: {warning}")
    try:
        return _search(query, _compile(match, request, ctx), request, ctx, resources)
    except InvalidPatterns as invalid:
        places = _places_of_patterns(request)
        for number, problem in invalid.problems:
            ctx.warn(places[match.sources[number]] + problem)
        return 2
    except BrokenPipeError:  # GNU grep is ended by the signal, and scripts see that in its status
        return -int(_signal.SIGPIPE)


def _print_misuse(request: "GnuRequest", ctx: "Context") -> int:
    assert request.misuse
    if request.misuse.args:
        ctx.warn(request.misuse)
    name = ctx.shim or "deja gnu-grep"
    ctx.note(f"Usage: {name} [OPTION]... PATTERNS [FILE]...\nTry '{name} --help' for more information.")
    return request.misuse.status


def _selects_nothing(match: "GnuMatchSpec") -> bool:
    """Whether that is plain before any file is opened or any pattern compiled."""
    if match.max_count == 0:
        return True
    return match.sources == (b"",) and not match.boundary if match.invert else not match.sources


def _compile(match: "GnuMatchSpec", request: "GnuRequest", ctx: "Context") -> "Pattern":
    options = PosixOptions(
        syntax=_SYNTAXES[match.engine],
        locale=request.locale,
        caseless=match.case == "insensitive",
        word=match.boundary == "word",
        whole=match.boundary == "line",
        terminator=b"\0" if match.null_data else b"\n",
        as_grep=True,
    )
    if match.engine == "perl" and match.sources:
        from dejafind.match.posix.perl import compile_perl

        if len(match.sources) > 1:
            raise PatternError("the -P option only supports a single pattern")
        return compile_perl(match.sources[0], options)
    return compile_posix(match.sources, options, lambda warning: ctx.warn(f"warning: {warning}"))


def _places_of_patterns(request: "GnuRequest") -> dict[bytes, str]:
    """The file and line that each first came from, to start a message; empty for an argument."""
    places: dict[bytes, str] = {}
    for name, text in request.pattern_texts:
        for number, line in enumerate(text.split(b"\n"), 1):
            places.setdefault(line, f"{name}:{number}: " if name else "")
    return places


def _search(
    query: "GnuGrepQuery", pattern: "Pattern", request: "GnuRequest", ctx: "Context", resources: "Resources"
) -> int:
    errors, match = _ErrorPrinter(request, ctx), query.match
    ctx = ctx.replace(on_error=errors.print, stats=Statistics(counts_walk=request.explain))
    format = GnuFormat(
        request.output,
        has_limit=match.max_count is not None,
        checks_encoding=request.locale.is_utf8 and match.binary != "text",
    )
    printer = GrepPrinter(_NO_OUTPUT, match, ctx, format)
    with GnuGrepSearch(query, pattern, format, ctx, resources, printer.drain) as search:
        printer.print_findings(search)
    if request.explain:
        from dejafind.output.explain import explain

        for line in explain(ctx.stats, query.cache):
            ctx.warn(line)
    if printer.totals.matched_files and (format.ends_at_first_result or not errors.has_failed):
        return 0
    return 2 if errors.has_failed else 1


class _ErrorPrinter:
    """Tells of what the search passes over."""

    def __init__(self, request: "GnuRequest", ctx: "Context") -> None:
        assert request.query
        self._ctx = ctx
        self._is_silent = not request.messages
        self._tells_of_binary = request.query.match.binary == "report"
        self._implied_root = "./" if request.query.operands == (b"",) else ""  # which is not shown
        self.has_failed = False

    def print(self, error: Exception) -> None:
        if isinstance(error, BinaryMatch):
            if self._tells_of_binary:
                self._ctx.warn(f"{os.fsdecode(error.path)}: binary file matches")
            return
        path, gave_up, reason = str(error).rpartition(": PCRE2 gave up on this pattern: ")
        if gave_up and isinstance(error, DejaError):
            raise DejaError(f"{path}: {_PCRE2_LIMITS.get(reason, reason)}")
        if isinstance(error, LoopError):
            message = f"{error.path}: warning: recursive directory loop"
        else:
            message, self.has_failed = describe(error), True
        if not self._is_silent:
            self._ctx.warn(message.removeprefix(self._implied_root))
