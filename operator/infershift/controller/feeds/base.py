"""What every feed is given, and gives."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

from infershift.kube.objects import Object
from infershift.metering.rows import Fault
from infershift.policy.observation import Replicas, Traffic
from infershift.policy.spec import PolicySpec
from infershift.signals.gateways import GatewayReport

NO_PROMETHEUS = Fault("PrometheusNotConfigured", "The spec needs Prometheus. Set the chart's prometheus.url.")


@dataclass(frozen=True)
class Heard:
    traffic: Traffic | None
    fault: Fault | None = None
    # Requests in progress on each pod.
    busy: dict[str, int] = field(default_factory=dict)
    # By target: the most that a replica has run at once, and whether that is all that it can.
    slots: dict[str, tuple[int, bool]] = field(default_factory=dict)


@dataclass(frozen=True)
class Scene:
    spec: PolicySpec
    replicas: dict[str, Replicas]
    # Targets whose pods all match the spec.
    measurable: Collection[str]
    # Services of others that select an existing Deployment's pods.
    other_services: Collection[str] = ()


class Feed(Protocol):
    """In two steps, since the gateways' report says which pods count as ready."""

    @property
    def source(self) -> str:
        """Where the figures come from, in words."""

    async def fetch(self, pods: dict[str, list[Object]]) -> GatewayReport:
        """`pods` is by component."""

    def hear(self, scene: Scene) -> Heard: ...
