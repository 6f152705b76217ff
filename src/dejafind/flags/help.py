"""The answers to -h, --help and --version, rendered from a command's flag table."""

import os
import textwrap
from collections.abc import Iterable, Iterator

from dejafind import __version__
from dejafind.context import Context
from dejafind.flags import outline
from dejafind.flags.table import Command, Flag

# Under a shim, --version starts as that of the program which it replaces, since callers parse it. Some take
# the last word of wc's first line for its release, so ours is on the second.
_VERSIONS_UNDER_SHIMS = {
    "grep": f"ripgrep 15.2.0 (dejafind {__version__})",
    "find": f"fd 10.4.2 (dejafind {__version__})",
    "gnu-find": f"find (GNU findutils) 4.10.0\nThis is dejafind {__version__}, standing in for GNU find.",
    "gnu-grep": f"grep (GNU grep) 3.12\nThis is dejafind {__version__}, standing in for GNU grep.",
    "wc": f"wc (GNU coreutils) 9.11\nThis is dejafind {__version__}, standing in for GNU wc.",
}

_NARROWEST, _WIDEST = 40, 110
_LONGEST_TERM = 32  # a flag with its value, or a command; a longer one gets a line to itself
_NARROWEST_COLUMN = 36  # with less room for the text beside the terms, it goes below them


def render(command: Command, flag: str, ctx: Context) -> str:
    """The answer to one of parser.INFO_FLAGS, laid out for the caller's terminal."""
    if flag not in ("-V", "--version"):
        return "\n".join(_HelpPage(command, ctx, whole=flag == "--help").lines())
    if not ctx.shim:
        return f"dejafind {__version__}"
    features = "\n\nfeatures:+pcre2" if (command.name, flag) == ("grep", "--version") else ""
    return _VERSIONS_UNDER_SHIMS[command.name] + features


def _terminal_width(ctx: Context) -> int:
    """As shutil.get_terminal_size, for the caller's environment and output."""
    try:
        columns = int(ctx.variable("COLUMNS") or "")
    except ValueError:
        columns = 0
    if columns <= 0 and ctx.out.is_terminal():
        columns = os.get_terminal_size(ctx.out.descriptor).columns
    return columns if columns > 0 else 100


class _HelpPage:
    def __init__(self, command: Command, ctx: Context, *, whole: bool) -> None:
        self._command = command
        self._typed = outline.invocation(command, ctx.shim)
        self._whole = whole
        self._width = min(max(_terminal_width(ctx), _NARROWEST), _WIDEST)
        self._styled = (
            ctx.out.is_terminal() and not ctx.variable("NO_COLOR") and ctx.variable("TERM") != "dumb"
        )

    def lines(self) -> Iterator[str]:
        command, typed = self._command, self._typed
        yield from self._wrap(command.summary)
        yield from self._heading("Usage")
        for form in command.usage:
            yield from self._wrap(f"{typed} {form}", 2, 6)
        if command.description and (self._whole or not command.name):
            yield ""
            yield from self._wrap(command.description)
        if command.subcommands:
            yield from self._heading("Commands")
            yield from self._beside(command.subcommands, _column(dict(command.subcommands)))
        yield from self._flags()
        if command.examples:
            yield from self._heading("Examples")
        for arguments, effect in command.examples:
            yield self._bold(f"  {typed} {arguments}".rstrip())  # never wrapped, so that it can be pasted
            yield from self._wrap(effect, 6, 6)

    def _flags(self) -> Iterator[str]:
        sections = outline.sections(self._command)
        column = _column(_term(flag) for flags in sections.values() for flag in flags)
        for heading, flags in sections.items():
            yield from self._heading(heading)
            describe = outline.whole_help if self._whole else lambda flag: outline.first_sentence(flag.help)
            rows = [(_term(flag), describe(flag)) for flag in flags]
            yield from self._below(rows) if self._whole and len(sections) > 1 else self._beside(rows, column)

    def _beside(self, rows: Iterable[tuple[str, str]], column: int) -> Iterator[str]:
        for term, text in rows:
            if self._width - column < _NARROWEST_COLUMN:
                yield from self._below([(term, text)])
                continue
            lines = self._wrap(text, column, column)
            shared = lines.pop(0)[len(term) + 2 :] if len(term) + 4 <= column else ""
            yield f"  {self._bold(term)}{shared}"
            yield from lines

    def _below(self, rows: Iterable[tuple[str, str]]) -> Iterator[str]:
        for term, text in rows:
            yield from map(self._bold, self._wrap(term, 2, 6))
            yield from self._wrap(text, 10, 10)

    def _heading(self, text: str) -> list[str]:
        return ["", self._bold(f"{text}:")]

    def _wrap(self, text: str, first: int = 0, later: int = 0) -> list[str]:
        return textwrap.wrap(
            text,
            self._width,
            initial_indent=" " * first,
            subsequent_indent=" " * later,
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]

    def _bold(self, text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if self._styled else text


def _term(flag: Flag) -> str:
    names, value = outline.spelling(flag)
    return ("    " if names[0].startswith("--") else "") + ", ".join(names) + value


def _column(terms: Iterable[str]) -> int:
    """Where the text beside these terms starts."""
    return max((len(term) for term in terms if len(term) <= _LONGEST_TERM), default=0) + 4
