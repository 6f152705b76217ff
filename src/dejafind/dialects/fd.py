"""deja find."""

import os

from dejafind.cli import console, process
from dejafind.dialects.fd_flags import COMMAND, FdFlags
from dejafind.engine.find import matchers_for
from dejafind.engine.session import Session
from dejafind.errors import DejaError, PoolTruncated, UsageError
from dejafind.flags.parser import parse
from dejafind.match.ignore import IgnoreWarning
from dejafind.query import Batch
from dejafind.tree.walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from dejafind import _native


def run(arguments: list[str]) -> int:
    options = FdFlags()
    operands = parse(COMMAND, arguments, options)
    _refuse_conflicts(options, operands[1:])
    if options.completions is not None:
        from dejafind.flags.generate import render

        shell = options.completions or os.path.basename(os.environ.get("SHELL", "bash"))
        console.say(render(COMMAND, f"complete-{shell}"))
        return 0
    try:
        return _find(options, operands)
    except (UsageError, PoolTruncated):
        raise
    except DejaError as error:  # fd keeps status 2 for its flags
        console.warn(error)
        return 1


def _refuse_conflicts(options: FdFlags, paths: list[str]) -> None:
    runs = {"-x": options.commands, "-X": options.batch_commands, "-l": options.list_details}
    groups: list[dict[str, object]] = [
        {"--glob": options.glob, "--fixed-strings": options.fixed},
        {
            "a PATH": paths,
            "--search-path": options.search_paths,
            "--strip-cwd-prefix": options.strip_cwd_prefix,
        },
        {**runs, "--quiet": options.quiet, "--max-results": options.max_results is not None},
        {"--prune": options.prune, "--size": options.sizes},
        {"--prune": options.prune, "--exact-depth": options.exact_depth is not None},
        {**runs, "-1": options.only_one},
        {"-l": options.list_details, "--absolute-path": options.absolute},
        {"-l": options.list_details, "--print0": options.print0},
        {"-l": options.list_details, "--format": options.template is not None},
    ]
    for group in groups:
        given = [name for name, value in group.items() if value]
        if len(given) > 1:
            raise UsageError(f"{given[0]} cannot be used with {given[1]}")
    if "" in paths:
        raise UsageError("a PATH cannot be empty")


def _find(options: FdFlags, operands: list[str]) -> int:
    runner = None
    if options.commands or options.batch_commands or options.list_details:
        from dejafind.dialects.fd_exec import Runner

        runner = Runner(options, colored=_colored(options))
    if options.cache_dir and options.base_directory is not None:
        options.cache_dir = os.path.abspath(options.cache_dir)
    if options.base_directory is not None:
        if not os.path.isdir(options.base_directory):
            raise DejaError(f"the base directory {options.base_directory!r} is not a directory")
        os.chdir(options.base_directory)
    options.settle()
    roots = _roots(
        options, operands[1:] or list(options.search_paths), keeps_dot=bool(runner or options.print0)
    )
    options.glob_base = roots[0]
    matchers = _matchers(options, operands[0] if operands else "")

    def on_error(error: Exception) -> None:
        named = isinstance(error, IgnoreWarning) and options.ignore_files
        if options.show_errors or named:
            console.warn(console.describe(error))

    if options.scheduler is None:
        session = Session(options, on_error, options.threads)
    else:
        from dejafind.cluster.find import ClusterSession

        session = ClusterSession(options, on_error, options.threads, options.scheduler)
    with session:
        walks = (Walk(root, options, options, matchers, on_error) for root in roots)
        status = runner.run(_batches(session, walks)) if runner else _print(options, session, walks)
        for line in session.explanation() if options.explain else ():
            console.note(line)
    return status


def _roots(options: FdFlags, paths: list[str], *, keeps_dot: bool) -> list[bytes]:
    roots = []
    for path in paths:
        if os.path.isdir(path):
            is_here = path[0] == "." and set(path.split("/")) <= {".", ""}
            roots.append(b"./" if is_here else os.fsencode(path))
        else:
            problem = "is not a directory" if os.path.exists(path) else "does not exist"
            message = f"the search path {path!r} {problem}"
            if not roots and path is paths[-1]:
                raise DejaError(message)
            console.warn(message)
    if not paths:
        if process.cwd_is_deleted():
            raise DejaError(process.ADRIFT)
        strip = options.strip_cwd_prefix or "auto"
        roots = [b"./" if strip == "never" or (strip == "auto" and keeps_dot) else b""]
    return [os.path.realpath(root or b".") for root in roots] if options.absolute else roots


def _matchers(options: FdFlags, pattern: str) -> "list[_native.Matcher]":
    if "/" in pattern and not options.full_path and os.path.isdir(pattern):
        raise DejaError(f"no name holds the slash of {pattern!r}: give a pattern before the path, or use -p")
    options.patterns = [pattern, *options.patterns]
    options.syntax = "glob" if options.glob else "fixed" if options.fixed else "regex"
    matchers = matchers_for(options)
    if not options.hidden and any(_needs_leading_dot(one, options.syntax) for one in options.patterns):
        raise DejaError("the pattern matches only hidden names, which are skipped: add -H")
    return matchers


def _needs_leading_dot(pattern: str, syntax: str) -> bool:
    if syntax != "regex":
        return syntax == "glob" and pattern.startswith((".", "\\.", "[.]"))
    rest = pattern.removeprefix("^\\.") if pattern.startswith("^\\.") else pattern.removeprefix("^[.]")
    if rest == pattern or rest.startswith(("*", "+", "?", "{")):
        return False
    depth, letters = 0, iter(rest)
    for letter in letters:
        if letter == "\\":
            next(letters, "")
        elif letter == "|" and not depth:
            return False
        depth += (letter in "([") - (letter in ")]")
    return True


def _colored(options: FdFlags) -> bool:
    return options.color == "always" or (
        options.color == "auto" and os.isatty(1) and not os.environ.get("NO_COLOR")
    )


def _batches(session: Session, walks: "Iterable[Walk]") -> "Iterator[Batch]":
    for walk in walks:
        yield from session.walk(walk)


def _print(options: FdFlags, session: Session, walks: "Iterable[Walk]") -> int:
    if options.quiet:
        return 0 if any(_batches(session, walks)) else 1
    left = 1 if options.only_one else options.max_results or None
    colored = _colored(options)
    linked = options.hyperlink == "always" or (options.hyperlink == "auto" and colored)
    ending = b"\0" if options.print0 else b"\n"
    if colored or linked or left or (options.template, options.separator) != (None, None):
        from dejafind.output.find_style import Style

        style = Style(options, ending, colored=colored, linked=linked)
        for batch in _batches(session, walks):
            console.write(style.lines(batch, left))
            if left is not None and (left := left - batch.count) <= 0:
                break
        return 0
    for walk in walks:
        walk.terminator, walk.mark_directories = ending, True
        for batch in session.walk(walk):
            console.write(batch.paths)
    return 0
