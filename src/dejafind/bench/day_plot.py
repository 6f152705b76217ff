"""The picture of `deja bench day --plot`: each search beside the peer's. Importing this needs matplotlib."""

import statistics
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator

from dejafind.bench.report import draw, printable
from dejafind.bench.results import Figure, Results
from dejafind.output.amounts import digits

_OUR_COLOUR, _PEER_COLOUR, _LINE_COLOUR = "#0072b2", "#d55e00", "#bbb"
_LONGEST_LABEL = 62


def picture(results: Results, image_format: str) -> bytes:
    """One panel for each day, with a row for each search in the order in which they ran."""
    days = {
        table.title: [(ours, peer) for ours, peer in pairwise(table.figures) if peer.ratio]
        for table in results.tables
    }
    days = {title: searches for title, searches in days.items() if searches}

    def fill(canvas: Canvas) -> None:
        for number, (title, searches) in enumerate(days.items(), 1):
            _draw_day(canvas.add_subplot(len(days), 1, number), title, searches)

    return draw(fill, sum(5 + len(searches) for searches in days.values()), image_format)


def _draw_day(axes: Axes, title: str, searches: list[tuple[Figure, Figure]]) -> None:
    rows = range(len(searches))
    ours, theirs = ([1000 * figure.median for figure in side] for side in zip(*searches, strict=True))
    ratios = [peer.median / our.median for our, peer in searches]
    peers = " or ".join(sorted({peer.label for _, peer in searches}, reverse=True))
    axes.hlines(rows, ours, theirs, color=_LINE_COLOUR, linewidth=1)
    axes.plot(ours, rows, "o", color=_OUR_COLOUR, label="deja")
    axes.plot(theirs, rows, "s", color=_PEER_COLOUR, markersize=5, label=peers)
    for row, ratio in enumerate(ratios):
        axes.text(1.01, row, f"{digits(ratio)}x", va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(rows, [printable(our.case, _LONGEST_LABEL) for our, _ in searches])
    axes.set(xscale="log", xlabel="milliseconds, on a log scale", ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="x", alpha=0.3)
    mean = digits(statistics.geometric_mean(ratios))
    axes.set_title(f"{title}: geometric mean {mean}x", loc="left", pad=20)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
