"""`deja find`: fd's command line."""

import os

from dejafind.dialects.fd_flags import COMMAND as COMMAND
from dejafind.dialects.fd_flags import FdFlags
from dejafind.dialects.request import Request
from dejafind.engine.find import FindSearch
from dejafind.errors import CWD_IS_DELETED, DejaError, UsageError, describe
from dejafind.flags import parser
from dejafind.match.ignore import IgnoreWarning
from dejafind.query.specs import CacheSpec, FindQuery, Selection
from dejafind.query.statistics import Statistics
from dejafind.tree.name_matchers import matchers_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from dejafind.context import Context
    from dejafind.dialects.fd_exec import ExecSpec
    from dejafind.engine.resources import Resources
    from dejafind.output.find_style import FindStyle
    from dejafind.system.directory import Directory


class FdRequest(Request):
    """A search by name. Its query has the paths as given; `run` reports those that are no directories."""

    query: FindQuery
    base: "Directory | None"  # `base_directory`, opened
    has_paths: bool  # or else its one operand stands for the current directory
    absolute: bool
    show_errors: bool
    # What becomes of the results. With none of these three, each batch is printed as it is.
    quiet: bool
    exec_spec: "ExecSpec | None"
    style: "FindStyle | None"


def parse(arguments: "Sequence[str]", ctx: "Context") -> FdRequest:
    """Read a command line of fd."""
    flags = FdFlags()
    pattern, *paths = parser.parse(COMMAND, arguments, flags) or [""]
    _refuse_conflicts(flags, paths)
    if flags.completions is not None:
        shell = flags.completions or os.fsdecode(os.path.basename(ctx.env.get(b"SHELL", b"bash")))
        raise parser.InfoWanted(COMMAND, f"complete-{shell}", end=b"\n")
    colored = flags.color == "always" or (
        flags.color == "auto" and ctx.out.is_terminal() and not ctx.variable("NO_COLOR")
    )
    commands = style = base = None
    if flags.commands or flags.batch_commands or flags.list_details:
        from dejafind.dialects.fd_exec import exec_spec

        commands = exec_spec(flags, colored=colored)
    elif not flags.quiet:
        style = _style(flags, colored=colored)
    cache = CacheSpec(**flags.shared_with(CacheSpec))
    if flags.base_directory is not None:
        cache = cache.replace(directory=cache.directory and ctx.cwd.absolute(cache.directory))
        if not ctx.cwd.is_directory(flags.base_directory):
            raise DejaError(f"the base directory {os.fsdecode(flags.base_directory)!r} is not a directory")
        base = ctx.cwd.enter(flags.base_directory)
    is_plain = not (commands or style or flags.quiet)
    query = FindQuery(
        rules=flags.walk_rules(),
        where=flags.selection(ctx).replace(
            patterns=(pattern, *flags.patterns),
            syntax="glob" if flags.glob else "fixed" if flags.fixed else "regex",
        ),
        operands=tuple(map(os.fsencode, paths or flags.search_paths))
        or (_default_root(flags, base or ctx.cwd, keeps_dot=bool(commands or flags.print0)),),
        cache=cache,
        threads=flags.threads,
        terminator=b"\n" if is_plain and not flags.print0 else b"\0",
        mark_directories=is_plain,
    )
    return FdRequest(
        query=query,
        runs_programs=commands is not None,
        base=base,
        has_paths=bool(paths or flags.search_paths),
        exec_spec=commands,
        style=style,
        **flags.shared_with(FdRequest),
    )


def _refuse_conflicts(flags: FdFlags, paths: list[str]) -> None:
    if "" in paths:
        raise UsageError("a PATH cannot be empty")
    if len(vars(flags)) + bool(paths) < 2:  # it takes two to conflict
        return
    runs = {"-x": flags.commands, "-X": flags.batch_commands, "-l": flags.list_details}
    groups: list[dict[str, object]] = [
        {"--glob": flags.glob, "--fixed-strings": flags.fixed},
        {"a PATH": paths, "--search-path": flags.search_paths, "--strip-cwd-prefix": flags.strip_cwd_prefix},
        {**runs, "--quiet": flags.quiet, "--max-results": flags.max_results is not None},
        {"--prune": flags.prune, "--size": flags.sizes},
        {"--prune": flags.prune, "--exact-depth": flags.exact_depth is not None},
        {**runs, "-1": flags.only_one},
        {"-l": flags.list_details, "--absolute-path": flags.absolute},
        {"-l": flags.list_details, "--print0": flags.print0},
        {"-l": flags.list_details, "--format": flags.template is not None},
    ]
    for group in groups:
        given = [name for name, value in group.items() if value]
        if len(given) > 1:
            raise UsageError(f"{given[0]} cannot be used with {given[1]}")


def _style(flags: FdFlags, *, colored: bool) -> "FindStyle | None":
    """None for plain output, which the walk spells by itself."""
    most = 1 if flags.only_one else flags.max_results or None
    linked = flags.hyperlink == "always" or (flags.hyperlink == "auto" and colored)
    if not (colored or linked or most) and flags.template is None and flags.separator is None:
        return None
    from dejafind.output.find_style import FindStyle

    return FindStyle(
        colored=colored,
        linked=linked,
        template=flags.template,
        separator=b"/" if flags.separator is None else flags.separator,
        terminator=b"\0" if flags.print0 else b"\n",
        max_results=most,
    )


def _default_root(flags: FdFlags, cwd: "Directory", *, keeps_dot: bool) -> bytes:
    """The current directory, spelled as its entries are to start."""
    if cwd.is_deleted():
        raise DejaError(CWD_IS_DELETED)
    strip = flags.strip_cwd_prefix or "auto"
    return b"./" if strip == "never" or (strip == "auto" and keeps_dot) else b""


def run(request: FdRequest, ctx: "Context", resources: "Resources") -> int:
    """Search, and print the results or run the commands on them."""
    query = request.query

    def on_error(error: Exception) -> None:
        if request.show_errors or (isinstance(error, IgnoreWarning) and query.rules.ignore_files):
            ctx.warn(describe(error))

    stats = Statistics(counts_walk=request.explain)
    ctx = ctx.replace(cwd=request.base or ctx.cwd, on_error=on_error, stats=stats)
    roots = _directories_among(query.operands, ctx) if request.has_paths else query.operands
    if request.absolute:
        roots = tuple(map(ctx.cwd.resolve, roots))
    query = query.replace(operands=roots, rules=query.rules.replace(glob_base=roots[0]))
    _refuse_futile_patterns(query.where, ctx, hidden=query.rules.hidden)
    if request.is_offloaded:
        from dejafind.dialects.offloading import offloaded

        resources = offloaded(request, resources, ctx, tell=False)
    status = 0
    with FindSearch(query, ctx, resources) as search:
        if request.exec_spec:
            status = request.exec_spec.run(search, ctx)
        elif request.quiet:
            status = 0 if any(search) else 1
        elif request.style:
            request.style.print(search, ctx, query.threads)
        else:
            for batch in search:
                ctx.out.write(batch.paths)
    if request.explain:
        from dejafind.output.explain import explain

        for line in explain(ctx.stats, query.cache):
            ctx.note(line)
    return status


def _directories_among(paths: "Sequence[bytes]", ctx: "Context") -> tuple[bytes, ...]:
    """Each of the other paths gets a message. It is an error if none is left."""
    roots = []
    for number, path in enumerate(paths, 1):
        if ctx.cwd.is_directory(path):
            is_here = path.startswith(b".") and set(path.split(b"/")) <= {b".", b""}
            roots.append(b"./" if is_here else path)
        else:
            problem = "is not a directory" if ctx.cwd.exists(path) else "does not exist"
            message = f"the search path {os.fsdecode(path)!r} {problem}"
            if not roots and number == len(paths):
                raise DejaError(message)
            ctx.warn(message)
    return tuple(roots)


def _refuse_futile_patterns(where: Selection, ctx: "Context", *, hidden: bool) -> None:
    """As fd does, take a pattern that can match nothing for a mistake."""
    first = where.patterns[0]
    if "/" in first and not where.full_path and ctx.cwd.is_directory(first):
        raise DejaError(f"no name holds the slash of {first!r}: give a pattern before the path, or use -p")
    if not hidden and any(_needs_leading_dot(pattern, where.syntax) for pattern in where.patterns):
        matchers_for(where)  # a pattern that does not compile is reported first
        raise DejaError("the pattern matches only hidden names, which are skipped: add -H")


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
