"""One scrape of a model server, in the same terms for every runtime."""

import math
from dataclasses import dataclass, field

from infershift.metering.buckets import Buckets
from infershift.metering.rows import Fault, Scrape, Sums
from infershift.routing.table import Limits
from infershift.runtimes.profile import KINDS, Histogram, MetricSet, Series


@dataclass(frozen=True)
class Totals:
    answered: float = 0.0
    errors: float = 0.0
    dropped: float = 0.0
    refused: float = 0.0
    seconds: float = 0.0
    queued_seconds: float = 0.0
    activity: float = 0.0


@dataclass(frozen=True)
class Reading:
    at: float
    # A gauge that cannot be read is 0 here, and `fault` is set.
    waiting: int
    running: int | None
    # None if a counter cannot be read.
    totals: Totals | None
    histograms: dict[str, tuple[Histogram, Buckets]] = field(default_factory=dict)
    fault: Fault | None = None
    # Metrics that the spec needs, and that some servers expose only once they have answered a request.
    absent: tuple[str, ...] = ()


def read(scrape: Scrape, metrics: MetricSet, limits: Limits, pod: str) -> Reading:
    sums = Sums(scrape.rows, f"pod {pod}")
    waiting, running = sums.gauge(metrics.waiting), sums.gauge(metrics.running)
    missing = [
        series.name
        for series, value in ((metrics.waiting, waiting), (metrics.running, running))
        if series and value is None and not metrics.starts_empty
    ]

    histograms: dict[str, tuple[Histogram, Buckets]] = {}
    absent: list[str] = []
    for kind in KINDS:
        candidates = metrics.histograms(kind)
        found = next(((each, buckets) for each in candidates if (buckets := sums.buckets(each))), None)
        if found:
            histograms[kind] = found
        elif candidates and (kind == "latency" or getattr(limits, kind)):
            absent.append(candidates[0].name)

    latency = histograms["latency"][1] if "latency" in histograms else None
    answered = sums.counter(metrics.answered) if metrics.answered else latency and latency.total
    if metrics.answered and answered is None:
        absent.append(metrics.answered.name)
    counters = (metrics.errors, metrics.dropped, metrics.refused)
    errors, dropped, refused = (sums.counter(series) or 0.0 for series in counters)
    totals = Totals(
        answered or 0.0,
        errors,
        dropped,
        refused,
        (sums.counter(metrics.seconds) if metrics.seconds else latency and latency.seconds) or 0.0,
        sums.counter(metrics.queued_seconds) or 0.0,
        sums.counter(metrics.activity) or 0.0,
    )
    if waiting and answered and metrics.inputs:
        each = sum(sums.counter(series) or 0.0 for series in metrics.inputs) / answered
        waiting = math.ceil(waiting / max(1.0, each))
    counted = {series.name for series in (metrics.answered or _count_of(metrics), *counters) if series}
    return Reading(
        at=scrape.at,
        waiting=round(waiting or 0),
        running=round(running or 0) if metrics.running else None,
        totals=None if counted & sums.invalid else totals,
        histograms=histograms,
        fault=sums.fault or (missing_fault(pod, missing) if missing else None),
        absent=tuple(absent),
    )


def missing_fault(pod: str, names: list[str] | tuple[str, ...]) -> Fault:
    return Fault("MetricsMissing", f"There is no {' or '.join(names)} for pod {pod}.")


def _count_of(metrics: MetricSet) -> Series | None:
    return Series(f"{metrics.latency[0].name}_bucket") if metrics.latency else None
