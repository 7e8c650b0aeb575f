"""Writes one workload's status and Events, and spares the API server writes that say nothing new."""

import logging
import time

from infershift import names
from infershift.api.status import Condition, WorkloadStatus
from infershift.controller.applier import WorkloadGoneError
from infershift.controller.context import Context
from infershift.kube.client import API_FAILURES, ApiError
from infershift.kube.objects import EVENT, WORKLOAD, Object, format_time

logger = logging.getLogger(__name__)

# Figures alone are written this often: around a change or a miss, and otherwise.
_EVENTFUL_SECONDS = 3.0
_STEADY_SECONDS = 60.0
_REPEAT_WARNING_SECONDS = 300.0
_TROUBLE = {
    *((kind, "True") for kind in ("Blocked", "Stalled")),
    *((kind, "False") for kind in ("Connected", "SignalsHealthy", "CanDrain", "LimitsMet")),
}


class Publisher:
    def __init__(self, context: Context, workload: Object, status: WorkloadStatus) -> None:
        self.status = status
        self.subject = {
            "namespace": workload["metadata"]["namespace"],
            "workload": workload["metadata"]["name"],
        }
        self._context = context
        self._reference = {"apiVersion": names.API_VERSION, "kind": names.KIND} | {
            key: workload["metadata"][key] for key in ("namespace", "name", "uid")
        }
        self._written_at = self._news_at = -_STEADY_SECONDS
        self._warned_at: dict[str, float] = {}
        self._events: list[tuple[str, str, str]] = []
        context.metrics.show(**self.subject, status=status)

    async def publish(self, status: WorkloadStatus) -> None:
        now = time.monotonic()
        if _headlines(status) != _headlines(self.status):
            self._news_at = now
        elif not self._figures_due(status, now):
            return
        operations: list[Object] = [
            {"op": "test", "path": "/metadata/uid", "value": self._reference["uid"]},
            {"op": "add", "path": "/status", "value": status.model_dump(mode="json", exclude_none=True)},
        ]
        path = WORKLOAD.path(self._reference["namespace"], self._reference["name"])
        try:
            await self._context.kube.patch(f"{path}/status", operations)
        except ApiError as error:
            if error.status == 404:
                raise WorkloadGoneError from None
            raise
        known = {_gist(condition) for condition in self.status.conditions}
        for condition in status.conditions:
            if (condition.type, condition.status) in _TROUBLE and _gist(condition) not in known:
                self.warn(condition.reason, condition.message)
        self.status, self._written_at = status, now
        self._context.metrics.show(**self.subject, status=status)

    def announce(self, reason: str, message: str, kind: str = "Normal") -> None:
        logger.log(
            logging.INFO if kind == "Normal" else logging.WARNING,
            message,
            extra=self.subject | {"reason": reason},
        )
        self._events.append((kind, reason, message))

    def warn(self, reason: str, message: str) -> None:
        now = time.monotonic()
        if now >= self._warned_at.get(reason, -_REPEAT_WARNING_SECONDS) + _REPEAT_WARNING_SECONDS:
            self._warned_at[reason] = now
            self.announce(reason, message, "Warning")

    async def send_events(self) -> None:
        events, self._events = self._events, []
        for kind, reason, message in events:
            now = format_time(time.time())
            event = {
                "metadata": {"name": f"{self._reference['name']}.{time.time_ns():x}"},
                "involvedObject": self._reference,
                "type": kind,
                "reason": reason,
                "message": message,
                "source": {"component": "infershift"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            try:
                await self._context.kube.create(EVENT.path(self._reference["namespace"]), event)
            except API_FAILURES as error:
                logger.warning("cannot post an Event: %r", error, extra=self.subject)

    def _figures_due(self, status: WorkloadStatus, now: float) -> bool:
        missing = any(
            condition.type == "LimitsMet" and condition.status == "False" for condition in status.conditions
        )
        eventful = missing or status.move or now - self._news_at < _STEADY_SECONDS
        if now - self._written_at < (_EVENTFUL_SECONDS if eventful else _STEADY_SECONDS):
            return False
        timeless = {"observed": {"time"}}
        return status.model_dump(exclude=timeless) != self.status.model_dump(exclude=timeless)


def _gist(condition: Condition) -> tuple[str, str, str]:
    return condition.type, condition.status, condition.reason


def _headlines(status: WorkloadStatus) -> tuple[object, ...]:
    """What is written at once. The rest is figures."""
    return (
        status.observed_generation,
        status.placement,
        status.reason,
        status.move,
        status.endpoint,
        status.replicas,
        status.decisions,
        status.routing,
        status.observed is None,
        status.cost and status.cost.per_hour,
        [target.waiting_for for target in status.targets],
        status.recommendation and (status.recommendation.placement, status.recommendation.replicas),
        [(*_gist(condition), condition.observed_generation) for condition in status.conditions],
    )
