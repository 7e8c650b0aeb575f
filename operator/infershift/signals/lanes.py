"""What a window keeps beside the urgent lane's counts: the patient lane, and the slowest requests' phases."""

import heapq
import math
from collections.abc import Collection, Iterable
from statistics import fmean

from infershift.policy.observation import Phases
from infershift.routing.snapshot import PatientFigures, Sample
from infershift.signals.arrivals import ArrivalRate
from infershift.signals.recent import Recent

_SLOWEST_SHARE = 0.1


class PatientWindow:
    def __init__(self) -> None:
        self._recent = Recent()
        self._arrivals = ArrivalRate()

    def update(
        self, pairs: Collection[tuple[PatientFigures, PatientFigures]], seconds: float, now: float
    ) -> PatientFigures:
        """Takes each gateway's figures from `seconds` ago, and from now."""
        self._recent.slide(
            [new.counts.plus(old.counts, -1) for old, new in pairs if old.counts != new.counts], now
        )
        # Most workloads never use the lane.
        if any(new.arrivals for _, new in pairs):
            self._arrivals.add(sum(max(0, new.arrivals - old.arrivals) for old, new in pairs), seconds)
        else:
            self._arrivals = ArrivalRate() if self._arrivals.rate else self._arrivals
        latest = [new for _, new in pairs]
        # A tier that keeps up has no backlog, and still needs the capacity.
        steady = self._arrivals.rate - self._arrivals.error
        return PatientFigures(
            self._recent.counts,
            waiting=sum(each.waiting for each in latest),
            running=sum(each.running for each in latest),
            overdue=sum(each.overdue for each in latest),
            rate_needed=max(steady, sum(each.rate_needed for each in latest)),
        )


def slowest_phases(answers: Iterable[Sample]) -> Phases | None:
    samples = list(answers)
    count = math.ceil(_SLOWEST_SHARE * len(samples))
    if not count:
        return None
    slowest = heapq.nlargest(count, samples, key=lambda sample: sample.latency - sample.wait)
    first_tokens = (sample.first_token - sample.wait for sample in samples if sample.first_token is not None)
    return Phases(
        service=fmean([sample.latency - sample.wait for sample in slowest]),
        upstream=fmean([sample.upstream for sample in slowest]),
        first_token=fmean(heapq.nlargest(count, first_tokens) or [0.0]),
        upstream_share=sum(sample.upstream for sample in samples)
        / max(1e-9, sum(sample.latency - sample.wait for sample in samples)),
    )
