"""What is asked of the compiler of GNU's patterns, and how it refuses."""

from dejafind.errors import PatternError
from dejafind.match.posix.locales import Locale
from dejafind.query.record import Record


class PosixOptions(Record):
    """How patterns are read."""

    syntax: int  # from syntaxes.py
    locale: Locale
    caseless: bool = False
    word: bool = False
    whole: bool = False
    terminator: bytes = b"\n"
    anchors_at_newlines: bool = False  # whether ^ and $ match beside a line feed inside a record
    as_grep: bool = False  # follow GNU grep where it differs from regex.h: see parser.py


class InvalidPatterns(PatternError):
    """Some patterns are wrong. `problems` has the number of each, from 0, and regex.h's message."""

    def __init__(self, problems: list[tuple[int, str]]) -> None:
        super().__init__(problems[0][1])
        self.problems = problems
