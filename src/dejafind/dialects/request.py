"""What a dialect makes of a command line, and what each dialect provides."""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Protocol

    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.flags.table import Command
    from dejafind.query.specs import Query

# A file that shrinks under a mapping would kill the server, and direct I/O is never short.
_SERVED_IO = ("auto", "blocked", "read")


class Request(Record):
    """A parsed command line. Each dialect's subclass adds how the results are printed.

    The server reads these fields to decide whether it can answer.
    """

    query: "Query | None"  # None if it only prints, as --type-list does
    runs_programs: bool = False
    reads_input: bool = False  # beyond its operands, as --files0-from does
    base_directory: bytes | None = None  # what the query's relative paths start from, if not the caller's
    scheduler: str | None = None
    device: str = "cpu"
    explain: bool = False

    @property
    def is_offloaded(self) -> bool:
        """Whether its tasks run elsewhere than on this process's threads."""
        return self.scheduler is not None or self.device != "cpu"

    @property
    def suits_a_server(self) -> bool:
        """Whether its flags let a server answer. That still depends on the client and the paths.

        It may not follow links, since any link in a tree might lead into /proc/self.
        """
        query = self.query
        if query is None or self.runs_programs or self.reads_input or self.is_offloaded:
            return False
        if (read := getattr(query, "read", None)) and read.io not in _SERVED_IO:
            return False
        return query.cache.enabled and not (query.rules and query.rules.follow)


if TYPE_CHECKING:

    class Dialect(Protocol):
        """A module that follows another program's command line and output."""

        COMMAND: Command

        def parse(self, arguments: Sequence[str], ctx: Context) -> Request:
            """Read a command line. It prints nothing, starts no program, and reads only by `ctx.read_file`.

            Raises InfoWanted for help, the version, a man page or completions.
            """

        def run(self, request: Any, ctx: Context, resources: Resources) -> int:
            """Carry out what `parse` gave. Returns the exit status, or minus a signal to die by."""
