"""Restart points, and the bytes that a pool stores for each.

The point at the start of a file is empty. Any other is as follows, with little-endian numbers.

    size  field
    1     kind
    8     position in the archive, in bits. Within a byte, deflate counts from the lowest bit, and bzip2
          from the highest
    any   details, by kind
    4     CRC-32 of all the above, and then of up to 32 bytes of the archive from that position's byte

    kind  starts at the position             details
    1     a member, a stream or a frame      none
    2     a deflate block                    up to 32 KiB of the member's text before it, as a zlib stream
    3     an xz block                        the byte offsets of its stream's header, index and end: 3 x 8
    4     a bzip2 block                      none
"""

import os

from dejafind.errors import DejaError

STREAM, DEFLATE_BLOCK, XZ_BLOCK, BZIP2_BLOCK = 1, 2, 3, 4
_HEAD_SIZE = 9
_SAMPLE_SIZE = 32


class BadRestartPoint(DejaError):
    """A stored restart point is damaged, or is not of this file."""

    def __init__(self) -> None:
        super().__init__("a restart point does not fit the archive")


class RestartPoint:
    """Where an archive can be entered. `offset` is in the text, and `data` is for `read_from`."""

    def __init__(self, offset: int, data: bytes) -> None:
        self.offset = offset
        self.data = data


class Place:
    """The fields of a restart point's bytes."""

    def __init__(self, kind: int, bit: int, details: bytes = b"") -> None:
        self.kind = kind
        self.bit = bit
        self.details = details


def encode(place: Place, file: int) -> bytes:
    """The bytes to store for a place in an open archive."""
    from zlib import crc32

    body = bytes([place.kind]) + place.bit.to_bytes(8, "little") + place.details
    sample = os.pread(file, _SAMPLE_SIZE, place.bit // 8)
    return body + crc32(sample, crc32(body)).to_bytes(4, "little")


def decode(data: bytes, file: int) -> Place:
    """The place that stored bytes describe. Raises BadRestartPoint."""
    if len(data) < _HEAD_SIZE + 4:
        raise BadRestartPoint
    place = Place(data[0], int.from_bytes(data[1:_HEAD_SIZE], "little"), data[_HEAD_SIZE:-4])
    if encode(place, file) != data:
        raise BadRestartPoint
    return place
