"""`deja bench commit`: one small durable transaction, by the pool and by two equally safe stores."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from dejafind import _native, pool
from dejafind.bench.contenders import Call
from dejafind.bench.runner import Bench
from dejafind.errors import DejaError

RECORD = bytes(range(100))


class DurableStore(Protocol):
    def commit(self) -> None:
        """Add RECORD under the next number, durably."""

    def last(self) -> tuple[int, bytes]:
        """The last number, and its record."""

    def close(self) -> None: ...


class PoolStore:
    """A linked list in a pool: each record starts with the extent of the one before."""

    def __init__(self, method: str, path: Path) -> None:
        self._pool = pool.open(path, create=True, flush=method)

    def commit(self) -> None:
        with self._pool.transaction() as transaction:
            transaction.root = bytes(transaction.append(transaction.root, RECORD))

    def last(self) -> tuple[int, bytes]:
        record = self._pool.read(pool.Extent.from_bytes(self._pool.root))
        return self._pool.generation, bytes(record[-len(RECORD) :])

    def close(self) -> None:
        self._pool.close()


class LmdbStore:
    def __init__(self, path: Path) -> None:
        import lmdb

        self._store = lmdb.open(str(path), map_size=1 << 30, sync=True, metasync=True)

    def commit(self) -> None:
        with self._store.begin(write=True) as transaction:
            transaction.put(transaction.id().to_bytes(8), RECORD, append=True)

    def last(self) -> tuple[int, bytes]:
        with self._store.begin() as transaction, transaction.cursor() as cursor:
            cursor.last()
            return int.from_bytes(cursor.key()), cursor.value()

    def close(self) -> None:
        self._store.close()


class SqliteStore:
    """A write-ahead log synced at each commit, which is SQLite's fastest mode that survives a power cut."""

    def __init__(self, path: Path) -> None:
        import sqlite3

        new = not path.exists()
        self._store = sqlite3.connect(path, isolation_level=None)
        self._store.execute("pragma synchronous = full")
        if new:
            # Grow the log to its full size first, as after long use: commits are slower while it grows.
            self._store.executescript(
                """pragma journal_mode = wal;
                create table records (number integer primary key, record blob);
                create table filler as select zeroblob(4200000);
                pragma wal_checkpoint(restart);"""
            )

    def commit(self) -> None:
        self._store.execute("insert into records (record) values (?)", [RECORD])

    def last(self) -> tuple[int, bytes]:
        number, record = self._store.execute("select max(number), record from records").fetchone()
        return number, record

    def close(self) -> None:
        self._store.close()


Openers = dict[str, Callable[[Path], DurableStore]]


def run(bench: Bench) -> None:
    directory = bench.scratch_in(bench.path) if bench.path else bench.scratch
    bench.need_room(32 << 20, where=directory)
    with pool.open(directory / "probe", create=True) as probe:
        dax = probe.flush_method != "msync"

    durable: Openers = {"pool, msync": partial(PoolStore, "msync")}
    for label, module, opener in (("SQLite", "_sqlite3", SqliteStore), ("LMDB", "lmdb", LmdbStore)):
        if find_spec(module):
            durable[label] = opener
        else:
            bench.note(f"{label} was left out: this Python has no module {module}.")
    emulated = "" if dax else " (emulation)"
    lines: Openers = {f"pool, {name}{emulated}": partial(PoolStore, name) for name in _native.flush_methods()}

    count = 40 if bench.quick else 400
    bench.table(f"One commit of {len(RECORD)} bytes")
    _compare(bench, directory, "kept open", durable, count, target=1)
    _compare(bench, directory, "opened for each commit", durable, count // 10, reopen=True)
    _compare(bench, directory, "kept open, by cache lines", lines, count)

    bench.note(
        "SQLite runs with journal_mode=WAL and synchronous=FULL, LMDB with sync and metasync. All are driven "
        "from Python. Those two also keep an index by key; the pool keeps a list."
    )
    if not dax:
        bench.note(
            f"{directory.parent} is not DAX, so the cache-line methods are emulation: they run the "
            "instructions on the page cache, and would not survive a power cut."
        )


def _compare(
    bench: Bench,
    directory: Path,
    case: str,
    openers: Openers,
    count: int,
    *,
    reopen: bool = False,
    target: float | None = None,
) -> None:
    def reopened(opener: Callable[[Path], DurableStore], path: Path) -> None:
        with closing(opener(path)) as store:
            store.commit()

    if not bench.wanted(case):
        return
    paths = {label: directory / f"{case}: {label}" for label in openers}
    with ExitStack() as stores:
        calls = []
        for label, opener in openers.items():
            if reopen:
                commit: Callable[[], None] = partial(reopened, opener, paths[label])
            else:
                commit = stores.enter_context(closing(opener(paths[label]))).commit
            calls.append(Call(label, commit, repeat=count))
        for figure in bench.compare(case, *calls).values():
            figure.target = target
    for label, opener in openers.items():
        with closing(opener(paths[label])) as store:
            if store.last() != (1 + bench.runs * count, RECORD):  # one more for the untimed run
                raise DejaError(f"{case}: {label} did not keep every commit")
