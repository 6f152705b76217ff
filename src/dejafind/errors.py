"""The errors that end a search. Each message is one line that names the cause."""


class DejaError(Exception):
    """The base of every error that dejafind raises on purpose."""


class UsageError(DejaError):
    """A flag, an argument or a setting is wrong."""


class PatternError(DejaError, ValueError):
    """A regex or a glob cannot be compiled, or cannot be matched within the limits."""
