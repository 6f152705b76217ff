"""Lines as rows of numbers, for callers that want values and not text. native/scan/grep.h has the layout."""

from dejafind import _native
from dejafind.scan.grep_plan import UNLIMITED, Format, Plan


class RecordFormat(Format):
    """Makes each item of a search the arguments of `Records`."""

    writes = _native.WRITES_RECORDS
    numbers_lines = True

    def __init__(self, *, with_groups: bool = False) -> None:
        self._with_groups = with_groups

    def groups_for(self, plan: Plan) -> int:
        """How many groups follow each match in the records."""
        return plan.shown.group_count if self._with_groups else 0

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        return {"most_spans": UNLIMITED, "groups": self.groups_for(plan)}


class Records:
    """Columns with a row for each line that is shown, and for the start and the end of its file.

    A row's text is in `texts` and its spans in `edges`, each from where those of the row before end. The
    rows of one file may go on in the next item.
    """

    def __init__(self, rows: bytes, texts: bytes, spans: bytes) -> None:
        words, step = memoryview(rows).cast("q"), _native.RECORD_WORDS
        self.kinds = words[_native.RECORD_KIND :: step]
        self.line_numbers = words[_native.RECORD_NUMBER :: step]
        self.offsets = words[_native.RECORD_OFFSET :: step]
        self.text_ends = words[_native.RECORD_TEXT_END :: step]
        self.span_ends = words[_native.RECORD_SPANS_END :: step]
        self.texts = texts  # each line with its terminator, or a file's path
        # The start and end in the line of each match, and then of its groups.
        self.edges = memoryview(spans).cast("q")
