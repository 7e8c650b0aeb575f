"""Keeps the feed that a workload's spec calls for."""

from infershift.api.workload import Workload
from infershift.controller.context import Context
from infershift.controller.feeds.base import Feed
from infershift.controller.feeds.gateways import GatewayFeed
from infershift.controller.feeds.queues import QueueFeed
from infershift.controller.feeds.servers import ServerFeed


class FeedChoice:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._current: tuple[object, Feed] | None = None

    def feed(self, workload: Workload, *, behind_gateway: bool) -> Feed:
        """A feed holds the recent traffic, so it is replaced only if an edit changes what it reads."""
        spec = workload.spec
        kind: type[GatewayFeed | QueueFeed | ServerFeed] = (
            GatewayFeed if behind_gateway else QueueFeed if spec.routing == "None" else ServerFeed
        )
        inputs: list[object] = [kind, spec.signals, workload.references]
        if not behind_gateway or workload.references:
            ports = {workload.metrics_port_of(target) for target in workload.tiers}
            inputs += [spec.runtime, workload.limits, ports, workload.service_name]
        if self._current is None or self._current[0] != inputs:
            self._current = inputs, kind(self._context, workload)
        return self._current[1]
