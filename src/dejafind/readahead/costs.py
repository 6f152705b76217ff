"""What a request costs, measured as the file is read: seconds = latency + bytes / bandwidth."""

from collections import deque

_SMALL = 64 << 10  # a request up to this size is nearly all latency
_DECAY = 0.9
_MOST = 8 << 20


class Costs:
    def __init__(self) -> None:
        self.latency = 0.0
        self._small: deque[float] = deque(maxlen=9)
        # One imagined transfer at 100 MB/s stands in until real ones outweigh it.
        self._bytes = 500e3
        self._seconds = 0.005

    def observe(self, size: int, seconds: float) -> None:
        if size <= _SMALL:
            self._small.append(seconds)
            # A low quantile: the slow ones paid for a handshake, or stood behind large requests.
            self.latency = sorted(self._small)[(len(self._small) - 1) // 4]
        elif not self.latency or seconds < self.latency:
            self.latency = max(seconds - size / self.bandwidth, seconds / 2)
        else:
            self._bytes = self._bytes * _DECAY + size
            self._seconds = self._seconds * _DECAY + seconds - self.latency

    @property
    def bandwidth(self) -> float:
        """Bytes a second, of one connection."""
        return self._bytes / max(self._seconds, 1e-9)

    @property
    def round_trip_bytes(self) -> int:
        """A gap smaller than this is cheaper to fetch than to skip."""
        return min(int(self.latency * self.bandwidth), _MOST)
