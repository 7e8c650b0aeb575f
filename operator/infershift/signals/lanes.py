"""What a window keeps beside the urgent lane's counts: the patient lane, and the slowest requests' phases."""

import heapq
import math
from collections.abc import Collection, Iterable
from statistics import fmean

from infershift.policy.observation import Phases
from infershift.routing.snapshot import Counts, PatientFigures, Sample

_SLOWEST_SHARE = 0.1


def patient_lane(figures: Collection[PatientFigures], recent: Counts) -> PatientFigures:
    return PatientFigures(
        recent,
        waiting=sum(each.waiting for each in figures),
        running=sum(each.running for each in figures),
        overdue=sum(each.overdue for each in figures),
        rate_needed=sum(each.rate_needed for each in figures),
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
    )
