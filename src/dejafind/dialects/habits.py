"""Recognises GNU's syntax in the words of `deja find` or `deja grep`, and gives the command that was meant.

It only advises: those two keep the meanings of fd and ripgrep.
"""

import os

from dejafind.errors import DejaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.context import Context

_BASIC_OPERATORS = ("\\|", *[f"\\{{{digit}" for digit in "0123456789"])
_MEAN_OTHERWISE_TO_RG = "rE"  # --replace and --encoding, each of which takes a value
_OFTEN_END_A_GROUP = "ABCem"  # of GNU grep's flags that take a value, as in -rnA2 and -rne PATTERN


def after_refusal(command: str, words: "Sequence[str]", is_bad_pattern: bool, ctx: "Context") -> str:
    """Advice for a command of `deja` that was refused, or nothing."""
    advice = after_no_result(command, words, ctx)
    if not advice and command == "find" and is_bad_pattern and _has_only_a_glob(words):
        return f"for a glob, run: {_typed([ctx.shim] if ctx.shim else ['deja', command], ['--glob', *words])}"
    return advice


def after_no_result(command: str, words: "Sequence[str]", ctx: "Context") -> str:
    """Advice for one that found nothing."""
    if command == "find":
        return _advice("find", words) if _is_for_gnu_find(words) else ""
    options = _options(words)
    has_operator = any(operator in word for word in words for operator in _BASIC_OPERATORS)
    return _for_gnu_grep(words, ctx) if has_operator or any(map(_is_not_as_in_rg, options)) else ""


def after_results(command: str, words: "Sequence[str]", ctx: "Context") -> str:
    """Advice for one that printed lines which GNU's -r has rewritten, as in -rn."""
    letters = [word[1:].rstrip("0123456789") for word in _options(words)]  # the 3 of -rnC3 is a value
    groups = [group for group in letters if "r" in group and len(group) > 1 and group.isalpha()]
    groups += ["r"] * _is_r_without_a_value(words, ctx)
    if command != "grep" or not groups or _replaces_with_a_group(words):
        return ""
    from dejafind.dialects.gnu_grep import COMMAND

    switches = {name[1] for flag in COMMAND.flags() if not flag.value for name in flag.names}
    is_habit = any(
        switches.issuperset(group[: -1 if group[-1] in _OFTEN_END_A_GROUP else None]) for group in groups
    )
    advice = _for_gnu_grep(words, ctx) if is_habit else ""
    return advice and f"-r replaces each match here; {advice}"


def _replaces_with_a_group(words: "Sequence[str]") -> bool:
    """Whether the word after -r is like $1, as a real replacement may be. A last $ is a pattern's anchor."""
    values = [words[at + 1] for at, word in enumerate(words[:-1]) if word[:1] == "-" and word[-1] == "r"]
    return any("$" in value[:-1] for value in values)


def _is_r_without_a_value(words: "Sequence[str]", ctx: "Context") -> bool:
    """Whether a lone -r took another flag as its value, or took the pattern and left a path in its place."""
    value, pattern, *_ = [*words[words.index("-r") + 1 :], "", ""] if "-r" in words else ("", "")
    return (value.startswith("-") and value != "-") or (
        bool(pattern) and ctx.cwd.exists(os.fsencode(pattern))
    )


def _options(words: "Sequence[str]") -> list[str]:
    before = words[: words.index("--")] if "--" in words else words
    return [word for word in before if word.startswith("-") and word != "-"]


def _is_for_gnu_find(words: "Sequence[str]") -> bool:
    """Whether a word is one of its tests, actions or operators, and is not part of a command for -x."""
    own = words[: next((at for at, word in enumerate(words) if word in ("-x", "-X", "--exec")), len(words))]
    if not (candidates := [word for word in _options(own) if len(word) > 2 and word[1] != "-"]):
        return False
    from dejafind.dialects.gnu_find import COMMAND

    return any(COMMAND.flag_named(word) or word.startswith("-newer") for word in candidates)


def _has_only_a_glob(words: "Sequence[str]") -> bool:
    """Whether a word starts with a wildcard, as no regex can, and no flag says that it is a glob."""
    says_glob = any(word == "--glob" or (word[1] != "-" and "g" in word) for word in _options(words))
    return not says_glob and any(word.startswith(("*", "?")) for word in words)


def _is_not_as_in_rg(option: str) -> bool:
    from dejafind.dialects.rg_flags import COMMAND

    if option.startswith("--"):
        return not COMMAND.flag_named(option.partition("=")[0])
    for letter in option[1:]:
        flag = COMMAND.flag_named("-" + letter)
        if not flag or flag.value:
            return not flag or letter in _MEAN_OTHERWISE_TO_RG
    return False


def _for_gnu_grep(words: "Sequence[str]", ctx: "Context") -> str:
    """Nothing if GNU grep would refuse these words too. It gets -r if it would otherwise not walk."""
    from dejafind.dialects.gnu_grep.arguments import read_arguments
    from dejafind.dialects.gnu_grep.flags import GnuFlags, Misuse

    flags = GnuFlags()
    try:
        operands = read_arguments(words, flags, permutes=True)
    except (DejaError, Misuse):
        return ""
    if not (operands or flags.pattern_sources):
        return ""
    paths = operands if flags.pattern_sources else operands[1:]
    walks = any(map(ctx.cwd.is_directory, paths)) if paths else not ctx.has_piped_input()
    return _advice("grep", ["-r", *words] if walks and flags.directories != "recurse" else words)


def _advice(program: str, words: "Sequence[str]") -> str:
    return f"for GNU {program}'s syntax, run: {_typed(['deja', 'gnu-' + program], words)}"


def _typed(command: list[str], words: "Sequence[str]") -> str:
    """The command on one line, as a shell would take it."""
    from dejafind.output.wc_quoting import quote

    return " ".join([*command, *[os.fsdecode(quote(os.fsencode(word), utf8=True)) for word in words]])
