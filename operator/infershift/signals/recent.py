"""Counts of the requests that finished lately."""

import math
from collections import deque
from collections.abc import Iterable

from infershift.routing.snapshot import Counts

# The limits are judged on the last 30 s, reaching further back for 20 requests, up to an hour.
WINDOW_SECONDS = 30.0
_WINDOW_REQUESTS = 20
_OLDEST_SECONDS = 3600.0


class Recent:
    def __init__(self) -> None:
        self.counts = Counts()
        self._finished: deque[tuple[float, Counts]] = deque()

    @property
    def start(self) -> float:
        return self._finished[0][0] if self._finished else math.inf

    def slide(self, finished: Iterable[Counts], now: float) -> bool:
        """Returns whether the counts changed."""
        before = self.counts
        for counts in finished:
            self._finished.append((now, counts))
            self.counts = self.counts.plus(counts)
        while self._finished:
            at, oldest = self._finished[0]
            enough = self.counts.total - oldest.total >= _WINDOW_REQUESTS
            if now - at <= (WINDOW_SECONDS if enough else _OLDEST_SECONDS):
                break
            self._finished.popleft()
            self.counts = self.counts.plus(oldest, -1)
        return self.counts is not before
