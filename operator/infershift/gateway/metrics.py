"""The gateway's Prometheus metrics."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from infershift.gateway.histogram import Histogram, observe_each
from infershift.routing.snapshot import Counts, Sample, Snapshot

PREFIX = "infershift_gateway"
_HISTOGRAMS = {
    "queue_wait": "Time that answered requests waited for a replica",
    "latency": "Time from a request's arrival to the end of its answer",
    "first_token": "Time from a request's arrival to its first token",
    "per_token": "A streamed answer's mean time between events",
}


def outcomes(counts: Counts) -> dict[str, int]:
    return {"met": counts.met, "late": counts.late, "error": counts.errors, "dropped": counts.dropped}


class Metrics(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self.registry = CollectorRegistry()
        self._snapshot = snapshot
        self._crowds: defaultdict[str, float] = defaultdict(float)
        self._upstream: defaultdict[str, float] = defaultdict(float)
        self._by_target: dict[str, list[Histogram]] = {}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def observe(self, sample: Sample) -> None:
        if sample.target not in self._by_target:
            self._by_target[sample.target] = [Histogram() for _ in _HISTOGRAMS]
        self._crowds[sample.target] += sample.crowd
        self._upstream[sample.target] += sample.upstream
        values = (sample.wait, sample.latency, sample.first_token, sample.per_token)
        observe_each(self._by_target[sample.target], values)

    def collect(self) -> Iterable[Metric]:
        for index, (name, text) in enumerate(_HISTOGRAMS.items()):
            family = HistogramMetricFamily(f"{PREFIX}_{name}_seconds", text, labels=["target"])
            for target, histograms in self._by_target.items():
                histograms[index].add_to(family, target)
            yield family
        snapshot = self._snapshot()
        yield CounterMetricFamily(f"{PREFIX}_arrivals", "Requests from callers", snapshot.arrivals)
        yield GaugeMetricFamily(f"{PREFIX}_waiting", "Requests that wait for a replica", snapshot.waiting)
        in_flight = GaugeMetricFamily(f"{PREFIX}_in_flight", "Requests on replicas", labels=["target"])
        for target in snapshot.in_flight.keys() | snapshot.counts.keys():
            in_flight.add_metric([target], snapshot.in_flight.get(target, 0))
        yield in_flight
        requests = CounterMetricFamily(
            f"{PREFIX}_requests", "Finished requests", labels=["target", "outcome"]
        )
        for target, counts in snapshot.counts.items():
            for outcome, total in outcomes(counts).items():
                requests.add_metric([target, outcome], total)
        yield requests
        yield from self._rest_of(snapshot)

    def _rest_of(self, snapshot: Snapshot) -> Iterable[Metric]:
        """With these, an operator that reads Prometheus learns all that a snapshot would tell it."""
        for name, text, value in (
            ("overdue", "Unfinished requests that have missed a limit already", snapshot.overdue),
            ("idle_seconds", "Time since it last had a request", snapshot.idle_seconds),
            ("uptime_seconds", "Time since it started", snapshot.uptime),
            ("routing_revision", "The revision of status.routing that it follows", snapshot.revision),
            ("watching", "1 while it can watch its pods and routes", snapshot.watching),
        ):
            yield GaugeMetricFamily(f"{PREFIX}_{name}", text, value)
        over = CounterMetricFamily(f"{PREFIX}_over_limit", "Answers over a limit", labels=["target", "limit"])
        for target, counts in snapshot.counts.items():
            over.add_metric([target, "latency"], counts.over_latency)
            over.add_metric([target, "first_token"], counts.over_first_token)
            over.add_metric([target, "per_token"], counts.over_per_token)
        yield over
        declined = {target: counts.declined for target, counts in snapshot.counts.items()}
        for kind, name, text, label, values in (
            (CounterMetricFamily, "declined", "Answers with a 3xx or 4xx status", "target", declined),
            (
                CounterMetricFamily,
                "crowd",
                "Sum over answers of the requests on their replica",
                "target",
                self._crowds,
            ),
            (
                CounterMetricFamily,
                "upstream_seconds",
                "Time in retrieval and tools",
                "target",
                self._upstream,
            ),
            (GaugeMetricFamily, "pod_in_flight", "Requests on a model pod", "peer", snapshot.busy),
            (
                GaugeMetricFamily,
                "pod_unreachable",
                "1 for a pod that it cannot connect to",
                "peer",
                dict.fromkeys(snapshot.unreachable, 1),
            ),
        ):
            family = kind(f"{PREFIX}_{name}", text, labels=[label])
            for key, amount in values.items():
                family.add_metric([key], amount)
            yield family
