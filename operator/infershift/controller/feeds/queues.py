"""An outside job queue, through Prometheus."""

import time

from infershift.api.workload import Workload
from infershift.controller.context import Context
from infershift.controller.feeds.base import Heard, Scene
from infershift.kube.objects import Object
from infershift.metering.queue_meter import Workers
from infershift.metering.rows import Fault
from infershift.signals.gateways import GatewayReport
from infershift.signals.queues import QueueSignals
from infershift.sources.settings import QueueSource


def queue_source(context: Context, workload: Workload) -> QueueSource | None:
    """None unless the administrator has defined it, and allowed this namespace."""
    queues = context.prometheus.settings.queues if context.prometheus else {}
    source = queues.get(workload.spec.signals.queue or "")
    return source if source and workload.namespace in source.namespaces else None


class QueueFeed:
    def __init__(self, context: Context, workload: Workload) -> None:
        self._prometheus, self._name = context.prometheus, workload.spec.signals.queue or ""
        source, limit = queue_source(context, workload), workload.limits.latency
        self._signals = None
        if source and limit:
            metrics = {role: series.metric for role, series in source.by_role.items()}
            self._signals = QueueSignals(self._name, metrics, limit)
        # The same words for both, so that nobody learns which sources others have.
        self._unavailable = Fault(
            "QueueSourceUnavailable",
            f"The chart's queueSources has none named {self._name} "
            f"that allows namespace {workload.namespace}.",
        )

    @property
    def source(self) -> str:
        return f"queue source {self._name}"

    async def fetch(self, pods: dict[str, list[Object]]) -> GatewayReport:
        return GatewayReport()

    def hear(self, scene: Scene) -> Heard:
        if self._signals is None or self._prometheus is None:
            return Heard(None, self._unavailable)
        answers = self._prometheus.queue(self._name)
        if answers is None or isinstance(answers, Fault):
            return Heard(None, answers)
        workers = {
            name: Workers(scene.replicas[name].ready, target.concurrency)
            for name, target in scene.spec.targets.items()
        }
        traffic = self._signals.update(answers, workers, scene.measurable, time.monotonic())
        return Heard(traffic, self._signals.fault)
