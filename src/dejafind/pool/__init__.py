"""A crash-safe memory-mapped store that knows nothing of files or searches. See docs/pool.md."""

from dejafind.pool.reader import Extent, Pool, PoolBusy, PoolDamaged, PoolError, PoolTooNew, open

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind.pool.writer import Transaction

__all__ = ["Extent", "Pool", "PoolBusy", "PoolDamaged", "PoolError", "PoolTooNew", "Transaction", "open"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Most searches only read, so the writing side is loaded on first use.
        if name != "Transaction":
            raise AttributeError(f"module 'dejafind.pool' has no attribute {name!r}")
        from dejafind.pool.writer import Transaction

        globals()[name] = Transaction
        return Transaction
