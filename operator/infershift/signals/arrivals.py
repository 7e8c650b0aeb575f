"""Estimates the arrival rate: the mean since it last changed.

A long mean is steady but slow, and a short one is quick but noisy. So the history is cut whenever its
last few seconds are too unlike the rest to be chance, given how bursty this traffic usually is.
"""

import math
from array import array

_WINDOWS = (4, 8, 16, 32, 64, 128, 256)
_LONGEST = 1024
# A log-likelihood ratio that steady traffic passes about once in 100,000 tests.
_SIGNIFICANT = 9.0
# Variance over mean of the arrivals in a second: 1 for Poisson traffic.
_LEAST_DISPERSION = 0.3
_DISPERSION_SECONDS = 120
_TREND_SECONDS = 60


class ArrivalRate:
    def __init__(self, *, smoothed: bool = False) -> None:
        # Arrivals that were spread evenly over a scrape's interval look steadier than they were.
        self._least_dispersion = 1.0 if smoothed else _LEAST_DISPERSION
        # Arrivals so far, at each whole second.
        self._totals = array("d", [0.0])
        self._since_change = 0
        self._total = 0.0
        self._elapsed = 0.0
        self._noise = 1.0

    def add(self, arrivals: float, seconds: float) -> None:
        if seconds <= 0:
            self._total += arrivals
            return
        # Time past the last whole second carries over.
        ticks, remainder = divmod(self._elapsed + seconds, 1.0)
        for tick in range(max(0, int(ticks) - _LONGEST), int(ticks)):
            self._append(self._total + arrivals * (tick + 1 - self._elapsed) / seconds)
        self._total += arrivals
        self._elapsed = remainder
        if ticks:
            self._find_change()

    @property
    def rate(self) -> float:
        return (
            self._count(self._since_change) / self._since_change if self._since_change >= _WINDOWS[0] else 0.0
        )

    @property
    def error(self) -> float:
        seconds = max(1, self._since_change)
        return math.sqrt(self._dispersion * max(1.0, self._count(self._since_change))) / seconds

    @property
    def trend(self) -> float:
        """Growth in the rate per second. It takes three like rises in a row, which a step cannot give."""
        if len(self._totals) <= 4 * _TREND_SECONDS:
            return 0.0
        counts = [self._count(_TREND_SECONDS, back * _TREND_SECONDS) for back in range(4)]
        least, _, most = sorted(counts[index] - counts[index + 1] for index in range(3))
        steady = least > max(math.sqrt(self._dispersion * counts[0]), most / 4)
        return least / _TREND_SECONDS**2 if steady else 0.0

    @property
    def _dispersion(self) -> float:
        return max(self._least_dispersion, self._noise)

    def _count(self, seconds: int, ago: int = 0) -> float:
        return max(0.0, self._totals[-1 - ago] - self._totals[-1 - ago - seconds])

    def _append(self, total: float) -> None:
        self._totals.append(total)
        self._since_change = min(_LONGEST, self._since_change + 1)
        if len(self._totals) > _LONGEST + 128:
            del self._totals[: -_LONGEST - 1]
        if len(self._totals) > 2 and (pair := self._count(2)):
            # Neighbouring seconds share a rate, so their difference is noise. The cap keeps one step or
            # burst from passing for noise.
            noise = min((self._count(1) - self._count(1, 1)) ** 2 / pair, 9 * self._dispersion)
            self._noise += (noise - self._noise) / _DISPERSION_SECONDS

    def _find_change(self) -> None:
        best, cut = _SIGNIFICANT * self._dispersion, None
        for seconds in _WINDOWS:
            earlier = self._since_change - seconds
            if earlier < seconds:
                break
            before, recent = self._count(earlier, seconds), self._count(seconds)
            if recent * earlier > before * seconds:
                # A rise must show in both halves: a burst is a matter for the queue.
                half = seconds // 2
                recent = max(2 * min(self._count(half), self._count(half, half)), before * seconds / earlier)
            surprise = (
                _fit(recent, seconds) + _fit(before, earlier) - _fit(recent + before, seconds + earlier)
            )
            if surprise > best:
                best, cut = surprise, seconds
        if cut:
            self._since_change = cut


def _fit(count: float, seconds: int) -> float:
    """The Poisson log-likelihood of a count at its own mean rate, less terms that cancel."""
    return count * math.log(count / seconds) if count > 1e-9 else 0.0
