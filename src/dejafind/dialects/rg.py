"""`deja grep`, the dialect of ripgrep. rg_arguments.py makes the request, and this carries it out."""

import os

from dejafind import _native
from dejafind.context import Context
from dejafind.dialects.rg_arguments import RgRequest, matches_nothing
from dejafind.dialects.rg_arguments import parse as parse
from dejafind.dialects.rg_flags import COMMAND as COMMAND
from dejafind.engine.grep import FileListing, GrepSearch
from dejafind.engine.resources import Resources
from dejafind.errors import UsageError, describe
from dejafind.output.grep_printing import GrepPrinter, print_files
from dejafind.query.statistics import Statistics

_NO_FILES = "no files were searched; --files shows what the ignore rules and filters leave"


def run(request: RgRequest, ctx: Context, resources: Resources) -> int:
    """Search and print. The status is 0 if something was found, 1 if nothing was, and 2 after an error."""
    query, output = request.query, request.output
    if query is None:
        return _print_information(request, ctx)
    if request.link_format:
        from dejafind.output.grep_links import Hyperlinks

        output = output.replace(links=Hyperlinks(request.link_format, request.hostname_program, ctx))
    tells_skipped = bool(query.rules) and not output.quiet and ctx.out.is_terminal() and ctx.err.is_terminal()
    errors = _ErrorReporter(request, ctx)
    ctx = ctx.replace(on_error=errors.report, stats=Statistics(counts_walk=tells_skipped or request.explain))

    if output.mode == "files":
        with FileListing(query, ctx, resources) as listing:
            succeeded = print_files(listing, output, ctx)
    else:
        if request.is_offloaded:
            from dejafind.dialects.offloading import offloaded

            resources = offloaded(request, resources, ctx, tell=request.explain)
        printer = GrepPrinter(output, query.match, ctx)
        with GrepSearch(query, printer.format, ctx, resources) as search:
            if matches_nothing(query.match):
                return 1
            succeeded = printer.print_findings(search)
            if query.operands == (b"",) and not printer.totals.files and not errors.has_failed:
                errors.report(UsageError(_NO_FILES))
            if output.stats:
                printer.print_statistics()

    if tells_skipped and not succeeded:
        _tell_skipped(ctx)
    if request.explain:
        from dejafind.output.explain import explain

        for line in explain(ctx.stats, query.cache):
            ctx.warn(line)
    if succeeded and (output.quiet or not errors.has_failed):
        return 0
    return 2 if errors.has_failed else 1


class _ErrorReporter:
    """Prints the errors that a search passes over, in ripgrep's words, and remembers them for the status."""

    def __init__(self, request: RgRequest, ctx: Context) -> None:
        self._request = request
        self._ctx = ctx
        self.has_failed = False  # a bad line in an ignore file is only a warning

    def report(self, error: Exception) -> None:
        from dejafind.match.ignore import IgnoreWarning

        is_warning = isinstance(error, IgnoreWarning)
        self.has_failed |= not is_warning
        if self._request.messages and (self._request.ignore_messages or not is_warning):
            number = error.errno if isinstance(error, OSError) else None
            self._ctx.warn(describe(error) + (f" (os error {number})" if number else ""))


def _tell_skipped(ctx: Context) -> None:
    from dejafind.tree.scopes import SKIPPED_BY_RULES

    if ctx.stats.walk and (count := ctx.stats.walk.total(SKIPPED_BY_RULES)):
        what = "file or directory" if count == 1 else "files and directories"
        ctx.warn(f"nothing found; the ignore and hidden rules skipped {count:,} {what} (-uu does not)")


def _print_information(request: RgRequest, ctx: Context) -> int:
    if request.output.mode == "pcre2-version":
        version, has_jit = _native.pcre2_version()
        ctx.say(
            f"PCRE2 {version.split()[0]} is available (JIT is {'available' if has_jit else 'unavailable'})"
        )
        return 0
    ctx.out.write(os.fsencode("".join([f"{name}: {', '.join(globs)}\n" for name, globs in request.types])))
    return 0 if request.types else 1
