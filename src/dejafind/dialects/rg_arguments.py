"""Freezes the command line of `deja grep`, and the files that it names, into a request."""

import os
import stat

from dejafind.context import Context
from dejafind.dialects.request import Request
from dejafind.dialects.rg_flags import COMMAND
from dejafind.dialects.rg_values import RgFlags
from dejafind.errors import UsageError, describe, is_shortage
from dejafind.flags import parser
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.inputs import Descriptor
from dejafind.query.specs import GrepQuery, MatchSpec, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.query.inputs import Operand

_PATTERNS_FROM_STDIN = ("-", True)


class RgRequest(Request):
    """A search and its output. Without a query, `output.mode` tells what to print instead."""

    query: GrepQuery | None
    output: GrepOutput
    messages: bool = True  # tell of files that cannot be read
    ignore_messages: bool = True  # and of bad lines in ignore files
    # `run` makes `output.links` from these, since that may start a program.
    link_format: str = ""
    hostname_program: str = ""
    types: tuple[tuple[str, tuple[str, ...]], ...] = ()  # for --type-list: each name, with its globs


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
        return RgRequest(query=None, output=GrepOutput(mode=flags.mode), types=listed)

    lists_files = flags.mode == "files"
    match = _match_spec(flags, () if lists_files else _take_patterns(flags, words, ctx))
    type_globs = _file_types(flags)[1] if flags.type_changes else ()
    operands = _operands(flags, words, ctx)
    walks = any(isinstance(one, bytes) and ctx.cwd.is_directory(one or b".") for one in operands)
    output = _output_spec(flags, operands[0] if len(operands) == 1 and not walks else None, ctx)
    # Rules bring in the code of walks and pools, whose imports would be a quarter of the start-up.
    has_rules = (walks or flags.explain) and (lists_files or not matches_nothing(match))
    query = GrepQuery(
        operands=operands,
        rules=_walk_rules(flags, type_globs) if has_rules else None,
        cache=flags.cache_spec(starts_indexer=True),
        threads=flags.threads,
        match=match,
        read=flags.read_spec().replace(
            decompress=flags.search_zip, preprocessor=flags.pre, preprocessor_globs=flags.pre_globs
        ),
        sort=flags.sort,
        reverse=flags.reverse,
        may_map=flags.may_map,
        exact_totals=output.stats,
        output_file=(0, 0) if lists_files else ctx.out.file_identity(),
    )
    return RgRequest(
        query=query,
        output=output,
        runs_programs=query.read.converts or bool(flags.hostname_program),
        reads_input=_PATTERNS_FROM_STDIN in flags.pattern_sources,
        scheduler=flags.scheduler,
        device=flags.device,
        explain=flags.explain,
        messages=flags.messages,
        ignore_messages=flags.ignore_messages,
        link_format=flags.link_format if output.colors.end else "",
        hostname_program=flags.hostname_program,
    )


def matches_nothing(match: MatchSpec) -> bool:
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
        if not (may_search_stdin and _has_text(ctx.stdin)):
            return (b"",)
    stdin = b"<stdin>", ctx.stdin
    return tuple([Descriptor(*stdin) if word == "-" else os.fsencode(word) for word in words or ["-"]])


def _has_text(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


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
    return RG_RULES.replace(**flags.shared_with(WalkRules)).replace(
        ignore_names=RG_RULES.ignore_names if flags.ignore_dot else (),
        git_ignore=flags.ignore_vcs,
        git_exclude=flags.ignore_exclude,
        git_global=flags.ignore_global,
        ignore_files=flags.ignore_files if flags.uses_ignore_files else (),
        globs=(*globs, *[(glob, True) for glob in flags.caseless_globs]),
        type_globs=type_globs,
    )


def _output_spec(flags: RgFlags, only_file: "Operand | None", ctx: Context) -> GrepOutput:
    """Decide, as ripgrep does, all that no flag did. `only_file` is set if just one input is searched."""
    is_terminal, mode = ctx.out.is_terminal(), flags.mode
    if mode == "count-matches" and flags.invert:
        mode = "count"
    elif mode == "count" and flags.only_matching:
        mode = "count-matches"
    column = _given_or(flags.column, flags.vimgrep)
    is_read_by_a_person = is_terminal and not isinstance(only_file, Descriptor)
    is_numbered = mode == "json" or is_read_by_a_person or column or flags.vimgrep
    output = GrepOutput(**flags.shared_with(GrepOutput)).replace(
        mode=mode,
        stats=flags.stats or mode == "json",
        heading=_given_or(flags.heading, is_terminal) and not flags.vimgrep,
        with_filename=_given_or(flags.with_filename, flags.vimgrep or only_file is None),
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
