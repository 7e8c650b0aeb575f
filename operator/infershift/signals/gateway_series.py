"""The gateways' snapshots, by way of Prometheus."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from infershift.metering.gateway_meter import GATEWAY_METRICS, GatewayMeter
from infershift.metering.rows import Fault, Scrape
from infershift.routing.snapshot import Snapshot
from infershift.signals.freshness import Freshness


@dataclass
class _Followed:
    meter: GatewayMeter
    found_at: float
    freshness: Freshness = field(default_factory=Freshness)
    latest: Snapshot | Fault | None = None


class GatewaySeries:
    def __init__(self, patience: float) -> None:
        """A new gateway may go without a sample for `patience` seconds before that is a fault."""
        self._patience = patience
        self._followed: dict[str, _Followed] = {}

    def answers(
        self, pods: Collection[str], scrapes: Mapping[str, Scrape | Fault], now: float
    ) -> dict[str, Snapshot | Fault]:
        self._followed = {pod: self._followed.get(pod) or _Followed(GatewayMeter(pod), now) for pod in pods}
        answers: dict[str, Snapshot | Fault] = {}
        for pod, followed in self._followed.items():
            scrape = scrapes.get(pod)
            if isinstance(scrape, Scrape):
                if followed.freshness.is_new(scrape.at, now):
                    followed.latest = followed.meter.take(scrape)
                if followed.latest and not followed.freshness.is_late(now):
                    answers[pod] = followed.latest
            elif scrape:
                answers[pod] = scrape
            elif followed.latest or now - followed.found_at >= self._patience:
                message = f"Prometheus has no {GATEWAY_METRICS.anchors[0]} for gateway {pod}."
                answers[pod] = Fault("MetricsMissing", f"{message} Turn on the chart's podMonitors.")
        return answers
