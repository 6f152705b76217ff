"""Inflates with the system's zlib, a deflate block at a time. No Python binding offers that."""

import ctypes
import zlib

_libz = ctypes.CDLL("libz.so.1")
_libz.zlibVersion.restype = ctypes.c_char_p

_Z_BLOCK = 5
_Z_OK, _Z_STREAM_END, _Z_BUF_ERROR = 0, 1, -5
_UNUSED_BITS, _IN_LAST_BLOCK, _BETWEEN_BLOCKS = 63, 64, 128  # the parts of `data_type`
_WINDOW_BITS = 15


class _Stream(ctypes.Structure):
    """zlib's z_stream."""

    _fields_ = (
        ("next_in", ctypes.c_char_p),
        ("avail_in", ctypes.c_uint),
        ("total_in", ctypes.c_ulong),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint),
        ("total_out", ctypes.c_ulong),
        ("msg", ctypes.c_char_p),
        ("state_and_allocator", ctypes.c_void_p * 4),
        ("data_type", ctypes.c_int),
        ("adler_and_reserved", ctypes.c_ulong * 2),
    )


class BlockInflater:
    """Inflates raw deflate data. It is used as `bz2.BZ2Decompressor` is, but returns at each block's end."""

    eof = False
    needs_input = True
    unused_data = b""
    crc = 0  # of the text so far

    def __init__(self) -> None:
        self._stream = _Stream()
        self._pointer = ctypes.byref(self._stream)
        self._input = b""
        self._fed = 0
        self._output = ctypes.create_string_buffer(1 << _WINDOW_BITS)
        if _libz.inflateInit2_(self._pointer, -_WINDOW_BITS, _libz.zlibVersion(), ctypes.sizeof(_Stream)):
            raise MemoryError

    def decompress(self, data: bytes, max_length: int) -> bytes:
        """Some text. `data` must be empty unless `needs_input` is set. Raises zlib.error."""
        stream = self._stream
        if data:
            stream.next_in = self._input = data
            stream.avail_in = len(data)
            self._fed += len(data)
        if len(self._output) < max_length:
            self._output = ctypes.create_string_buffer(max_length)
        stream.next_out, stream.avail_out = ctypes.addressof(self._output), max_length
        status = _libz.inflate(self._pointer, _Z_BLOCK)
        if status not in (_Z_OK, _Z_STREAM_END, _Z_BUF_ERROR):
            raise zlib.error(stream.msg.decode() if stream.msg else f"zlib's error {status}")
        self.needs_input = not stream.avail_in and not stream.data_type & _BETWEEN_BLOCKS
        if status == _Z_STREAM_END:
            self.eof, self.unused_data = True, self._input[len(self._input) - stream.avail_in :]
        text = ctypes.string_at(self._output, max_length - stream.avail_out)
        self.crc = zlib.crc32(text, self.crc)
        return text

    def next_block_bit(self) -> int | None:
        """If the text so far ends a block and another follows, the bit of the data at which that starts."""
        state: int = self._stream.data_type
        if state & (_BETWEEN_BLOCKS | _IN_LAST_BLOCK) != _BETWEEN_BLOCKS:
            return None
        return 8 * (self._fed - int(self._stream.avail_in)) - (state & _UNUSED_BITS)

    def window(self) -> bytes:
        """The last 32 KiB of the text, which later blocks may refer to."""
        size = ctypes.c_uint()
        _libz.inflateGetDictionary(self._pointer, self._output, ctypes.byref(size))
        return ctypes.string_at(self._output, size.value)

    def __del__(self) -> None:
        _libz.inflateEnd(self._pointer)
