"""GNU's regex syntaxes. Each is a sum of traits, which correspond to the RE_ bits of <regex.h>."""

BARE_GROUPS = 1 << 0  # ( ) rather than \( \)
BARE_BARS = 1 << 1  # | rather than \|
BARE_BRACES = 1 << 2  # { } rather than \{ \}
ESCAPED_PLUS = 1 << 3  # \+ \? rather than + ?
ONLY_STAR = 1 << 4  # there is no +, ? or |
INTERVALS = 1 << 5  # there is {m,n}
LENIENT_INTERVALS = 1 << 6  # a { that starts no interval is text
LENIENT_CLOSING = 1 << 7  # a ) that closes no group is text
NEWLINE_ALTERNATES = 1 << 8
ANCHORS_ANYWHERE = 1 << 9  # else ^ and $ are text except at the ends of a branch
SKIPS_LEADING_REPEAT = 1 << 10  # else a repetition of nothing is text
REFUSES_LEADING_REPEAT = 1 << 11
REFUSES_LOOSE_INTERVAL = 1 << 12  # one that follows nothing; also an interval or * after a repetition
DOT_MATCHES_NEWLINE = 1 << 13
NAMED_CLASSES = 1 << 14  # [[:alpha:]]
ESCAPES_IN_BRACKETS = 1 << 15
REFUSES_EMPTY_RANGE = 1 << 16  # [z-a]
NO_BACKREFERENCES = 1 << 17
NO_GNU_ESCAPES = 1 << 18  # \w \W \s \S \b \B \< \> \` \'
FIXED = 1 << 19  # everything is text

_POSIX = NAMED_CLASSES | DOT_MATCHES_NEWLINE | REFUSES_EMPTY_RANGE
_BARE = BARE_GROUPS | BARE_BARS | BARE_BRACES | ANCHORS_ANYWHERE | LENIENT_CLOSING
_BASIC = _POSIX | INTERVALS | ESCAPED_PLUS
_EXTENDED = _POSIX | INTERVALS | _BARE

GREP = _BASIC | NEWLINE_ALTERNATES
EGREP = _EXTENDED | SKIPS_LEADING_REPEAT | LENIENT_INTERVALS | NEWLINE_ALTERNATES

_POSIX_BASIC = _BASIC | REFUSES_LOOSE_INTERVAL
_POSIX_EXTENDED = _EXTENDED | REFUSES_LEADING_REPEAT

# By the names of find's -regextype, in the order in which find lists them.
SYNTAXES = {
    "findutils-default": DOT_MATCHES_NEWLINE,
    "ed": _POSIX_BASIC,
    "emacs": 0,
    "gnu-awk": _EXTENDED | ESCAPES_IN_BRACKETS | LENIENT_INTERVALS,
    "grep": GREP,
    "posix-awk": _POSIX_EXTENDED | ESCAPES_IN_BRACKETS | LENIENT_INTERVALS | NO_GNU_ESCAPES,
    "awk": _POSIX | _BARE | ESCAPES_IN_BRACKETS | NO_BACKREFERENCES | NO_GNU_ESCAPES,
    "posix-basic": _POSIX_BASIC,
    "posix-egrep": EGREP,
    "egrep": EGREP,
    "posix-extended": _POSIX_EXTENDED,
    "posix-minimal-basic": _POSIX | INTERVALS | ONLY_STAR,
    "sed": _POSIX_BASIC,
}
