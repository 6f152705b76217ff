"""One self-contained HTML page of a benchmark's results. Importing this needs matplotlib."""

import base64
import io
import statistics
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from dejafind.bench.results import Figure, Results, Table
from dejafind.output.amounts import amount, scale

_PLOT_STYLE = {
    "text.parse_math": False,  # a $ in a pattern is a $
    "svg.fonttype": "none",
    "svg.hashsalt": "dejafind",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}
_PAGE_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 60em;
       margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em }
img { max-width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; text-align: left; border-bottom: 1px solid #ddd }
"""


def page(results: Results) -> bytes:
    """The results as an HTML page, with a plot and a table for each of their tables."""
    title = escape(f"deja bench {results.benchmark}{' --quick' if results.quick else ''}")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_PAGE_STYLE}</style><h1>{title}</h1>",
        *(f"<p>{escape(note)}</p>" for note in [*results.notes, *results.legend()]),
    ]
    for table in results.filled_tables():
        heading = escape(table.title)
        image = base64.b64encode(plot([table], results.tables)).decode()
        parts.append(f'<h2>{heading}</h2><img alt="Plot: {heading}" src="data:image/svg+xml;base64,{image}">')
        headings, *rows = table.grid()
        parts.append(_html_table(headings, rows))
    parts += ["<h2>Machine</h2>", _html_table([], results.machine.items()), "</html>\n"]
    return "\n".join(parts).encode(errors="backslashreplace")


def plot(tables: Sequence[Table], among: Sequence[Table] = ()) -> bytes:
    """An SVG image of the tables side by side: curves for a sweep, bars for any other.

    A label keeps one colour in all the tables of `among`, as long as the ten colours last.
    """
    labels = _labels(among) if 0 < len(_labels(among)) <= 10 else _labels(tables)
    rows = max(14 if _is_series(table) else len(table.figures) for table in tables)

    def fill(canvas: Canvas) -> None:
        for number, table in enumerate(tables, 1):
            axes = canvas.add_subplot(1, len(tables), number)
            (_draw_curves if _is_series(table) else _draw_bars)(axes, table, labels)
            if len(tables) > 1:
                axes.set_title(printable(table.title))

    return draw(fill, rows, "svg")


def draw(fill: Callable[[Canvas], None], rows: int, image_format: str) -> bytes:
    """The image that `fill` draws, in the style of all our plots, on a canvas that holds `rows` lines."""
    image = io.BytesIO()
    with matplotlib.rc_context(_PLOT_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        canvas = Canvas(figsize=(9, 0.7 + 0.22 * rows), layout="constrained")
        fill(canvas)
        canvas.savefig(image, format=image_format, metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _is_series(table: Table) -> bool:
    """Whether to draw curves. Named steps get bars, since a line would suggest values between them."""
    return all(figure.x is not None for figure in table.figures)


def _labels(tables: Sequence[Table]) -> list[str]:
    return list(dict.fromkeys(figure.label for table in tables for figure in table.figures))


def _draw_curves(axes: Axes, table: Table, labels: list[str]) -> None:
    cases = list(dict.fromkeys(figure.case for figure in table.figures))
    top = max(table.figures, key=lambda figure: figure.rate or figure.median)
    divisor, unit = scale(top.rate, "bytes") if top.rate else scale(top.median, top.unit)

    def height(figure: Figure, value: float) -> float:
        return (figure.rate * figure.median / value if figure.rate else value) / divisor

    for label in _labels([table]):
        number = labels.index(label)
        points = [figure for figure in table.figures if figure.label == label]
        xs = [cases.index(point.case) for point in points]  # sweeps mostly double, so steps are drawn evenly
        middle, low, high = (
            [height(point, pick(point.values)) for point in points] for pick in (statistics.median, min, max)
        )
        colour, marker = f"C{number}", "osD^v<>"[number % 7]
        axes.plot(xs, middle, marker=marker, markersize=4, color=colour, label=printable(label))
        axes.fill_between(xs, low, high, color=colour, alpha=0.12, linewidth=0)
    axes.set_xticks(range(len(cases)), map(printable, cases), rotation=45 if len(cases) > 6 else 0)
    axes.set(xlabel=table.x_name, ylabel=f"{unit}/s" if top.rate else unit)
    if table.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    else:
        axes.set_ylim(bottom=0)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_bars(axes: Axes, table: Table, labels: list[str]) -> None:
    """Cases differ by orders of magnitude, so each is drawn to the scale of its own longest bar."""
    cases: dict[tuple[str, str], list[Figure]] = {}
    for figure in table.figures:
        cases.setdefault((figure.case, figure.unit), []).append(figure)
    row, middles = 0.0, []
    for figures in cases.values():
        longest = max(max(figure.values) for figure in figures) or 1
        middles.append(row + (len(figures) - 1) / 2)
        for figure in figures:
            low, high = min(figure.values) / longest, max(figure.values) / longest
            axes.barh(row, figure.median / longest, color=f"C{labels.index(figure.label)}")
            axes.hlines(row, low, high, color="#222", linewidth=1)
            words = f"{printable(figure.label)}: {amount(figure.median, figure.unit)}"
            axes.text(high + 0.01, row, words, va="center")
            row += 1
        row += 0.5
    axes.set_yticks(middles, [printable(case) for case, _ in cases])
    axes.set(xlim=(0, 1.4), ylim=(row - 0.75, -0.75), xticks=[])
    axes.spines["bottom"].set_visible(False)


def printable(text: str, longest: int = 50) -> str:
    """Short, and free of what XML cannot hold."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _html_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<div><table>{line('th', headings)}{''.join(line('td', row) for row in rows)}</table></div>"
