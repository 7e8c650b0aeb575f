"""When to serve the newest request first.

If requests come faster than they leave, first-in, first-out makes every one of them late. So once the
oldest can no longer meet its limit, it gives way to those that can. A backlog that is not growing, as after
a cold start or from a fixed number of callers, is served in order, because there nobody needs to lose.
"""

from infershift.routing.table import Limits

# Each mean covers about this many requests.
_MEMORY = 32
# Arrivals for each start. Random traffic at capacity seldom passes this, and one burst is soon forgotten.
_OVERLOADED = 1.4
_MOST_ARRIVALS = 8
# A milder overload shows only as growth that lasts: this many deviations of a random walk, over many starts.
_LASTING = 3.0
_LONG_MEMORY = 256
# Deviations below the mean slack: most requests can wait this long.
_CAUTION = 2.0


class Overload:
    __slots__ = (
        "_arrivals",
        "_arrivals_per_start",
        "_deviation",
        "_drift",
        "_growth",
        "_growth_starts",
        "_slack",
    )

    def __init__(self) -> None:
        self._arrivals = 0
        self._arrivals_per_start = 1.0
        # Arrivals beyond starts: as a slow mean, and summed since the queue was last at its shortest.
        self._drift = 0.0
        self._growth = self._growth_starts = 0
        # Seconds that an answered request could have waited and still met its limits.
        self._slack: float | None = None
        self._deviation = 0.0

    def note_arrival(self) -> None:
        self._arrivals += 1

    def note_start(self, *, others_wait: bool) -> None:
        arrivals, self._arrivals = min(self._arrivals, _MOST_ARRIVALS), 0
        self._arrivals_per_start += (arrivals - self._arrivals_per_start) / _MEMORY
        self._drift += (arrivals - 1 - self._drift) / _LONG_MEMORY
        self._growth = max(0, self._growth + arrivals - 1) if others_wait else 0
        self._growth_starts = self._growth_starts + 1 if self._growth else 0

    def note_slack(self, seconds: float) -> None:
        if self._slack is None:
            self._slack, self._deviation = seconds, abs(seconds) / 8
        error = seconds - self._slack
        self._slack += error / _MEMORY
        self._deviation += (abs(error) - self._deviation) / _MEMORY

    def gives_way(self, waited: float, limits: Limits) -> bool:
        """Whether the oldest request, which has waited this long, should yield to newer ones."""
        if self._arrivals_per_start < _OVERLOADED and not self._keeps_growing():
            return False
        if self._slack is None:
            return limits.overdue(2 * waited)
        # If requests are late even unqueued, no order would save them.
        return self._slack > 0 and waited > 0.8 * (self._slack - _CAUTION * self._deviation)

    def _keeps_growing(self) -> bool:
        chance = _LASTING**2 * max(self._growth_starts, _LONG_MEMORY // 2)
        return self._drift > 0 and self._growth**2 > chance
