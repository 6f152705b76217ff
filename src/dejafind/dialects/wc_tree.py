"""`deja wc -r`: prints what wc would, given the files that find would list."""

import os
from itertools import groupby

from dejafind.blocks.inputs import Descriptor
from dejafind.cli import console
from dejafind.engine.find import matchers_for
from dejafind.engine.session import Session
from dejafind.engine.wc import Counted, Counting, count
from dejafind.engine.wc_tree import count_tree
from dejafind.errors import UsageError
from dejafind.match.ignore import IgnoreWarning
from dejafind.output.wc_text import STANDARD_INPUT, Printer
from dejafind.scan.wc import BYTES, COLUMNS, add_rows
from dejafind.tree.walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.cluster.wc import ClusterWc
    from dejafind.dialects.wc import WcFlags


def print_trees(
    names: list[bytes], counting: Counting, options: "WcFlags", cluster: "ClusterWc | None"
) -> int:
    if options.name_list is not None:
        raise UsageError("-r cannot be used with --files0-from")
    if b"" in names:
        raise UsageError("invalid zero-length file name")
    options.settle()
    if set(options.types) - set("fxe"):
        raise UsageError("only files are counted: --type may be f, x or e")
    options.types = [*options.types, "f"]
    options.glob_base = names[0] if names else None
    matchers = matchers_for(options)
    errors: list[Exception] = []
    with Session(options, errors.append, options.threads) as session:
        session.expect_reading()
        # The columns are as wide as the total of the bytes, so nothing can be printed before the end.
        results: list[Counted] = []
        of_tree, of_files = (cluster.count_tree, cluster.count) if cluster else (count_tree, count)
        for are_trees, group in groupby(names or [b""], lambda name: os.path.isdir(name or b".")):
            if are_trees:
                for name in group:
                    walk = Walk(name, options, options, matchers, errors.append)
                    results += of_tree(session, walk, counting, options)
            else:
                operands = [Descriptor(name, STANDARD_INPUT) if name == b"-" else name for name in group]
                results += of_files(operands, counting, options)
        totals = [0] * len(COLUMNS)
        for counted in results:
            add_rows(totals, counted.rows, [BYTES])
        files = sum(counted.names.count(0) for counted in results)
        width = 1 if files == len(counting.columns) == 1 else len(str(totals[BYTES]))
        printer = Printer(counting, width, only_total=options.total == "only")
        for error in errors:
            (console.warn if isinstance(error, IgnoreWarning) else printer.fail)(console.describe(error))
        for counted in results:
            printer.print(counted)
        if options.total in ("always", "only") or (options.total == "auto" and files > 1):
            printer.print_total()
        for line in session.explanation() if options.explain else ():
            console.note(line)
    return printer.status
