"""The running totals behind a snapshot that is made from scrapes."""

from collections import deque

from infershift.routing.snapshot import MAX_SAMPLES, Counts, Sample, Snapshot


class Tally:
    def __init__(self, instance: str) -> None:
        self.counts: dict[str, Counts] = {}
        self.arrivals = 0
        self.scrapes = 0
        self._instance = instance
        self._first_at = self._at = self._active_at = 0.0
        self._samples: deque[Sample] = deque(maxlen=MAX_SAMPLES)
        self._sampled = 0

    def advance(self, at: float, *, active: bool) -> float:
        """Returns the seconds since the last scrape. Idle time passes only as scrapes show it."""
        if not self.scrapes:
            self._first_at = self._at = self._active_at = at
        seconds, self._at = at - self._at, at
        self.scrapes += 1
        if active:
            self._active_at = at
        return seconds

    def add(self, target: str, counts: Counts, samples: list[Sample]) -> None:
        self.counts[target] = self.counts.get(target, Counts()).plus(counts)
        self._samples.extend(samples)
        self._sampled += len(samples)

    def snapshot(self, waiting: int, in_flight: dict[str, int], overdue: int) -> Snapshot:
        return Snapshot(
            instance=self._instance,
            uptime=self._at - self._first_at,
            revision=0,
            arrivals=self.arrivals,
            waiting=waiting,
            overdue=overdue,
            idle_seconds=self._at - self._active_at,
            counts=dict(self.counts),
            in_flight={target: count for target, count in in_flight.items() if count},
            busy={},
            sampled=self._sampled,
            samples=list(self._samples),
        )
