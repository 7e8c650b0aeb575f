"""Stands in for the single requests that a gateway would report, so that speed can be learned.

These size a tier and are quoted as percentiles. No limit is judged by them.
"""

import math

from infershift.metering.buckets import Buckets
from infershift.routing.snapshot import Sample

_MOST_PER_SCRAPE = 16
_GOLDEN = (math.sqrt(5) - 1) / 2
_LONGEST = 1e8


def estimate_samples(
    target: str, answered: int, news: dict[str, Buckets], waiting_share: float, crowd: float, drawn: int
) -> list[Sample]:
    """`drawn` is how many scrapes have been drawn from before."""
    count, phase = min(answered, _MOST_PER_SCRAPE), (0.5 + drawn * _GOLDEN) % 1
    values = {
        kind: [min(value, _LONGEST) for value in buckets.estimate(count, phase)]
        for kind, buckets in news.items()
        if count and buckets.total
    }
    samples = []
    for index, latency in enumerate(values.get("latency", ())):
        first_token, per_token = (
            values[kind][index] if kind in values else None for kind in ("first_token", "per_token")
        )
        wait = latency * min(waiting_share, 0.99)
        samples.append(Sample(target, wait, latency, first_token, per_token, crowd, round(crowd)))
    return samples
