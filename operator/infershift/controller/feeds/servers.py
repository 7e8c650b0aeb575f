"""The model servers' own metrics."""

import time
from dataclasses import replace

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.context import Context
from infershift.controller.feeds.base import NO_PROMETHEUS, Heard, Scene
from infershift.kube.objects import Object, address_of, is_ready, is_terminating, name_of, parse_time
from infershift.metering.gaps import sees_load
from infershift.metering.rows import Fault, Scrape
from infershift.policy.observation import Traffic
from infershift.policy.situation import sentence
from infershift.signals.gateways import GatewayReport
from infershift.signals.servers import Server, ServerSignals
from infershift.sources.promql import PodInterest
from infershift.sources.scraping import PodScraper
from infershift.web import origin

_FIRST_SCRAPE_SECONDS = 15.0
_MAX_PODS = 2000
_SHARED_NETWORK = Fault(
    "ScrapeFailed", "A pod on its node's network is not scraped. Use `signals.source: Prometheus`."
)


class ServerFeed:
    def __init__(self, context: Context, workload: Workload) -> None:
        self._workload, self._metrics = workload, workload.runtime.metrics
        # Histograms are most of a scrape, so those that no limit needs are not read.
        if workload.limits.first_token is None:
            self._metrics = replace(self._metrics, first_token=())
        if workload.limits.per_token is None:
            self._metrics = replace(self._metrics, per_token=())
        self._prometheus = context.prometheus
        self._scraper = PodScraper(context.pod_session) if workload.spec.signals.source == "Pods" else None
        settings = None if self._scraper or not self._prometheus else self._prometheus.settings
        patience = settings.max_sample_age_seconds if settings else _FIRST_SCRAPE_SECONDS
        self._signals = ServerSignals(self._metrics, workload.limits, patience)
        self._servers: list[Server] = []
        self._answers: dict[str, Scrape | Fault] | Fault = {}

    @property
    def source(self) -> str:
        return "the servers' metrics" + ("" if self._scraper else ", through Prometheus")

    async def fetch(self, pods: dict[str, list[Object]]) -> GatewayReport:
        # A pod that is stopping still finishes requests.
        found = [
            (target, pod)
            for target, own in pods.items()
            for pod in own
            if target != names.GATEWAY and address_of(pod) and (is_ready(pod) or is_terminating(pod))
        ][:_MAX_PODS]
        self._servers = [
            Server(name_of(pod), target, is_ready(pod), _started_at(pod)) for target, pod in found
        ]
        if sees_load(self._metrics):
            self._answers = await self._scrape(self._scraper, found) if self._scraper else self._query()
        return GatewayReport()

    def hear(self, scene: Scene) -> Heard:
        if not sees_load(self._metrics):
            fault = Fault("SignalNotOffered", sentence(scene.spec.unjudged or "the server has no metrics"))
            return Heard(Traffic(counted=False), fault)
        failure = self._answers if isinstance(self._answers, Fault) else None
        answers = {} if isinstance(self._answers, Fault) else self._answers
        signals = self._signals
        traffic = signals.update(self._servers, answers, scene.measurable, time.monotonic())
        return Heard(traffic, failure or self._with_remedy(signals.fault), signals.busy, signals.slots)

    async def _scrape(
        self, scraper: PodScraper, found: list[tuple[str, Object]]
    ) -> dict[str, Scrape | Fault]:
        origins, refused = {}, {}
        for target, pod in found:
            port = self._workload.metrics_port_of(target)
            # Its address is the node's, and its port could be any service there.
            if pod["spec"].get("hostNetwork"):
                refused[name_of(pod)] = _SHARED_NETWORK
            elif port:
                origins[name_of(pod)] = origin(address_of(pod), port)
        return await scraper.scrape(origins, self._metrics) | refused

    def _query(self) -> dict[str, Scrape | Fault] | Fault:
        workload = self._workload
        if self._prometheus is None:
            return NO_PROMETHEUS
        # One prefix covers every pool.
        own = map(workload.child_name, (names.CPU, names.target_of("")))
        deployments = (*workload.references.values(), *own)
        kind = "custom" if workload.spec.signals.metrics else workload.spec.runtime
        return self._prometheus.pods(kind, PodInterest(workload.namespace, deployments, self._metrics)) or {}

    def _with_remedy(self, fault: Fault | None) -> Fault | None:
        if fault is None or not (fault.reason == "MetricsMissing" or "HTTP" in fault.message):
            return fault
        checks = ["spec.signals.metrics" if self._workload.spec.signals.metrics else "spec.runtime"]
        if switch := self._workload.runtime.metrics_switch:
            checks.append(f"that the server has its metrics on ({switch})")
        if not self._scraper:
            checks.append("that Prometheus scrapes the pod")
        return replace(fault, message=f"{fault.message} Check {', and '.join(checks)}.")


def _started_at(pod: Object) -> float:
    server = pod["spec"]["containers"][0]["name"]
    statuses = (each for each in pod["status"].get("containerStatuses", ()) if each["name"] == server)
    status: Object = next(statuses, {})
    started = status.get("state", {}).get("running", {}).get("startedAt")
    return parse_time(started) if started else 0.0
