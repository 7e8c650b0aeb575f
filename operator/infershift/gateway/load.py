"""How busy the gateway's one thread is."""

import math
import time
from pathlib import Path

_SCHEDULER_FIGURES = Path("/proc/self/schedstat")
_SMOOTHING_SECONDS = 3.0


class LoadMeter:
    def __init__(self) -> None:
        self.load = 0.0
        self._at, self._busy = time.monotonic(), _busy_seconds()

    def measure(self) -> None:
        now, busy = time.monotonic(), _busy_seconds()
        if (elapsed := now - self._at) > 0:
            weight = 1 - math.exp(-elapsed / _SMOOTHING_SECONDS)
            self.load = min(1.0, max(0.0, self.load + weight * ((busy - self._busy) / elapsed - self.load)))
        self._at, self._busy = now, busy


def _busy_seconds() -> float:
    """Running or waiting for a processor, since a crowded node gives a gateway far less than a core."""
    try:
        waited = int(_SCHEDULER_FIGURES.read_bytes().split()[1]) / 1e9
    except (OSError, IndexError):
        waited = 0.0
    return time.thread_time() + waited
