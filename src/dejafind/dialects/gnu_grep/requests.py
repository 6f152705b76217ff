"""Freezes a command line of GNU grep, with the files that it names, into a request."""

import os

from dejafind.dialects.gnu_grep.arguments import read_arguments
from dejafind.dialects.gnu_grep.flags import COMMAND, GnuFlags, Misuse
from dejafind.dialects.gnu_grep.operands import choose_operands, is_output_discarded, may_remember_output
from dejafind.dialects.request import Request
from dejafind.flags.parser import InfoWanted, as_paths
from dejafind.match.posix.locales import C_LOCALE, Locale, locale_of
from dejafind.output.gnu_grep import GnuOutput, is_color, parse_colors
from dejafind.query.gnu_grep import GnuGrepQuery, GnuMatchSpec
from dejafind.query.specs import CacheSpec, WalkRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.context import Context
    from dejafind.match.ignore import Rule

_EVERYTHING = WalkRules(
    hidden=True, git_ignore=False, git_exclude=False, git_global=False, follows_as_fts=True
)


class GnuRequest(Request):
    """Without a query, it stands for `misuse`."""

    query: GnuGrepQuery | None
    misuse: Misuse | None = None
    output: GnuOutput = GnuOutput()
    locale: Locale = C_LOCALE
    pattern_texts: tuple[tuple[str, bytes], ...] = ()  # as given, each after the name of its file if any
    warnings: tuple[str, ...] = ()
    messages: bool = True


def parse(arguments: "Sequence[str]", ctx: "Context") -> GnuRequest:
    """The request for a command line."""
    flags = GnuFlags()
    try:
        words = read_arguments(arguments, flags, permutes=b"POSIXLY_CORRECT" not in ctx.env)
        if flags.wants_version or flags.wants_help:
            raise InfoWanted(COMMAND, "--version" if flags.wants_version else "--help")
        pattern_texts = _take_patterns(flags, words, ctx)
    except Misuse as misuse:
        return GnuRequest(query=None, misuse=misuse.with_traceback(None))
    locale, paths, mode = locale_of(ctx.env), as_paths(words), _mode(flags, ctx)
    for_names: tuple[Rule, ...] = ()
    for_operands: tuple[Rule, ...] = ()
    if flags.file_filters or flags.excluded_directories:
        from dejafind.dialects.gnu_grep.filters import Filters

        filters = Filters(flags, locale, ctx)
        for_names, for_operands = filters.for_names, filters.for_operands

    # One line of output cannot feed the search for ever.
    may_loop = mode == "lines" and flags.max_count not in (0, 1)
    output_file = ctx.out.file_identity() if may_loop else (0, 0)
    operands, walks = choose_operands(paths, flags, for_operands, output_file, ctx)
    reads_devices = flags.devices == "read" or (flags.follow and not flags.devices)
    cache = CacheSpec(starts_indexer=True, **flags.shared_with(CacheSpec))
    if walks and (
        flags.devices == "read"
        or (output_file != (0, 0) and may_remember_output(operands, flags.follow, ctx))
    ):
        cache = cache.replace(enabled=False)
    query = GnuGrepQuery(
        operands=operands,
        rules=_EVERYTHING.replace(follow=flags.follow, name_rules=for_names) if walks else None,
        cache=cache,
        match=_match_spec(flags, pattern_texts, mode, reads_input=b"-" in paths or not (paths or walks)),
        output_file=output_file,
        reads_devices=reads_devices,
    )
    colors, warnings = _colors(flags, mode, ctx)
    output = GnuOutput(
        mode=mode,
        with_filename=(walks or len(paths) > 1) if flags.names_files is None else flags.names_files,
        has_groups=(flags.around, flags.lines_before, flags.lines_after) != (None, None, None),
        colors=colors,
        **flags.shared_with(GnuOutput),
    )
    return GnuRequest(
        query=query,
        output=output,
        locale=locale,
        pattern_texts=pattern_texts,
        warnings=warnings,
        messages=flags.messages,
        explain=flags.explain,
        reads_input=("-", True) in flags.pattern_sources or ("exclude-from", "-") in flags.file_filters,
    )


def _take_patterns(flags: GnuFlags, words: list[str], ctx: "Context") -> tuple[tuple[str, bytes], ...]:
    """The texts of -e and -f, or else the first of `words`, which is removed from the list."""
    if not flags.pattern_sources:
        if not words:
            raise Misuse
        text = os.fsencode(words.pop(0))
        # Scripts write \- to keep a pattern from being an option, and are not warned of that.
        return (("", text[1:] if text.startswith(b"\\-") and flags.syntax != "fixed" else text),)
    texts = []
    for value, is_file in flags.pattern_sources:
        if not is_file:
            texts.append(("", os.fsencode(value)))
        elif text := _read_patterns(value, ctx):
            texts.append((value, text.removesuffix(b"\n")))
    return tuple(texts)


def _read_patterns(path: str, ctx: "Context") -> bytes:
    # A server reads only regular files for a client, and scripts often name this one.
    return b"" if path == os.devnull else ctx.read_file(None if path == "-" else path)


def _mode(flags: GnuFlags, ctx: "Context") -> str:
    if flags.quiet:
        return "quiet"
    if is_output_discarded(ctx):
        return "discard"
    return flags.listing or ("count" if flags.count else "lines")


def _match_spec(
    flags: GnuFlags, pattern_texts: tuple[tuple[str, bytes], ...], mode: str, reads_input: bool
) -> GnuMatchSpec:
    sources = dict.fromkeys(
        b"\n".join([text for _, text in pattern_texts]).split(b"\n") if pattern_texts else ()
    )
    before, after = (flags.around if one is None else one for one in (flags.lines_before, flags.lines_after))
    finishes_input = reads_input and mode in ("lines", "count", "discard")
    return GnuMatchSpec(
        sources=tuple(sources),
        engine=flags.syntax or "basic",
        boundary="line" if flags.whole else "word" if flags.word else "",
        before=before if before and mode == "lines" else 0,
        after=after if after and mode == "lines" else 0,
        drains_input=finishes_input,
        repositions_input=finishes_input and bool(flags.max_count),
        **flags.shared_with(GnuMatchSpec),
    )


def _colors(flags: GnuFlags, mode: str, ctx: "Context") -> tuple[dict[bytes, bytes] | None, tuple[str, ...]]:
    """The colours, if there are to be any, and the warnings about them."""
    if flags.color == "never" or (
        flags.color == "auto"
        and (mode == "quiet" or not ctx.out.is_terminal() or ctx.variable("TERM") in (None, "dumb"))
    ):
        return None, ()
    old = ctx.env.get(b"GREP_COLOR", b"")
    old = old if is_color(old) else b""
    capabilities = ctx.env.get(b"GREP_COLORS", b"")
    colors = parse_colors(capabilities, old)
    is_in_use = old and b"?" in parse_colors(capabilities, b"?").values()
    value = old.decode()
    warning = f"GREP_COLOR='{value}' is deprecated; use GREP_COLORS='mt={value}'"
    return colors, (warning,) if is_in_use else ()
