"""What `grep`, `count` and `extract` share: one search of lines, made from their common arguments."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dejafind.api.arguments import (
    cache_spec,
    calling_context,
    check_choice,
    check_paths_exist,
    limit_of,
    operands_of,
    options_of,
    paths_of,
    resources_for,
    strings_of,
    whole_number,
    wrong_type,
)
from dejafind.blocks.pipeline import block_size_of
from dejafind.dialects.walk_rules import RG_RULES, without_ignore_files
from dejafind.engine.grep import GrepSearch
from dejafind.errors import is_shortage
from dejafind.match.file_types import FileTypes
from dejafind.match.ignore import IgnoreWarning
from dejafind.query.grep import GrepQuery, MatchSpec
from dejafind.query.inputs import Stream
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import WalkRules
from dejafind.query.statistics import Statistics
from dejafind.scan.grep_decoding import codec_for
from dejafind.scan.grep_plan import Format
from dejafind.scan.grep_records import RecordFormat

# Records may be twice as large as their text. Those of a block of 2 MiB are more than a thread may hold,
# and take fresh pages each time, which makes extract a third slower.
_BLOCK_FOR_RECORDS = 1 << 20


class LineSearch:
    """A checked query, which can be run any number of times from the directory of the call."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        """`given` has a public function's arguments by name. Those that not all take may be missing."""
        match, rules, on_error = _match_spec(given), _walk_rules(given), given["on_error"]
        ctx, options = calling_context(on_error), options_of(given["storage_options"])
        operands: tuple[bytes | Stream, ...] = (b"",)
        if given["paths"] is not None:
            operands = operands_of("paths", given["paths"], ctx, options)
            check_paths_exist(operands, ctx)
        self.query = GrepQuery(
            operands=operands if match.max_count != 0 else (),
            rules=rules,
            match=match,
            read=ReadSpec(decompress=bool(given["search_zip"])),
            cache=cache_spec(given["cache"], given["cache_dir"]),
            threads=whole_number("threads", given["threads"]),
        )
        self._ctx = ctx if on_error else ctx.replace(on_error=_raise_unless_walked(operands))
        self._resources = resources_for(given["client"])

    def prepare(self, format: Format) -> GrepSearch:
        """One run, which reads nothing until it is iterated. Raises PatternError for a bad pattern."""
        query = self.query
        if isinstance(format, RecordFormat):
            block_size = min(block_size_of(query.read), _BLOCK_FOR_RECORDS)
            query = query.replace(read=query.read.replace(block_size=block_size))
        return GrepSearch(query, format, self._ctx.replace(stats=Statistics()), self._resources)


def _match_spec(given: Mapping[str, Any]) -> MatchSpec:
    syntax, case, encoding = given["syntax"], given["case"], given["encoding"]
    check_choice("syntax", syntax, ("regex", "fixed", "pcre2"))
    check_choice("case", case, ("sensitive", "insensitive", "smart"))
    if not isinstance(encoding, str | None):
        raise wrong_type("encoding", "a str", encoding)
    return MatchSpec(
        patterns=strings_of("pattern", given["pattern"]),
        engine="pcre2" if syntax == "pcre2" else "default",
        fixed=syntax == "fixed",
        case=case,
        boundary="word" if given["word"] else "",
        multiline=bool(given["multiline"]),
        crlf=bool(given["crlf"]),
        invert=bool(given.get("invert")),
        max_count=limit_of("max_count", given["max_count"]),
        before=whole_number("before", given.get("before")),
        after=whole_number("after", given.get("after")),
        binary="text" if given["binary"] else "skip",
        encoding="auto" if encoding is None else codec_for(encoding),
    )


def _walk_rules(given: Mapping[str, Any]) -> WalkRules:
    types = [(name, True) for name in strings_of("types", given["types"])]
    excludes = _all_but(strings_of("extensions", given["extensions"]))
    # In an ignore file, these two at the start of a line would not stand for themselves.
    excludes += [
        (b"\\" + glob if glob.startswith((b"!", b"#")) else glob, False)
        for glob in paths_of("exclude", given["exclude"])
    ]
    return (RG_RULES if given["ignore"] else without_ignore_files(RG_RULES)).replace(
        hidden=bool(given["hidden"]),
        follow=bool(given["follow"]),
        max_depth=limit_of("max_depth", given["max_depth"]),
        globs=tuple((glob, False) for glob in paths_of("globs", given["globs"])),
        type_globs=tuple(FileTypes().choose(types)),
        excludes=tuple(excludes),
    )


def _all_but(extensions: Sequence[str]) -> list[tuple[bytes, bool]]:
    """Lines of an ignore file that skip each file with none of these extensions, read as by find."""
    if not extensions:
        return []
    endings = ["".join(map(_in_any_case, extension.lstrip("."))) for extension in extensions]
    return [(os.fsencode(line), False) for line in ("*", "!*/", *(f"!?*.{end}" for end in endings))]


def _in_any_case(letter: str) -> str:
    """A glob for one character."""
    if letter.lower() == letter.upper():
        return letter if letter.isalnum() else f"\\{letter}"
    return (
        f"[{letter.lower()}{letter.upper()}]"
        if letter.isascii()
        else f"{{{letter.lower()},{letter.upper()}}}"
    )


def _raise_unless_walked(operands: Sequence[bytes | Stream]) -> Callable[[Exception], None]:
    """The default `on_error`: it passes over what a walk could not read, and raises all else."""
    named = {operand if isinstance(operand, bytes) else operand.name for operand in operands}

    def on_error(error: Exception) -> None:
        is_walked = isinstance(error, OSError) and error.filename and os.fsencode(error.filename) not in named
        if is_shortage(error) or not (is_walked or isinstance(error, IgnoreWarning)):
            raise error

    return on_error
