"""`deja grep`: ripgrep's command line. `parse` freezes it, with the files that it names, for `run`."""

import os

from dejafind import _native
from dejafind.context import Context
from dejafind.dialects.rg_flags import COMMAND as COMMAND
from dejafind.dialects.rg_values import RgFlags, RgRequest
from dejafind.engine.grep import FileListing, GrepSearch
from dejafind.engine.resources import Resources
from dejafind.errors import UsageError, describe, is_shortage
from dejafind.flags import parser
from dejafind.output.grep_printing import GrepPrinter, print_files
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.inputs import Batch, Descriptor
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import CacheSpec, WalkRules
from dejafind.query.statistics import Statistics

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.query.inputs import Operand

_PATTERNS_FROM_STDIN = ("-", True)
_MODES_WITHOUT_MATCHES = ("files", "files-without-match")
_NO_FILES = "no files were searched; --files shows what the ignore rules and filters leave"


def parse(arguments: "Sequence[str]", ctx: Context) -> RgRequest:
    """The request for a command line. The flags of the config file count as if they came first."""
    flags = RgFlags()
    words = parser.parse(COMMAND, arguments, flags)
    if flags.reads_config and (configured := _configured_arguments(flags, ctx)):
        flags = RgFlags()
        words = parser.parse(COMMAND, [*configured, *arguments], flags)
    if flags.mode == "generate":
        raise parser.InfoWanted(COMMAND, flags.generate)
    if flags.mode in ("type-list", "pcre2-version"):
        types = _file_types(flags)[0] if flags.mode == "type-list" else {}
        listed = tuple([(name, tuple(sorted(globs))) for name, globs in sorted(types.items())])
        return RgRequest(query=None, output=GrepOutput(mode=flags.mode), types=listed, messages=True)

    lists_files = flags.mode == "files"
    match = _match_spec(flags, () if lists_files else _take_patterns(flags, words, ctx))
    type_globs = _file_types(flags)[1] if flags.type_changes else ()
    operands = _operands(flags, words, ctx)
    survey = ctx.cwd.survey(operands)
    walks = not survey.are_all_files and (
        operands == (b"",) or any(map(survey.is_directory, range(len(operands))))
    )
    output = _output_spec(flags, match, operands[0] if len(operands) == 1 and not walks else None, ctx)
    # Rules bring in the code of walks and pools, whose imports would be a quarter of the start-up.
    has_rules = (walks or flags.explain) and (lists_files or not _matches_nothing(match))
    query = GrepQuery(
        operands=operands,
        rules=_walk_rules(flags, type_globs) if has_rules else None,
        cache=CacheSpec(starts_indexer=True, **flags.shared_with(CacheSpec)),
        match=match,
        read=ReadSpec(**flags.shared_with(ReadSpec)),
        exact_totals=output.stats,
        output_file=(0, 0) if lists_files else ctx.out.file_identity(),
        **flags.shared_with(GrepQuery),
    )
    reads_input = _PATTERNS_FROM_STDIN in flags.pattern_sources
    request = RgRequest(query=query, output=output, reads_input=reads_input, **flags.shared_with(RgRequest))
    return request.replace(runs_programs=bool(query.read.preprocessor or request.hostname_program))


def _matches_nothing(match: MatchSpec) -> bool:
    """Whether no text could match. ripgrep then checks the patterns, and opens no file."""
    return match.max_count == 0 or not (match.patterns or match.invert)


def _configured_arguments(flags: RgFlags, ctx: Context) -> list[str]:
    path = ctx.variable("RIPGREP_CONFIG_PATH")
    if not path:
        return []
    try:
        lines = [line.strip() for line in ctx.read_file(path).removeprefix(b"\xef\xbb\xbf").split(b"\n")]
    except OSError as error:
        if is_shortage(error):
            raise
        if flags.messages:
            ctx.warn(f"RIPGREP_CONFIG_PATH: {describe(error)}")
        return []
    if any(b"\0" in line for line in lines):
        raise UsageError(f"RIPGREP_CONFIG_PATH: {path}: holds a NUL byte, so it is not a text file in UTF-8")
    return [os.fsdecode(line) for line in lines if line and not line.startswith(b"#")]


def _file_types(flags: RgFlags) -> tuple[dict[str, list[str]], tuple[tuple[bytes, bool], ...]]:
    """The globs of every type, and those that -t and -T choose."""
    from dejafind.match.file_types import FileTypes

    types, chosen = FileTypes(), []
    for change, value in flags.type_changes:
        if change == "add":
            types.add(value)
        elif change == "clear":
            types.clear(value)
        else:
            chosen.append((value, change == "select"))
    return types.globs, tuple(types.choose(chosen))


def _take_patterns(flags: RgFlags, words: list[str], ctx: Context) -> tuple[str, ...]:
    """The patterns of -e and -f, or else the first of `words`, which is removed from the list."""
    if not flags.pattern_sources:
        if not words:
            raise UsageError("expected a pattern to search for")
        return (words.pop(0),)
    if flags.pattern_sources.count(_PATTERNS_FROM_STDIN) + ("-" in words) > 1:
        raise UsageError("standard input can be read only once: for patterns, or as text to search")
    patterns = []
    for text, is_file in flags.pattern_sources:
        patterns += _patterns_in(text, ctx) if is_file else [text]
    return tuple(dict.fromkeys(patterns))


def _patterns_in(path: str, ctx: Context) -> list[str]:
    text = ctx.read_file(None if path == "-" else path).replace(b"\r\n", b"\n")
    try:
        return text.decode().removesuffix("\n").split("\n") if text else []
    except UnicodeDecodeError as error:
        number = text.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{number}: the pattern is not UTF-8; write a byte as (?-u:\\xFF)") from None


def _operands(flags: RgFlags, words: list[str], ctx: Context) -> "tuple[Operand, ...]":
    """What the words name; without any, piped input, or else the current directory."""
    if "" in words:  # it would mean the current directory to the engine
        raise UsageError("a path cannot be empty")
    if not words:
        may_search_stdin = flags.mode != "files" and _PATTERNS_FROM_STDIN not in flags.pattern_sources
        if not (may_search_stdin and ctx.has_piped_input()):
            return (b"",)
    paths = parser.as_paths(words or ["-"])
    if b"-" not in paths:
        return tuple(paths)
    return tuple([Descriptor(b"<stdin>", ctx.stdin) if path == b"-" else path for path in paths])


def _match_spec(flags: RgFlags, patterns: tuple[str, ...]) -> MatchSpec:
    return MatchSpec(
        patterns=patterns,
        before=(flags.around if flags.lines_before is None else flags.lines_before) or 0,
        after=(flags.around if flags.lines_after is None else flags.lines_after) or 0,
        **flags.shared_with(MatchSpec),
    )


def _walk_rules(flags: RgFlags, type_globs: tuple[tuple[bytes, bool], ...]) -> WalkRules:
    from dejafind.dialects.walk_rules import RG_RULES

    globs = [(glob, flags.globs_ignore_case) for glob in flags.plain_globs]
    rules = RG_RULES.replace(**flags.shared_with(WalkRules))
    return rules.replace(
        ignore_names=rules.ignore_names if flags.ignore_dot else (),
        ignore_files=rules.ignore_files if flags.uses_ignore_files else (),
        globs=(*globs, *[(glob, True) for glob in flags.caseless_globs]),
        type_globs=type_globs,
    )


def _output_spec(flags: RgFlags, match: MatchSpec, only_file: "Operand | None", ctx: Context) -> GrepOutput:
    """Decide, as ripgrep does, all that no flag did. `only_file` is set if just one input is searched."""
    given = GrepOutput(**flags.shared_with(GrepOutput))
    is_terminal, mode = ctx.out.is_terminal(), flags.mode
    if mode == "count-matches" and match.invert:
        mode = "count"
    elif mode == "count" and given.only_matching:
        mode = "count-matches"
    column = _given_or(flags.column, given.vimgrep)
    is_read_by_a_person = is_terminal and not isinstance(only_file, Descriptor)
    is_numbered = mode == "json" or is_read_by_a_person or column or given.vimgrep
    output = given.replace(
        mode=mode,
        stats=given.stats or mode == "json",
        heading=_given_or(flags.heading, is_terminal) and not given.vimgrep,
        with_filename=_given_or(flags.with_filename, given.vimgrep or only_file is None),
        column=column,
        line_number=_given_or(flags.line_number, is_numbered),
    )

    in_color = flags.color in ("always", "ansi")
    if flags.color == "auto" and is_terminal:
        in_color = ctx.variable("TERM") not in (None, "dumb") and ctx.variable("NO_COLOR") is None
    if not in_color:
        return output
    from dejafind.output.grep_colors import colors_of

    return output.replace(colors=colors_of(flags.color_settings))


def _given_or(given: bool | None, default: bool) -> bool:
    return default if given is None else given


def run(request: RgRequest, ctx: Context, resources: Resources) -> int:
    """Search and print. The status is 0 if something was found, 1 if nothing was, and 2 after an error."""
    query, output = request.query, request.output
    if query is None:
        return _print_information(request, ctx)
    if request.link_format and output.colors.end:
        from dejafind.output.grep_links import Hyperlinks

        output = output.replace(links=Hyperlinks(request.link_format, request.hostname_program, ctx))
    gives_hints = not output.quiet and ctx.out.is_terminal() and ctx.err.is_terminal()
    tells_skipped = gives_hints and bool(query.rules)
    has_failed = False
    caller = ctx  # for on_error, which would make a reference cycle with the context that holds it

    def on_error(error: Exception) -> None:
        nonlocal has_failed
        if _report(error, request, caller):
            has_failed = True

    ctx = ctx.replace(on_error=on_error, stats=Statistics(counts_walk=tells_skipped or request.explain))

    if output.mode == "files":
        with FileListing(query, ctx, resources) as listing:
            succeeded = print_files(listing, output, ctx)
    else:
        if request.is_offloaded:
            from dejafind.dialects.offloading import offloaded

            resources = offloaded(request, resources, ctx, tell=request.explain)
        printer = GrepPrinter(output, query.match, ctx)
        with GrepSearch(query, printer.format, ctx, resources, printer.drain) as search:
            if _matches_nothing(query.match):
                return 1
            succeeded = printer.print_findings(search)
            if query.operands == (b"",) and not printer.totals.files and not has_failed:
                on_error(UsageError(_NO_FILES))
            if output.stats:
                printer.print_statistics()

    if tells_skipped and not succeeded:
        _tell_skipped(ctx)
    if gives_hints and not (succeeded or query.read.converts or output.mode in _MODES_WITHOUT_MATCHES):
        _suggest_unpacking(query, ctx, resources)
    if request.explain:
        from dejafind.output.explain import explain

        for line in explain(ctx.stats, query.cache):
            ctx.warn(line)
    if succeeded and (output.quiet or not has_failed):
        return 0
    return 2 if has_failed else 1


def _report(error: Exception, request: RgRequest, ctx: Context) -> bool:
    """Print an error that the search passes over, in ripgrep's words. Returns whether it is a failure."""
    from dejafind.match.ignore import IgnoreWarning

    is_failure = not isinstance(error, IgnoreWarning)  # a bad line in an ignore file is only a warning
    if request.messages and (is_failure or request.ignore_messages):
        number = error.errno if isinstance(error, OSError) else None
        ctx.warn(describe(error) + (f" (os error {number})" if number else ""))
    return is_failure


def _tell_skipped(ctx: Context) -> None:
    from dejafind.tree.scopes import SKIPPED_BY_RULES

    if ctx.stats.walk and (count := ctx.stats.walk.total(SKIPPED_BY_RULES)):
        what = "file or directory" if count == 1 else "files and directories"
        ctx.warn(f"nothing found; the ignore and hidden rules skipped {count:,} {what} (-uu does not)")


def _suggest_unpacking(query: GrepQuery, ctx: Context, resources: Resources) -> None:
    """The files are listed again, since an index or a server may have kept the archives from the search."""
    from dejafind.blocks.conversions import archives_in

    unseen = ctx.replace(on_error=lambda _: None, stats=Statistics())
    with FileListing(query.replace(sort=GrepQuery.sort, reverse=False), unseen, resources) as listing:
        for given in listing:
            if isinstance(given, Batch) and 1 in (archives := archives_in(given)):
                path = os.fsdecode(given.split()[archives.index(1)])
                shown = path if path.isprintable() else repr(path)
                ctx.warn(f"nothing found; -z also searches inside compressed files, such as {shown}")
                return


def _print_information(request: RgRequest, ctx: Context) -> int:
    if request.output.mode == "pcre2-version":
        version, has_jit = _native.pcre2_version()
        ctx.say(
            f"PCRE2 {version.split()[0]} is available (JIT is {'available' if has_jit else 'unavailable'})"
        )
        return 0
    ctx.out.write(os.fsencode("".join([f"{name}: {', '.join(globs)}\n" for name, globs in request.types])))
    return 0 if request.types else 1
