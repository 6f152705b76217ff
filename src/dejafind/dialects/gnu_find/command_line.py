"""The state of reading find's command line."""

import os
import time

from dejafind import _native
from dejafind.dialects.gnu_find.options import Options
from dejafind.dialects.gnu_find.quoting import quote
from dejafind.errors import UsageError
from dejafind.flags.table import FlagValues
from dejafind.query.specs import CacheSpec
from dejafind.system.environment import locale_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.dialects.gnu_find.expression import Expression


class CommandLine(FlagValues):
    """A command line, as far as it has been read. The flags' actions add to it."""

    records = (Options, CacheSpec)

    ctx: "Context" = None  # type: ignore[assignment]
    locale: _native.Locale = None  # type: ignore[assignment]
    tokens: "list[Expression | str]" = []  # noqa: RUF012 (each instance has its own, as of the next two)
    matchers: list[_native.Matcher] = []  # noqa: RUF012
    warnings: list[tuple[str, bool]] = []  # noqa: RUF012 (each with whether it is only for a terminal's user)
    starts: tuple[bytes, ...] = ()
    flag = ""  # the one being read, as it was spelled
    explain = False

    # These hold from where they are given.
    links = "P"
    began = 0
    is_posix = False
    contents_first = False
    debug: tuple[str, ...] = ()
    warns: bool | None = None  # None leaves it to whether the input is a terminal
    day_end: int | None = None  # from -daystart: what ages count from, in place of `began`
    regex_type = "emacs"

    # What the expression has.
    asks_depth = False  # -depth itself
    prunes = deletes = asks = False
    has_action = False  # so there is no -print by default
    is_live = False  # it needs the live walk
    # It needs the caller's own process: for its time zone or umask, or to follow links, which may lead
    # into /proc/self.
    is_local = False
    tests_stamps = False

    def __init__(self, ctx: "Context") -> None:
        self.__dict__.update(ctx=ctx, locale=locale_of(ctx.env), tokens=[], matchers=[], warnings=[])
        self.__dict__.update(began=time.time_ns(), is_posix=b"POSIXLY_CORRECT" in ctx.env)

    def add(self, token: "Expression | str") -> None:
        """Append a primary or an operator."""
        self.tokens.append(token)

    def warn(self, text: str) -> None:
        """Hold a warning until the command runs."""
        self.warnings.append((f"warning: {text}", False))

    def advise(self, text: str) -> None:
        """Hold a warning of those that -warn and -nowarn govern."""
        if self.warns is not False and not self.is_posix:
            self.warnings.append((f"warning: {text}", self.warns is None))

    def quote(self, text: str | bytes) -> str:
        """For a message."""
        return quote(os.fsencode(text), self.locale)

    def status_of(self, name: str) -> "_native.FileStatus":
        """That of a file which a test refers to."""
        path, cwd = os.fsencode(name), self.ctx.cwd
        if self.ctx.process:
            from dejafind.system.own_paths import as_seen_by

            self.is_local |= as_seen_by(self.ctx.process, cwd.descriptor, path) != path
        try:
            if not path:
                cwd.stat(path)  # which fails, whereas an entry without a name is its directory
            return _native.Entry(cwd.descriptor, path, path, path, 0, 0, self.links != "P").status()
        except OSError as error:
            raise UsageError(f"{self.quote(name)}: {error.strerror}") from None
