"""What a benchmark found, and how each figure is formatted. The terminal and the page both use it."""

import statistics
from dataclasses import asdict, dataclass, field

from dejafind.output.amounts import amount, digits, scale


@dataclass
class Figure:
    """The measurements of one contender in one case."""

    case: str
    label: str
    values: list[float]
    unit: str  # "s" and "bytes" are shown with a prefix; any other as it is
    x: float | None = None  # its place in a sweep
    ratio: float | None = None  # its time over that of the case's first contender
    target: float | None = None  # the least ratio aimed at
    rate: float | None = None  # bytes a second
    peak_memory: int | None = None  # resident bytes, mapped files included
    remark: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)


@dataclass
class Table:
    """Figures that belong together. With `x_name` it is a sweep, drawn as one curve for each label."""

    title: str
    x_name: str = ""
    x_unit: str = ""
    log_y: bool = False
    figures: list[Figure] = field(default_factory=list)

    def grid(self) -> list[list[str]]:
        """The headings and then the rows, without the columns that would be empty."""
        rows = self._sweep_grid() if self.x_name else self._case_grid()
        used = [column for column in range(len(rows[0])) if any(row[column] for row in rows[1:])]
        return [[row[column] for column in used] for row in rows]

    def _case_grid(self) -> list[list[str]]:
        rows = [["case", "", "median", "range", "rate", "memory", "ratio", ""]]
        previous = None
        for figure in self.figures:
            low, high = min(figure.values), max(figure.values)
            rows.append(
                [
                    figure.case if figure.case != previous else "",
                    figure.label,
                    amount(figure.median, figure.unit),
                    _span(low, high, figure.median, figure.unit) if low != high else "",
                    f"{amount(figure.rate, 'bytes')}/s" if figure.rate else "",
                    amount(figure.peak_memory, "bytes") if figure.peak_memory else "",
                    f"{digits(figure.ratio)}x" if figure.ratio else "",
                    "; ".join(filter(None, [_verdict(figure), figure.remark])),
                ]
            )
            previous = figure.case
        return rows

    def _sweep_grid(self) -> list[list[str]]:
        labels = list(dict.fromkeys(figure.label for figure in self.figures))
        rows: dict[str, dict[str, str]] = {}
        for figure in self.figures:
            cell = f"{amount(figure.rate, 'bytes')}/s" if figure.rate else amount(figure.median, figure.unit)
            if len(figure.values) > 1 and figure.median:
                cell += f" ±{(max(figure.values) - min(figure.values)) / 2 / figure.median:.0%}"
            rows.setdefault(figure.case, {})[figure.label] = cell
        body = [[case, *(cells.get(label, "") for label in labels)] for case, cells in rows.items()]
        return [[self.x_name, *labels], *body]


@dataclass
class Results:
    """All that one run of a benchmark found, and the machine that it ran on."""

    benchmark: str
    quick: bool
    machine: dict[str, str]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def filled_tables(self) -> list[Table]:
        """The tables that have figures. `--only` leaves the others empty."""
        return [table for table in self.tables if table.figures]

    def legend(self) -> list[str]:
        """How to read the columns that these tables have."""
        lines = []
        if any(figure.ratio for table in self.tables if not table.x_name for figure in table.figures):
            lines.append(
                "A ratio is a row's time over that of its case's first row: above 1x the first wins."
            )
        if any(len(figure.values) > 1 for table in self.tables if table.x_name for figure in table.figures):
            lines.append("± is half the range of the runs, as a share of their median.")
        return lines

    def as_json(self) -> dict[str, object]:
        """The object that `--json` prints. See docs/internals/benchmarks.md."""
        tables = [
            asdict(table) | {"figures": [asdict(one) | {"median": one.median} for one in table.figures]}
            for table in self.filled_tables()
        ]
        return asdict(self) | {"tables": tables}


def position(x: float, unit: str) -> str:
    """A sweep's step as text. Sizes there are powers of two, so they get binary prefixes."""
    if unit == "bytes":
        for shift, name in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
            if x >= 1 << shift:
                return f"{x / (1 << shift):.4g} {name}"
    return amount(x, unit)


def _span(low: float, high: float, median: float, unit: str) -> str:
    divisor, _ = scale(median, unit)
    return f"{digits(low / divisor)}-{digits(high / divisor)}"


def _verdict(figure: Figure) -> str:
    if figure.target is None or figure.ratio is None:
        return ""
    return f"{'meets' if figure.ratio >= figure.target else 'misses'} {digits(figure.target)}x"
