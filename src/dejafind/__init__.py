"""find, grep and wc with a memory. See docs/python.md."""

# Set by hand wherever it appears, because `typing` costs 10 ms to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from dejafind import pool as pool
    from dejafind import readahead as readahead
    from dejafind.api.blocks import BlockPosition as BlockPosition
    from dejafind.api.blocks import fold_blocks as fold_blocks
    from dejafind.api.blocks import map_blocks as map_blocks
    from dejafind.api.extract import Extraction as Extraction
    from dejafind.api.extract import extract as extract
    from dejafind.api.find import find as find
    from dejafind.api.grep import Match as Match
    from dejafind.api.grep import count as count
    from dejafind.api.grep import grep as grep
    from dejafind.api.index import Indexed as Indexed
    from dejafind.api.index import index as index
    from dejafind.api.wc import Counts as Counts
    from dejafind.api.wc import wc as wc
    from dejafind.errors import DejaError as DejaError
    from dejafind.errors import PatternError as PatternError

__version__ = "0.2.0"  # meson.build reads this line

_HOMES = {
    "find": "api.find",
    "grep": "api.grep",
    "Match": "api.grep",
    "count": "api.grep",
    "extract": "api.extract",
    "Extraction": "api.extract",
    "map_blocks": "api.blocks",
    "fold_blocks": "api.blocks",
    "BlockPosition": "api.blocks",
    "index": "api.index",
    "Indexed": "api.index",
    "wc": "api.wc",
    "Counts": "api.wc",
    "DejaError": "errors",
    "PatternError": "errors",
}
__all__ = list(_HOMES)
_LIBRARIES = ("pool", "readahead")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that the command pays only for what it runs.
        if name in _LIBRARIES:
            return __import__(f"dejafind.{name}", fromlist=["open"])
        if name not in _HOMES:
            raise AttributeError(f"module 'dejafind' has no attribute {name!r}")
        return getattr(__import__(f"dejafind.{_HOMES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, *_LIBRARIES})
