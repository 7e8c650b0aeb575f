"""The gateway's Prometheus metrics."""

import time
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from infershift.routing.ledger import Ledger
from infershift.routing.snapshot import Sample

_PREFIX = "infershift_gateway"
_EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 900, 3600)
_HISTOGRAMS = {
    "queue_wait": "Time that answered requests waited for a replica",
    "latency": "Time from a request's arrival to the end of its answer",
    "first_token": "Time from a request's arrival to its first token",
    "per_token": "A streamed answer's mean time between events",
}


class Metrics(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self.registry = CollectorRegistry()
        self._ledger = ledger
        self._families = [
            Histogram(f"{_PREFIX}_{name}_seconds", text, ["target"], buckets=_EDGES, registry=self.registry)
            for name, text in _HISTOGRAMS.items()
        ]
        self._by_target: dict[str, list[Histogram]] = {}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def observe(self, sample: Sample) -> None:
        if sample.target not in self._by_target:
            self._by_target[sample.target] = [family.labels(sample.target) for family in self._families]
        values = (sample.wait, sample.latency, sample.first_token, sample.per_token)
        for histogram, value in zip(self._by_target[sample.target], values, strict=True):
            if value is not None:
                histogram.observe(value)

    def collect(self) -> Iterable[Metric]:
        snapshot = self._ledger.snapshot(time.monotonic())
        yield CounterMetricFamily(f"{_PREFIX}_arrivals", "Requests from callers", snapshot.arrivals)
        yield GaugeMetricFamily(f"{_PREFIX}_waiting", "Requests that wait for a replica", snapshot.waiting)
        in_flight = GaugeMetricFamily(f"{_PREFIX}_in_flight", "Requests on replicas", labels=["target"])
        for target in snapshot.in_flight.keys() | snapshot.counts.keys():
            in_flight.add_metric([target], snapshot.in_flight.get(target, 0))
        yield in_flight
        requests = CounterMetricFamily(
            f"{_PREFIX}_requests", "Finished requests", labels=["target", "outcome"]
        )
        for target, counts in snapshot.counts.items():
            outcomes = {
                "met": counts.met,
                "late": counts.late,
                "error": counts.errors,
                "dropped": counts.dropped,
            }
            for outcome, total in outcomes.items():
                requests.add_metric([target, outcome], total)
        yield requests
