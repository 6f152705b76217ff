"""Puts a measured amount into words, such as 1.33 GB."""

# Units that are shown with a prefix: (how many of the unit, its name), largest first.
_SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")],
}


def scale(value: float, unit: str) -> tuple[float, str]:
    """What to divide `value` by to show it, and the unit it then has."""
    steps = _SCALES.get(unit, [(1, unit)])
    return next((step for step in steps if abs(value) >= step[0]), steps[-1])


def amount(value: float, unit: str) -> str:
    """A value with its unit. "s" and "bytes" get a prefix; any other unit is shown as it is."""
    divisor, name = scale(value, unit)
    return f"{digits(value / divisor)} {name}".rstrip()


def number_of(count: int, one: str, several: str = "") -> str:
    """A count with its noun, whose plural adds an s unless `several` gives it."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def digits(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
