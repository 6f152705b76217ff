"""What a request costs, measured as the file is read: seconds = latency + bytes / bandwidth."""

from collections import deque

_SMALL = 64 << 10  # a request up to this size is nearly all latency
_MAX_ROUND_TRIP_BYTES = 8 << 20
# Used until transfers have been timed. A distant server is limited by TCP's window rather than by the link.
_GUESSED_RATE = 100e6
_GUESSED_IN_FLIGHT = 2 << 20


class Costs:
    """Estimates of a source's latency and bandwidth."""

    def __init__(self) -> None:
        self.latency = 0.0
        self._small: deque[float] = deque(maxlen=9)
        self._rates: deque[float] = deque(maxlen=16)

    def observe(self, size: int, seconds: float) -> None:
        """Update the estimates with a request of `size` bytes that took `seconds`."""
        if size <= _SMALL:
            self._small.append(seconds)
            # Take the lower quartile: the slow ones included a handshake, or waited behind large requests.
            self.latency = sorted(self._small)[(len(self._small) - 1) // 4]
        elif not self.latency or seconds < self.latency:
            self.latency = max(seconds - size / self.bandwidth, seconds / 2)
        elif seconds > self.latency * 9 / 8:
            self._rates.append(size / (seconds - self.latency))
        elif size * 8 / seconds > self.bandwidth:  # too quick to time, so this is a lower bound
            self._rates.append(size * 8 / seconds)

    @property
    def bandwidth(self) -> float:
        """Bytes a second, of one connection.

        It is the highest recent rate, because a busy reader can only make a transfer look slower. An average
        would shrink the requests, which makes the reader busier still.
        """
        if len(self._rates) >= 3:
            return max(self._rates)
        return max([*self._rates, min(_GUESSED_RATE, _GUESSED_IN_FLIGHT / max(self.latency, 1e-6))])

    @property
    def round_trip_bytes(self) -> int:
        """Latency times bandwidth. A gap smaller than this is cheaper to fetch than to skip."""
        return min(int(self.latency * self.bandwidth), _MAX_ROUND_TRIP_BYTES)
