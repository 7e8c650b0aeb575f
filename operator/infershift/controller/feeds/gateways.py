"""The gateways' counts."""

import time
from dataclasses import replace

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.context import Context
from infershift.controller.feeds.base import NO_PROMETHEUS, Heard, Scene
from infershift.controller.feeds.servers import ServerFeed
from infershift.kube.objects import Object, name_of
from infershift.metering.gaps import sees_load
from infershift.metering.gateway_meter import GATEWAY_METRICS
from infershift.metering.rows import Fault
from infershift.policy.observation import Traffic
from infershift.routing.snapshot import Snapshot
from infershift.signals.bypass import is_bypassed
from infershift.signals.gateway_series import GatewaySeries
from infershift.signals.gateways import GatewayPoller, GatewayReport, readable
from infershift.signals.window import Window
from infershift.sources.promql import PodInterest


class GatewayFeed:
    def __init__(self, context: Context, workload: Workload) -> None:
        self._workload, self._prometheus = workload, context.prometheus
        self._scraped = workload.spec.signals.source == "Prometheus"
        self._poller = GatewayPoller(context.pod_session)
        self._series = GatewaySeries(
            self._prometheus.settings.max_sample_age_seconds if self._prometheus else 0
        )
        self._window = Window(scraped=self._scraped)
        self._report = GatewayReport()
        # An existing Deployment has callers already, and they may not have been told of the gateway.
        self._servers = ServerFeed(context, workload) if workload.references else None

    @property
    def source(self) -> str:
        return "the gateways" + (", through Prometheus" if self._scraped else "")

    async def fetch(self, pods: dict[str, list[Object]]) -> GatewayReport:
        gateways, now = readable(pods[names.GATEWAY]), time.time()
        if self._scraped:
            self._report = self._poller.assess(gateways, self._query(list(map(name_of, gateways))), now)
        else:
            self._report = await self._poller.poll(gateways, now)
        if self._servers:
            await self._servers.fetch({target: pods[target] for target in self._workload.references})
        return self._report

    def hear(self, scene: Scene) -> Heard:
        report = self._report
        traffic = self._window.update(
            report.snapshots, scene.measurable, time.monotonic(), complete=report.complete
        )
        bypass = self._bypass(traffic, scene) if traffic else None
        if traffic and bypass:
            traffic = replace(traffic, complete=False)
        return Heard(traffic, report.fault or bypass, report.busy)

    def _query(self, pods: list[str]) -> dict[str, Snapshot | Fault]:
        interest = PodInterest(
            self._workload.namespace, (self._workload.child_name(names.GATEWAY),), GATEWAY_METRICS
        )
        scrapes = self._prometheus.pods(names.GATEWAY, interest) if self._prometheus else NO_PROMETHEUS
        if isinstance(scrapes, Fault):
            return dict.fromkeys(pods, scrapes)
        return self._series.answers(pods, scrapes or {}, time.monotonic())

    def _bypass(self, traffic: Traffic, scene: Scene) -> Fault | None:
        if self._servers is None:
            return None
        own = self._servers.hear(scene).traffic if sees_load(self._workload.runtime.metrics) else None
        remedy = f"Send callers to Service {self._workload.service_name}, or use `routing: Direct`."
        if own and is_bypassed(traffic, own):
            return Fault("GatewayBypassed", f"The pods get requests that the gateway does not see. {remedy}")
        used = scene.has_served or any(snapshot.arrivals for snapshot in self._report.snapshots.values())
        if not used and not (own and own.complete):
            return Fault("GatewayUnused", f"No request has come through the gateway yet. {remedy}")
        return None
