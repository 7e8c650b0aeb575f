"""Rebuilds a gateway's snapshot from its metrics. The counts are exact, and the samples are estimates."""

from collections import defaultdict
from dataclasses import replace

from infershift.metering.buckets import Buckets
from infershift.metering.estimates import estimate_samples
from infershift.metering.rows import Fault, Row, Scrape, Sums
from infershift.metering.tally import Tally
from infershift.routing.snapshot import Counts, PatientFigures, Snapshot
from infershift.runtimes.profile import KINDS, Histogram, MetricSet, Series

_PREFIX = "infershift_gateway_"
_GAUGES = ("waiting", "overdue")
_TOTALS = ("arrivals_total", "uptime_seconds", "idle_seconds", "routing_revision", "watching")
_BY_TARGET = ("in_flight", "requests_total", "over_limit_total", "declined_total", "crowd_total")
_OTHERS = ("queue_wait_seconds_sum", "pod_in_flight", "pod_unreachable", "upstream_seconds_total")
_PATIENT_GAUGES = ("waiting", "running", "overdue")
_PRESSURE = (
    *(f"patient_{name}" for name in (*_PATIENT_GAUGES, "rate_needed", "requests_total", "arrivals_total")),
    "load_ratio",
)

GATEWAY_METRICS = MetricSet(
    waiting=Series(f"{_PREFIX}waiting"),
    latency=(Histogram(f"{_PREFIX}latency_seconds"),),
    first_token=(Histogram(f"{_PREFIX}first_token_seconds"),),
    per_token=(Histogram(f"{_PREFIX}per_token_seconds"),),
    others=tuple(Series(_PREFIX + name) for name in (*_GAUGES, *_TOTALS, *_BY_TARGET, *_OTHERS, *_PRESSURE)),
    labels=("target", "outcome", "limit", "peer"),
)


class GatewayMeter:
    def __init__(self, pod: str) -> None:
        self._pod = pod
        self._runs = 0
        self._uptime = 0.0
        self._tally = Tally(pod)
        self._before: dict[str, tuple[dict[str, Buckets], float, float, float]] = {}

    def take(self, scrape: Scrape) -> Snapshot | Fault:
        subject = f"gateway {self._pod}"
        sums = Sums(scrape.rows, subject)
        found = {name: sums.gauge(Series(_PREFIX + name)) for name in _GAUGES} | {
            name: sums.counter(Series(_PREFIX + name)) for name in _TOTALS
        }
        values = {name: value for name, value in found.items() if value is not None}
        if missing := sorted(found.keys() - values.keys()):
            return sums.fault or Fault("MetricsMissing", f"There is no {_PREFIX}{missing[0]} for {subject}.")
        if values["uptime_seconds"] < self._uptime:
            self._runs, self._before = self._runs + 1, {}
        self._uptime = values["uptime_seconds"]

        rows: defaultdict[str, list[Row]] = defaultdict(list)
        for row in scrape.rows:
            rows[row.labels.get("target", "")].append(row)
        targets = {target: Sums(own, subject) for target, own in rows.items() if target}
        counts = {target: _counts(own) for target, own in targets.items()}
        in_flight = {target: _whole(own, "in_flight") for target, own in targets.items()}
        for target, own in targets.items():
            self._estimate(target, own)
        peers = [row for row in scrape.rows if 0 < row.value < 1e6 and "peer" in row.labels]
        self._tally.advance(scrape.at, active=True)
        snapshot = replace(
            self._tally.snapshot(round(values["waiting"]), in_flight, round(values["overdue"])),
            instance=f"{self._pod}/{self._runs}",
            uptime=self._uptime,
            revision=round(values["routing_revision"]),
            arrivals=round(values["arrivals_total"]),
            idle_seconds=values["idle_seconds"],
            counts=counts,
            busy={row.labels["peer"]: round(row.value) for row in peers if row.name.endswith("in_flight")},
            unreachable=[row.labels["peer"] for row in peers if row.name.endswith("unreachable")],
            watching=bool(values["watching"]),
            patient=PatientFigures(
                Counts(**_outcomes(sums, "patient_requests_total")),
                **{
                    name: round(sums.gauge(Series(f"{_PREFIX}patient_{name}")) or 0)
                    for name in _PATIENT_GAUGES
                },
                rate_needed=sums.gauge(Series(f"{_PREFIX}patient_rate_needed")) or 0.0,
                arrivals=_whole(sums, "patient_arrivals_total"),
            ),
            load=sums.gauge(Series(f"{_PREFIX}load_ratio"), largest=1) or 0.0,
        )
        return next((own.fault for own in targets.values() if own.fault), snapshot)

    def _estimate(self, target: str, sums: Sums) -> None:
        found = {kind: sums.buckets(GATEWAY_METRICS.histograms(kind)[0]) for kind in KINDS}
        histograms = {kind: buckets for kind, buckets in found.items() if buckets}
        waited, crowd, upstream = (
            sums.counter(Series(_PREFIX + name)) or 0.0
            for name in ("queue_wait_seconds_sum", "crowd_total", "upstream_seconds_total")
        )
        before, waited_before, crowd_before, upstream_before = self._before.get(target, ({}, 0.0, 0.0, 0.0))
        self._before[target] = histograms, waited, crowd, upstream
        news = {kind: new for kind, buckets in histograms.items() if (new := buckets.since(before.get(kind)))}
        latency = news.get("latency")
        if self._tally.scrapes and latency and latency.total and latency.seconds:
            share = max(0.0, waited - waited_before) / latency.seconds
            mean_crowd = min(1e5, max(1.0, (crowd - crowd_before) / latency.total))
            samples = estimate_samples(
                target, round(latency.total), news, share, mean_crowd, self._tally.scrapes
            )
            upstream_share = max(0.0, upstream - upstream_before) / latency.seconds
            for sample in samples:
                sample.upstream = min(sample.latency * upstream_share, sample.latency - sample.wait)
            self._tally.add(target, Counts(), samples)


def _whole(sums: Sums, name: str, label: str = "", value: str = "") -> int:
    return round(sums.counter(Series(_PREFIX + name, label, value)) or 0)


def _outcomes(sums: Sums, metric: str) -> dict[str, int]:
    outcomes = {"met": "met", "late": "late", "errors": "error", "dropped": "dropped"}
    return {name: _whole(sums, metric, "outcome", outcome) for name, outcome in outcomes.items()}


def _counts(sums: Sums) -> Counts:
    return Counts(
        **_outcomes(sums, "requests_total"),
        **{f"over_{kind}": _whole(sums, "over_limit_total", "limit", kind) for kind in KINDS},
        declined=_whole(sums, "declined_total"),
    )
