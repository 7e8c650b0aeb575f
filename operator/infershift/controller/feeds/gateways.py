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
        if self._scraped:
            gateways = readable(pods[names.GATEWAY])
            self._report = self._poller.assess(
                gateways, self._query(list(map(name_of, gateways))), time.time()
            )
        else:
            self._report = await self._poller.poll(pods[names.GATEWAY], time.time())
        if self._servers:
            await self._servers.fetch({target: pods[target] for target in self._workload.references})
        return self._report

    def hear(self, scene: Scene) -> Heard:
        report = self._report
        traffic = self._window.update(
            report.snapshots, scene.measurable, time.monotonic(), complete=report.complete
        )
        bypass = None
        if traffic and self._servers:
            traffic, bypass = self._with_other_callers(traffic, self._servers, scene)
        return Heard(traffic, report.fault or bypass, report.busy)

    def _query(self, pods: list[str]) -> dict[str, Snapshot | Fault]:
        interest = PodInterest(
            self._workload.namespace, (self._workload.child_name(names.GATEWAY),), GATEWAY_METRICS
        )
        scrapes = self._prometheus.pods(names.GATEWAY, interest) if self._prometheus else NO_PROMETHEUS
        if isinstance(scrapes, Fault):
            return dict.fromkeys(pods, scrapes)
        return self._series.answers(pods, scrapes or {}, time.monotonic())

    def _with_other_callers(
        self, traffic: Traffic, servers: ServerFeed, scene: Scene
    ) -> tuple[Traffic, Fault | None]:
        """The gateway's figures are complete only if it is known that nobody goes around it."""
        workload, doubted = self._workload, replace(traffic, complete=False)
        if not any(scene.replicas[target].ready for target in workload.references):
            return traffic, None
        if not sees_load(workload.runtime.metrics):
            message = (
                f"Service {', '.join(scene.other_services)} also selects the pods, and with no runtime "
                f"its callers cannot be seen. Send them to Service {workload.service_name}, and delete it."
            )
            return (doubted, Fault("GatewayBypassed", message)) if scene.other_services else (traffic, None)
        heard = servers.hear(scene)
        own = heard.traffic
        if own and is_bypassed(traffic, own):
            message = (
                "The pods get requests that the gateway does not see. "
                f"Send callers to Service {workload.service_name}, or use `routing: Direct`."
            )
            both = replace(doubted, rate=max(traffic.rate, own.rate), demand=max(traffic.demand, own.demand))
            return both, Fault("GatewayBypassed", message)
        return (traffic, None) if own and own.complete else (doubted, heard.fault)
