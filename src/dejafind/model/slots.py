"""A slot numbers one entry of a tree. Slots travel packed, 32 bits each, so that C loops over them."""

import sys
from collections.abc import Iterable, Iterator

WIDTH = 4


class Unanswerable(Exception):
    """The model cannot answer this search, which takes the ordinary walk. The message is for --explain."""


def packed(slots: Iterable[int]) -> bytes:
    """The slots, end to end."""
    return b"".join([slot.to_bytes(WIDTH, sys.byteorder) for slot in slots])


def each(slots: bytes) -> memoryview:
    """The slots, or any other 32-bit numbers, one by one."""
    return memoryview(slots).cast("I")


def runs(slots: bytes, most: int) -> Iterator[bytes]:
    """The slots, `most` at a time."""
    return (slots[at : at + most * WIDTH] for at in range(0, len(slots), most * WIDTH))
