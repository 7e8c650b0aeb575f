"""Metrics for the patient lane, and for the gateway's own strain."""

import time
from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from infershift.gateway.load import LoadMeter
from infershift.gateway.metrics import PREFIX, outcomes
from infershift.gateway.proxy import Proxy
from infershift.gateway.workers import Workers
from infershift.routing.ledger import Ledger


class PressureMetrics(Collector):
    def __init__(self, ledger: Ledger, proxy: Proxy, workers: Workers, meter: LoadMeter) -> None:
        self._ledger = ledger
        self._proxy = proxy
        self._workers = workers
        self._meter = meter

    def collect(self) -> Iterable[Metric]:
        patient = self._ledger.patient_figures(time.monotonic())
        requests = CounterMetricFamily(
            f"{PREFIX}_patient_requests", "Finished requests of the patient lane", labels=["outcome"]
        )
        for outcome, total in outcomes(patient.counts).items():
            requests.add_metric([outcome], total)
        yield requests
        yield CounterMetricFamily(
            f"{PREFIX}_patient_arrivals", "Requests of the patient lane", patient.arrivals
        )
        resting = sum(worker.resting for worker in self._workers.by_replica.values())
        for name, text, value in (
            ("patient_waiting", "Patient requests that wait for a replica", patient.waiting),
            ("patient_running", "Patient requests on replicas", patient.running),
            ("patient_overdue", "Unfinished patient requests that are past their limit", patient.overdue),
            ("patient_rate_needed", "Requests a second that would start those in time", patient.rate_needed),
            ("held_bytes", "Request headers and bodies in memory", self._proxy.bodies.held),
            ("ejected_replicas", "Replicas out of rotation because they keep failing", resting),
            ("load_ratio", "Share of the last few seconds in which the gateway had work", self._meter.load),
        ):
            yield GaugeMetricFamily(f"{PREFIX}_{name}", text, value)
