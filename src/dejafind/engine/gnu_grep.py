"""The engine's search of contents, with GNU grep's patterns and its rules for binary files."""

from dejafind.engine.grep import GrepSearch
from dejafind.query.specs import Selection
from dejafind.scan.gnu_grep import GnuPlan, GnuTask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.context import Context
    from dejafind.engine.resources import Resources
    from dejafind.match.pattern import Pattern
    from dejafind.query.gnu_grep import GnuGrepQuery
    from dejafind.query.grep import GrepQuery
    from dejafind.scan.grep_plan import Drain, Format

_FILES_AND_DEVICES = Selection(types=("f", "p", "s", "c", "b"))


class GnuGrepSearch(GrepSearch):
    """As GrepSearch. `pattern` is the query's, compiled."""

    plan: GnuPlan

    def __init__(
        self,
        query: "GnuGrepQuery",
        pattern: "Pattern",
        format: "Format",
        ctx: "Context",
        resources: "Resources",
        drain: "Drain",
    ) -> None:
        self.plan = GnuPlan(query.match, pattern, format)
        if query.reads_devices:
            self._wanted_files = _FILES_AND_DEVICES
        super().__init__(query, format, ctx, resources, drain)

    def _new_plan(self, query: "GrepQuery", format: "Format") -> GnuPlan:
        return self.plan

    def _new_task(self, as_if_mapped: bool) -> GnuTask:
        return GnuTask(self.plan, self.ctx, self.drain)
