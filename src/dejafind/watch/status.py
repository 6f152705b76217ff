"""The reply to "status", "start" and "stop".

Any release may ask a server of any other, so that a new one can stop an old one. So these are plain
dictionaries, and a key is never renamed or removed.
"""

from typing import NotRequired, TypedDict


class TreeStatus(TypedDict):
    """The state of one watched tree."""

    root: bytes
    settled: bool  # no scanning or examining is pending
    untracked: str  # why no changes are reported for it; empty if they are
    indexing: bool  # the indexer runs, or is due to
    restarts: int  # how often events were lost, and it was scanned again
    directories: int  # those that have a watch
    files: int  # likewise
    unsure: int  # how many files need a stat in every search
    blind: list[bytes]  # the first of its unwatched paths
    short_of_watches: bool
    # The first release lacks these.
    by_hand: NotRequired[bool]  # it stays until it is stopped
    text: NotRequired[int]  # the bytes of memory that its text takes


class ServerStatus(TypedDict):
    """The state of the server, as it looks to the process that asked."""

    process: int
    differs: str  # what about that process keeps it from being served, such as "user"; else empty
    is_own: bool  # both belong to one installation
    ready: bool  # it has warmed up
    workers: list[int]  # the processes that answer for it; only the first release has any
    clients: int  # how many commands it has received from clients that it may serve
    watches: tuple[int, int]  # how many it holds, and how many it may
    trees: list[TreeStatus]
    # The first release lacks these.
    answered: NotRequired[int]  # how many of the commands it has not declined
    searching: NotRequired[int]  # how many it is answering now
    by_itself: NotRequired[bool]  # searches started it, and it ends when idle
    memory: NotRequired[tuple[int, int]]  # the bytes that it uses, and how many it may
