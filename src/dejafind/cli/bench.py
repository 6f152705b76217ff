"""`deja bench`: runs a benchmark under a progress bar, and shows what it found."""

import importlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from dejafind.bench import BENCHMARKS
from dejafind.bench.corpus import build_tree
from dejafind.bench.results import Results
from dejafind.bench.runner import Bench
from dejafind.context import Context
from dejafind.errors import DejaError, UsageError
from dejafind.flags.parser import parse, suggestion
from dejafind.flags.table import Command, Flag, FlagValues, appends, stores, whole_number

_Renderers = dict[Path, Callable[[Results], bytes]]


class BenchFlags(FlagValues):
    """What the flags of `deja bench` set."""

    quick = False
    json = False
    report: Path | None = None
    plot: Path | None = None
    only: Sequence[str] = ()
    runs: int | None = None
    scratch: Path | None = None
    seed: Sequence[int] = ()
    overlay = False
    size: int | None = None
    time_cap: int | None = None
    memory_cap: int | None = None
    keep: Path | None = None
    tenfold = False


# The flags that only some benchmarks take.
_BENCHMARKS_OF_FLAG = {
    "seed": ("day", "flags"),
    "overlay": ("day",),
    "plot": ("day",),
    "size": ("flags",),
    "time_cap": ("flags",),
    "memory_cap": ("flags",),
    "keep": ("logs",),
    "tenfold": ("logs",),
}


def _positive(text: str) -> int:
    if not (number := whole_number(text)):
        raise ValueError("must be at least 1")
    return number


def _megabytes(text: str) -> int:
    return _positive(text) * 1_000_000


def _run_count(text: str) -> int:
    if (count := whole_number(text)) < 5:
        raise ValueError("a median needs at least 5 runs")
    return count


COMMAND = Command(
    "bench",
    "Measure dejafind beside its peers.",
    ["BENCHMARK [PATH] [FLAG...]", "tree ROOT DEPTH FILES"],
    {
        "What to run": [
            Flag("--quick", "Use small inputs, and end within 20 seconds.", {"quick": True}),
            Flag("--only", "Run only the cases whose name or table holds TEXT.", appends("only"), "TEXT"),
            Flag("--runs", "Time each contender COUNT times.", stores("runs", _run_count), "COUNT"),
            Flag("--scratch", "Keep temporary files under DIR.", stores("scratch", Path), "DIR"),
        ],
        "For day and flags": [
            Flag(
                "--seed",
                "Draw the searches from NUMBER. May be repeated.",
                appends("seed", whole_number),
                "NUMBER",
            ),
            Flag("--overlay", "day: put the copies on overlayfs, as root.", {"overlay": True}),
            Flag("--plot", "day: draw the searches to FILE, .svg or .png.", stores("plot", Path), "FILE"),
            Flag("--size", "flags: scale the inputs to MB, from 400.", stores("size", _megabytes), "MB"),
            Flag(
                "--time-cap", "flags: kill a search after SECONDS.", stores("time_cap", _positive), "SECONDS"
            ),
            Flag("--memory-cap", "flags: kill a search above MB.", stores("memory_cap", _megabytes), "MB"),
        ],
        "For logs": [
            Flag("--keep", "Keep the generated files in DIR, or reuse them.", stores("keep", Path), "DIR"),
            Flag("--tenfold", "Make the files ten times as large.", {"tenfold": True}),
        ],
        "Output": [
            Flag("--json", "Print every measurement as JSON, in place of tables.", {"json": True}),
            Flag("--report", "Also write an HTML page with plots to FILE.", stores("report", Path), "FILE"),
        ],
    },
    examples=[
        ("day ~/src/linux", "Search and edit copies of a tree, beside ripgrep and fd."),
        ("wc --quick", "Time deja wc beside GNU wc."),
        ("io /mnt/disk --report io.html", "Plot the ways to read from that disk."),
        ("tree big 6 1000", "Make 364 directories with 364,000 files."),
    ],
    subcommands=[
        *BENCHMARKS.items(),
        ("tree", "Make DEPTH levels of three directories under ROOT, with FILES empty files in each."),
    ],
)


def run(arguments: list[str], ctx: Context) -> int:
    """Run the benchmark that the arguments name, or make a tree."""
    flags = BenchFlags()
    names = [name for name, _ in COMMAND.subcommands]
    name, *operands = parse(COMMAND, arguments, flags) or [""]
    if not name:
        raise UsageError(f"expected a benchmark: {', '.join(names)}")
    if name not in names:
        raise UsageError(f"unknown benchmark {name!r}{suggestion(name, names)}")
    if name == "tree":
        _make_tree(operands, flags, ctx)
    else:
        _measure(name, operands, flags, ctx)
    return 0


def _make_tree(operands: list[str], flags: BenchFlags, ctx: Context) -> None:
    if len(operands) != 3 or vars(flags):
        raise UsageError("bench tree takes ROOT DEPTH FILES, and no flags")
    try:
        depth, files = map(whole_number, operands[1:])
    except ValueError as error:
        raise UsageError(f"DEPTH and FILES: {error}") from None
    with _progress_bar(ctx) as on_progress:
        directories, files = build_tree(Path(operands[0]), depth, files, on_progress)
    ctx.say(f"{operands[0]}: {directories:,} directories, {files:,} files")


def _measure(name: str, operands: list[str], flags: BenchFlags, ctx: Context) -> None:
    if len(operands) > 1:
        raise UsageError(f"bench {name} takes at most one PATH")
    if operands:
        os.stat(operands[0])
    options = {flag: value for flag, value in vars(flags).items() if flag in _BENCHMARKS_OF_FLAG}
    for flag in options:
        if name not in (takers := _BENCHMARKS_OF_FLAG[flag]):
            raise UsageError(f"--{flag.replace('_', '-')} is only for bench {' and '.join(takers)}")
    renderers = _renderers(flags)
    try:
        benchmark = importlib.import_module(f"dejafind.bench.{name}")
    except ModuleNotFoundError as error:
        raise DejaError(f"bench {name} needs the Python module {error.name}") from None
    with _unwinding_on(signal.SIGTERM, signal.SIGHUP):
        bench = None
        try:
            with (
                _progress_bar(ctx) as on_progress,
                Bench(
                    name,
                    ctx=ctx,
                    path=Path(operands[0]).absolute() if operands else None,
                    quick=flags.quick,
                    only=flags.only,
                    runs=flags.runs,
                    options=options,
                    scratch_parent=flags.scratch,
                    on_progress=on_progress,
                ) as bench,
            ):
                benchmark.run(bench)
                bench.progress("Cleaning up")
        except BaseException:
            if bench and bench.results.filled_tables():  # show them: they may have taken minutes
                bench.note("The benchmark ended early, so these are not all of its cases.")
                with suppress(OSError):
                    _show(bench.results, flags, renderers, ctx)
            raise
    if flags.only and not bench.results.filled_tables():
        raise UsageError(f"no case of bench {name} holds {' or '.join(map(repr, flags.only))}")
    _show(bench.results, flags, renderers, ctx)


def _show(results: Results, flags: BenchFlags, renderers: _Renderers, ctx: Context) -> None:
    try:
        ctx.say(
            json.dumps(results.as_json(), indent=1) if flags.json else _tables(results, ctx.out.is_terminal())
        )
    finally:  # a closed pipe must not lose the files
        for path, render in renderers.items():
            path.write_bytes(render(results))


def _renderers(flags: BenchFlags) -> _Renderers:
    """The function that makes each file asked for. It checks now what would otherwise fail after minutes."""
    renderers: _Renderers = {}
    if flags.report:
        _check_drawable("report", flags.report)
        from dejafind.bench.report import page

        renderers[flags.report] = page
    if flags.plot:
        if (suffix := flags.plot.suffix.lower()) not in (".svg", ".png"):
            raise UsageError(f"{flags.plot}: the plot's name must end in .svg or .png")
        _check_drawable("plot", flags.plot)
        from dejafind.bench.day_plot import picture

        renderers[flags.plot] = partial(picture, image_format=suffix[1:])
    return renderers


def _check_drawable(flag: str, path: Path) -> None:
    if path.is_dir() or not (
        path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise UsageError(f"{path}: cannot write the {flag} there")
    try:
        importlib.import_module("matplotlib")
    except ImportError:
        raise UsageError(f"--{flag} needs matplotlib: pip install 'dejafind[bench]'") from None


def _tables(results: Results, on_terminal: bool) -> str:
    screen = Console(highlight=False, width=None if on_terminal else 160)
    with screen.capture() as captured:
        for table in results.filled_tables():
            headings, *rows = table.grid()
            columns = [Column(Text(heading), overflow="fold") for heading in headings]
            drawn = Table(
                *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
            )
            for row in rows:
                drawn.add_row(*map(Text, row))
            screen.print(Text(table.title, "bold"), drawn, "")
        machine = "; ".join(f"{name}: {value}" for name, value in results.machine.items())
        for line in [*results.notes, *results.legend(), machine]:
            screen.print(Text(line), soft_wrap=not on_terminal)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


@contextmanager
def _progress_bar(ctx: Context) -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal. No thread redraws it: that would take a core from what is being timed."""
    if not ctx.err.is_terminal():
        yield lambda text, done, total: None
        return
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(file=sys.stderr), auto_refresh=False, transient=True) as bar:
        task = bar.add_task("")
        drawn_at = 0.0

        def show(text: str, done: int, total: int | None) -> None:
            nonlocal drawn_at
            if not done or time.monotonic() - drawn_at > 0.1:
                bar.update(task, description=text, completed=done, total=total or 1, refresh=True)
                drawn_at = time.monotonic()

        yield show


class _Signalled(BaseException):
    pass


@contextmanager
def _unwinding_on(*numbers: signal.Signals) -> Iterator[None]:
    """Let these signals run the clean-up, as Ctrl-C does, before they end the process."""

    def unwind(number: int, frame: object) -> None:
        raise _Signalled(number)

    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in fatal:
        signal.signal(number, unwind)
    try:
        try:
            yield
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
    except _Signalled as signalled:
        signal.raise_signal(signalled.args[0])
