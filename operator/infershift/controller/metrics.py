"""The operator's own Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from infershift.api.status import WorkloadStatus

_WORKLOAD = ("namespace", "workload")
_COSTS = {
    "per_hour": "What a workload costs now",
    "per_thousand_requests": "That, at the present rate of requests",
    "baseline_per_hour": "What an always-on GPU would cost now",
    "spent": "The cost, added up",
    "saved": "The saving against the baseline, added up",
}


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.workloads = Gauge("infershift_workloads", "Workloads being managed", registry=self.registry)
        self.passes = Histogram(
            "infershift_reconcile_seconds", "Time for one pass over a workload", registry=self.registry
        )
        self.failures = Counter(
            "infershift_reconcile_errors", "Passes that ended in an error", registry=self.registry
        )
        self.decisions = Counter(
            "infershift_decisions", "Decisions taken", ["reason"], registry=self.registry
        )
        self._replicas = Gauge(
            "infershift_replicas",
            "Replicas of a target",
            [*_WORKLOAD, "target", "state"],
            registry=self.registry,
        )
        self._conditions = Gauge(
            "infershift_condition",
            "1 while a condition is True",
            [*_WORKLOAD, "type"],
            registry=self.registry,
        )
        self._costs = {
            field: Gauge(f"infershift_cost_{field}", text, _WORKLOAD, registry=self.registry)
            for field, text in _COSTS.items()
        }
        self._series: dict[tuple[str, str], list[tuple[Gauge, tuple[str, ...]]]] = {}

    def show(self, namespace: str, workload: str, status: WorkloadStatus) -> None:
        self.forget(namespace, workload)
        values: list[tuple[Gauge, tuple[str, ...], float]] = [
            (self._conditions, (condition.type,), condition.status == "True")
            for condition in status.conditions
        ]
        for target in status.targets:
            values.append((self._replicas, (target.name, "wanted"), target.replicas))
            values.append((self._replicas, (target.name, "ready"), target.ready_replicas))
        for field, gauge in self._costs.items():
            if status.cost and (amount := getattr(status.cost, field)) is not None:
                values.append((gauge, (), amount))
        for gauge, labels, value in values:
            gauge.labels(namespace, workload, *labels).set(value)
        self._series[namespace, workload] = [(gauge, labels) for gauge, labels, _ in values]

    def forget(self, namespace: str, workload: str) -> None:
        for gauge, labels in self._series.pop((namespace, workload), ()):
            gauge.remove(namespace, workload, *labels)
