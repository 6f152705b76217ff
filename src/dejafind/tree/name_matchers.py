"""Compiles what a search by name asks for into matchers."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import _native
    from dejafind.query.specs import Selection


def matchers_for(selection: "Selection") -> "tuple[_native.Matcher, ...]":
    """The matchers that a name must all pass. Raises PatternError for a bad pattern."""
    patterns = [pattern for pattern in selection.patterns if pattern]
    syntax, case = selection.syntax, selection.case
    if case == "smart" and (syntax == "glob" or len(patterns) > 1):
        # One capital anywhere makes them all sensitive.
        case = "sensitive" if _asks_for_case(patterns, syntax) else "insensitive"
    if syntax == "glob":
        from dejafind.match.globs import to_regex

        patterns, syntax = [to_regex(pattern) for pattern in patterns], "regex"
    elif syntax == "regex":
        patterns = [pattern for pattern in patterns if pattern not in (".", ".*")]  # every name has a byte
    matchers = [_matcher([pattern], syntax, case) for pattern in patterns]
    if selection.extensions:
        endings = "|".join(_escaped(extension.lstrip(".")) for extension in selection.extensions)
        matchers.append(_matcher([rf"[^/]\.(?:{endings})$"], "regex", "insensitive"))
    return tuple(matchers)


def _matcher(patterns: list[str], syntax: str, case: str) -> "_native.Matcher":
    from dejafind.match.pattern import compile_pattern  # a plain listing needs none

    return compile_pattern(patterns, syntax=syntax, case=case, terminator=b"\0", names=True).matcher


def _escaped(text: str) -> str:
    return "".join("\\" + letter if letter in "\\.+*?()|[]{}^$" else letter for letter in text)


def _asks_for_case(patterns: list[str], syntax: str) -> bool:
    if syntax != "regex":
        return any(map(str.isupper, "".join(patterns)))
    from dejafind.match.regex import asks_for_case

    return any(map(asks_for_case, patterns))
