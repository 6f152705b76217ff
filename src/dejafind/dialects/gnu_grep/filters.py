"""--include, --exclude, --exclude-from and --exclude-dir, as rules of which the last that matches decides."""

import os

from dejafind._native import RULE_DIRECTORIES_ONLY, RULE_FILES_ONLY, RULE_KEEPS, RULE_WHOLE_PATH
from dejafind.match.posix.wildcards import wildcard_rule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.dialects.gnu_grep.flags import GnuFlags
    from dejafind.match.ignore import Rule
    from dejafind.match.posix.locales import Locale


class Filters:
    """`for_names` judges what a walk finds, by its name; `for_operands` also by each tail of its path."""

    def __init__(self, flags: "GnuFlags", locale: "Locale", ctx: "Context") -> None:
        wildcards: list[tuple[bytes, int]] = []
        for kind, value in flags.file_filters:
            if kind == "exclude-from":
                lines = map(bytes.rstrip, ctx.read_file(None if value == "-" else value).split(b"\n"))
                wildcards += [(line, RULE_FILES_ONLY) for line in lines if line]
            else:
                wildcards.append((os.fsencode(value), RULE_FILES_ONLY | RULE_KEEPS * (kind == "include")))
        if wildcards and wildcards[0][1] & RULE_KEEPS:
            wildcards.insert(0, (b"*", RULE_FILES_ONLY))
        wildcards += [
            (name.rstrip(b"/") or name[:1], RULE_DIRECTORIES_ONLY) for name in flags.excluded_directories
        ]
        self.for_names: tuple[Rule, ...] = tuple([wildcard_rule(*one, locale) for one in wildcards])
        self.for_operands: tuple[Rule, ...] = tuple(
            [wildcard_rule(wildcard, traits | RULE_WHOLE_PATH, locale) for wildcard, traits in wildcards]
        )
