"""Compiles patterns in GNU's syntaxes. To start quickly, plain text does without the parser."""

from dejafind.match.posix import syntaxes
from dejafind.match.posix.options import PosixOptions
from dejafind.match.posix.strings import compile_strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dejafind.match.pattern import Pattern
    from dejafind.match.posix.locales import Locale


def compile_path_regex(pattern: bytes, syntax: int, locale: "Locale", caseless: bool = False) -> "Pattern":
    """As find's -regex: it matches records that end with NUL, and only as a whole. Raises PatternError."""
    options = PosixOptions(
        syntax=syntax,
        locale=locale,
        caseless=caseless,
        whole=True,
        terminator=b"\0",
        anchors_at_newlines=True,
    )
    return compile_posix([pattern], options)


def compile_posix(
    patterns: "Sequence[bytes]", options: PosixOptions, warn: "Callable[[str], None]" = lambda _: None
) -> "Pattern":
    """One pattern for all the alternatives. `warn` is given GNU grep's warnings. Raises PatternError."""
    if not (_are_plain(patterns, options) and (pattern := compile_strings(patterns, options))):
        from dejafind.match.posix.regexes import compile_regexes

        pattern = compile_regexes(patterns, options, warn)
    settings = options.as_dict() | {"locale": options.locale.encoding}
    pattern.key += repr(("posix", *settings.values(), *patterns)).encode()
    return pattern


def _are_plain(patterns: "Sequence[bytes]", options: PosixOptions) -> bool:
    if options.syntax & syntaxes.FIXED:
        return True
    is_basic = options.syntax & syntaxes.ESCAPED_PLUS
    joined = b"".join(patterns)
    return len(joined.translate(None, b"\\.*[^$\n" if is_basic else b"\\.*[^$\n+?|(){")) == len(joined)
