"""The benchmarks of `deja bench`, and the runner they share. Nothing here prints.

A benchmark is a module of this package, named in BENCHMARKS, with one function:

    from dejafind.bench.contenders import Call, Program
    from dejafind.bench.corpus import source_tree
    from dejafind.bench.runner import Bench

    def run(bench: Bench) -> None:
        tree = source_tree(bench)             # the user's PATH, or a synthetic tree
        rg = bench.peer("rg")                 # None, with a note, if it is missing

        bench.table("Selective patterns")
        bench.compare(                        # checks the results, then times the two in turn
            "PM_RESUME",
            Program("deja", [*bench.deja, "grep", "-n", "PM_RESUME"], cwd=tree),
            rg and Program("rg", [rg, "-n", "PM_RESUME"], cwd=tree),
            target=3,                         # the first should be 3x faster than the second
        )
        bench.record("index size", "deja", [size], "bytes", remark="target: under 150 MB")

        bench.sweep("By block size", "block size", "bytes")   # drawn as a curve for each label
        for size in (4096, 65536):
            bench.compare(size, Call("read", partial(read_all, size)))
        bench.note("What a reader must know to judge the figures.")

With `bench.quick` it ends in under 20 s. It keeps its files under `bench.scratch`, and asks
`bench.need_room` before it writes much. `compare` and `record` skip what `--only` leaves out;
ask `bench.wanted` before costly set-up. To refuse, raise DejaError.

runner.py      Bench: cases, scratch space, peers
contenders.py  what is timed: a whole process or a call
results.py     the figures, and how each is formatted
corpus.py      trees of names, trees of text, one big file
logs_corpus.py rotated logs
copies.py      two copies of a tree, and the changes made in both
searches.py    searches drawn from the words of a tree
cells.py       flags, patterns and kinds of input, crossed
servers.py     a server of the benchmark's own
pools.py       the pools in the scratch directory
machine.py     the machine's description
report.py      the HTML page and its plots
day_plot.py    the picture of a day
"""

# Each module's name, and what it measures.
BENCHMARKS = {
    "day": "Time a working day with nothing set up beside ripgrep and fd, on copies of the tree PATH.",
    "find": "Time deja find beside fd, on the tree PATH too if given.",
    "grep": "Time deja grep without a pool beside ripgrep, on the tree PATH if given.",
    "flags": "List the flags and inputs on which deja without a pool loses to ripgrep or fd.",
    "index": "Time repeated and indexed searches beside ripgrep, on the tree PATH if given.",
    "logs": "Time the search for an id in generated, rotated logs beside rg -z, with nothing set up.",
    "frames": "Time the Python functions on a log, beside a plain loop, pandas, Polars and DuckDB.",
    "gnu": "Time deja gnu-find and gnu-grep beside GNU find and grep, on the tree PATH if given.",
    "wc": "Time deja wc beside GNU wc, on the text of PATH if given.",
    "io": "Compare the ways to read a file, on the disk of the directory PATH if given.",
    "memory": "Measure loads, stores and flushes, on DRAM and on a mapping in PATH.",
    "commit": "Time a small commit by each flush method, beside LMDB and SQLite.",
    "readahead": "Compare readahead policies on remote files.",
    "watch": "Time each kind of search in a watched tree beside ripgrep and fd, on the tree PATH if given.",
    "cluster": "Time a search spread over several workers.",
    "opencl": "Time the OpenCL kernels beside the CPU's.",
}
