"""Tells a new scrape from a repeated one, and notices when the next is overdue."""

import math

_SPARE_SECONDS = 10.0


class Freshness:
    def __init__(self) -> None:
        self._at = -math.inf
        self._interval = math.inf
        self._seen_at = 0.0

    def is_new(self, at: float, now: float) -> bool:
        if at <= self._at:
            return False
        self._at, self._interval, self._seen_at = at, at - self._at, now
        return True

    def is_late(self, now: float) -> bool:
        """Sooner than a sample counts as stale, since a source that has frozen looks like steady traffic."""
        return now - self._seen_at > 2 * self._interval + _SPARE_SECONDS
