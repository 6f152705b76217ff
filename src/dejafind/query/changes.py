"""What a watcher reports of one tree. watch/ writes these records, and the warm cache reads them."""

from dejafind.query.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A place in the journal of one tree: the journal's random epoch, and the number of entries so far.
Position = tuple[bytes, int]


class ChangeSet(Record):
    """What happened in one tree since a reader last asked. Paths are relative to the tree's root."""

    position: Position  # for the reader to name when it next asks
    names_version: int  # differs from the last one if a walk might now give other names
    # Files that need one more stat, after which any change to them is reported. None if every file does.
    changed: list[bytes] | None
    # Files that can change unreported, and so need a stat in every search until they appear in `changed`.
    needs_stat: list[bytes]
    unwatched_paths: list[bytes]  # prefixes of the paths where anything can change unreported


# By the root of each watched tree. With None, the watcher guarantees nothing about that tree.
Changes = dict[bytes, ChangeSet | None]


def pack_changes(changes: Changes) -> list[object]:
    """The form in which a message can carry them."""
    return [(root, change_set and change_set.as_dict()) for root, change_set in changes.items()]


def unpack_changes(packed: "list[Any]") -> Changes:
    """The reverse of `pack_changes`."""
    return {root: fields and ChangeSet(**fields) for root, fields in packed}


def positions_after(changes: Changes) -> dict[bytes, Position]:
    """Where a reader stands in each journal once it has applied these changes."""
    return {root: change_set.position for root, change_set in changes.items() if change_set}
